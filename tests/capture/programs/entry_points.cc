// Allocates through every entry point on several threads, and frees through every one, partly on
// other threads. Prints each entry point's name, with the bytes and blocks that stay live.
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "tests/capture/programs/at_site.h"

namespace {

constexpr int kThreads = 4;
constexpr int kBlocks = 300;
constexpr std::align_val_t kAlign{64};
constexpr int kWritable = PROT_READ | PROT_WRITE;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;
const size_t kPage = getpagesize();

struct Way {
  const char* name;
  size_t unit;  // Sizes are multiples of it.
  void* (*allocate)(size_t);
  void (*release)(void*, size_t);
  bool counts = true;
};

char* Map(size_t size, int protection = kWritable, int flags = kAnonymous, void* at = nullptr) {
  return static_cast<char*>(mmap(at, size, protection, flags, -1, 0));
}
void Unmap(void* start, size_t size) { munmap(start, size); }
void Free(void* block, size_t) { free(block); }

// C23's sized frees are newer than many a glibc, so they are looked up.
template <typename... Arguments>
void Call(const char* name, Arguments... arguments) {
  reinterpret_cast<void (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `brackets` is part of a name.
#define OPERATORS(brackets)                                                                       \
  Way{"new" #brackets, 1, [](size_t n) { return operator new brackets(n); },                      \
      [](void* p, size_t) { operator delete brackets(p); }},                                      \
      {"new" #brackets ",sized", 1, [](size_t n) { return operator new brackets(n); },            \
       [](void* p, size_t n) { operator delete brackets(p, n); }},                                \
      {"new" #brackets ",nothrow", 1,                                                             \
       [](size_t n) { return operator new brackets(n, std::nothrow); },                           \
       [](void* p, size_t) { operator delete brackets(p, std::nothrow); }},                       \
      {"new" #brackets ",aligned", 64, [](size_t n) { return operator new brackets(n, kAlign); }, \
       [](void* p, size_t) { operator delete brackets(p, kAlign); }},                             \
      {"new" #brackets ",aligned,sized", 64,                                                      \
       [](size_t n) { return operator new brackets(n, kAlign); },                                 \
       [](void* p, size_t n) { operator delete brackets(p, n, kAlign); }},                        \
      Way {                                                                                       \
    "new" #brackets ",aligned,nothrow", 64,                                                       \
        [](size_t n) { return operator new brackets(n, kAlign, std::nothrow); },                  \
        [](void* p, size_t) { operator delete brackets(p, kAlign, std::nothrow); }                \
  }
// NOLINTEND(bugprone-macro-parentheses)

void* AlignedThroughPointer(size_t size) {
  void* block = nullptr;
  return posix_memalign(&block, 128, size) == 0 ? block : nullptr;
}

void* SurviveFailedRealloc(size_t size) {
  const volatile size_t too_much = size_t{1} << 62;
  void* const block = malloc(size);
  void* const moved = realloc(block, too_much);
  return moved != nullptr ? moved : block;
}

void* MapAndTrim(size_t size) {
  char* const start = Map(size + 3 * kPage);
  munmap(start + kPage, kPage);
  munmap(start, kPage);
  munmap(start + 2 * kPage + size, 1);
  return start + 2 * kPage;
}

void* SurviveFailedUnmap(size_t size) {
  char* const start = Map(size);
  munmap(start + 1, size);
  return start;
}

const Way kWays[] = {
    {"malloc", 1, malloc, Free},
    {"free_sized", 1, malloc, [](void* p, size_t n) { Call("free_sized", p, n); }},
    {"calloc", 3, [](size_t n) { return calloc(3, n / 3); }, Free},
    {"realloc,grow", 1, [](size_t n) { return realloc(realloc(nullptr, 1), n); }, Free},
    {"realloc,shrink", 1, [](size_t n) { return realloc(malloc(9 * n), n); }, Free},
    {"realloc,zero", 1, malloc, [](void* p, size_t) { free(realloc(p, 0)); }},
    {"realloc,fails", 1, SurviveFailedRealloc, Free},
    {"reallocarray", 5, [](size_t n) { return reallocarray(malloc(2), 5, n / 5); }, Free},
    {"posix_memalign", 1, AlignedThroughPointer, Free},
    {"aligned_alloc", 32, [](size_t n) { return aligned_alloc(32, n); },
     [](void* p, size_t n) { Call("free_aligned_sized", p, size_t{32}, n); }},
    {"memalign", 1, [](size_t n) { return memalign(256, n); }, Free},
    {"valloc", 1, valloc, Free},
    OPERATORS(),
    OPERATORS([]),
    {"mmap", kPage, [](size_t n) -> void* { return Map(n - 1); }, Unmap},
    {"mmap64", kPage, [](size_t n) { return mmap64(nullptr, n, kWritable, kAnonymous, -1, 0); },
     Unmap},
    {"munmap,partial", kPage, MapAndTrim, Unmap},
    {"munmap,fails", kPage, SurviveFailedUnmap, Unmap},
    {"mremap,grow", kPage, [](size_t n) { return mremap(Map(kPage), kPage, n, MREMAP_MAYMOVE); },
     Unmap},
    {"mremap,shrink", kPage, [](size_t n) { return mremap(Map(2 * n), 2 * n, n, 0); }, Unmap},
    {"mmap,over_reserved", kPage,
     [](size_t n) -> void* { return Map(n, kWritable, kAnonymous | MAP_FIXED, Map(n, PROT_NONE)); },
     Unmap},
    {"reserved,over_mmap", kPage,
     [](size_t n) -> void* { return Map(n, PROT_NONE, kAnonymous | MAP_FIXED, Map(n)); }, Unmap,
     false},
    {"reserved,noreserve", kPage,
     [](size_t n) -> void* { return Map(n, kWritable, kAnonymous | MAP_NORESERVE); }, Unmap, false},
    {"reserved,mremap", kPage,
     [](size_t n) { return mremap(Map(kPage, PROT_NONE), kPage, n, MREMAP_MAYMOVE); }, Unmap,
     false},
    // Last, and never freed: jemalloc has none, and could not free the one that glibc then gives.
    {"pvalloc", kPage, pvalloc, [](void*, size_t) {}},
};
constexpr int kWayCount = std::size(kWays);

void* g_blocks[kWayCount][kThreads][kBlocks];
pthread_barrier_t g_barrier;

size_t SizeOf(int way, int block) { return kWays[way].unit * (1 + (block * 7 + way) % 13); }
bool IsKept(int way, int block) { return block % 3 == 0 || way == kWayCount - 1; }

void* Work(void* argument) {
  const auto thread = reinterpret_cast<size_t>(argument);
  for (int way = 0; way < kWayCount; ++way) {
    for (int block = 0; block < kBlocks; ++block) {
      void*& slot = g_blocks[way][thread][block];
      AtSite(way, [&] { slot = kWays[way].allocate(SizeOf(way, block)); });
      if (block % 3 == 1) kWays[way].release(slot, SizeOf(way, block));
    }
    pthread_barrier_wait(&g_barrier);
    for (int block = 2; block < kBlocks; block += 3) {
      kWays[way].release(g_blocks[way][(thread + 1) % kThreads][block], SizeOf(way, block));
    }
  }
  return nullptr;
}

}  // namespace

int main() {
  pthread_barrier_init(&g_barrier, nullptr, kThreads);
  std::array<pthread_t, kThreads> threads;
  for (size_t i = 0; i < kThreads; ++i) {
    pthread_create(&threads[i], nullptr, Work, reinterpret_cast<void*>(i));
  }
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
  for (int way = 0; way < kWayCount; ++way) {
    size_t bytes = 0;
    size_t blocks = 0;
    for (int block = 0; block < kBlocks; ++block) {
      if (!IsKept(way, block) || !kWays[way].counts) continue;
      bytes += kThreads * SizeOf(way, block);
      blocks += kThreads;
    }
    printf("%s %zu %zu\n", kWays[way].name, bytes, blocks);
  }
}
