#include "tests/safety/programs/awkward.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

void Churn() {
  free(realloc(malloc(40), 90));
  delete[] new char[100'000];
}

int Reap() {
  int status = -1;
  wait(&status);
  return status;
}

pthread_t Start(void* (*routine)(void*), size_t stack_bytes) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack_bytes != 0) pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread;
  if (pthread_create(&thread, &attributes, routine, nullptr) != 0) abort();
  return thread;
}

Load::Load(void (*work)()) : work_(work) {
  const auto repeat = [](void* self) {
    const Load& load = *static_cast<Load*>(self);
    for (int round = 1; !load.stop_; ++round) {
      load.work_();
      if (round % 64 == 0) usleep(1);  // Leaves a small machine time for the case itself.
    }
    return self;
  };
  for (pthread_t& thread : threads_) pthread_create(&thread, nullptr, repeat, this);
}

Load::~Load() {
  stop_ = true;
  for (const pthread_t thread : threads_) pthread_join(thread, nullptr);
}

int main(int argc, char** argv) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  if (argc == 1) {
    for (const Case* each = Case::first; each != nullptr; each = each->next) puts(each->name);
  }
  for (const Case* each = Case::first; argc == 3 && each != nullptr; each = each->next) {
    if (strcmp(each->name, argv[1]) != 0) continue;
    // This one case leaves the start of the writer to a thread that has little room for it.
    if (strcmp(each->name, "TinyStacks") != 0) free(malloc(300 << 20));
    each->run(atoi(argv[2]));
    return 7;
  }
}
