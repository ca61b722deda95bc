// The cases of `awkward CASE SCALE`: things that a job may do. Each prints what it observed, which
// must be the same with and without the preload.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

struct Case {
  Case(const char* name, void (*run)(int scale)) : name(name), run(run), next(first) {
    first = this;
  }
  static inline const Case* first = nullptr;
  const char* name;
  void (*run)(int scale);
  const Case* next;
};

#define CASE(name)                     \
  void name(int scale);                \
  const Case name##_case(#name, name); \
  void name([[maybe_unused]] int scale)

// Allocates and frees a small block, and one that is nearly always sampled.
void Churn();

// The status of the next child to end.
int Reap();

pthread_t Start(void* (*routine)(void*), size_t stack_bytes = 0);

// Threads that repeat `work` while it lives.
class Load {
 public:
  explicit Load(void (*work)() = Churn);
  ~Load();

 private:
  void (*work_)();
  std::atomic<bool> stop_ = false;
  pthread_t threads_[2];
};
