// What the allocator promises its callers.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <new>

#include "tests/safety/programs/awkward.h"

namespace {

const volatile size_t kTooMuch = size_t{1} << 62;

// Shows what a call gave, and what it did to errno.
#define SHOW(call)                                      \
  do {                                                  \
    errno = EDOM;                                       \
    const auto result = (call);                         \
    printf("%s: %ld %d\n", #call, long{result}, errno); \
  } while (false)

bool IsAlignedAndFreed(void* block, size_t alignment) {
  const bool aligned = block != nullptr && reinterpret_cast<uintptr_t>(block) % alignment == 0;
  free(block);
  return aligned;
}

void* ShowErrno(void*) {
  void* block = nullptr;
  for (const size_t size : {0, 100, 1 << 20, 400 << 20}) {
    SHOW((block = malloc(size)) != nullptr);
    SHOW(realloc(block, kTooMuch) != nullptr);
    SHOW(reallocarray(block, kTooMuch + 1, 4) != nullptr);
    SHOW((block = reallocarray(block, size + 1, 2)) != nullptr);
    SHOW((free(block), 0));
  }
  SHOW(malloc(kTooMuch) != nullptr);
  SHOW(calloc(kTooMuch + 1, 4) != nullptr);
  SHOW(posix_memalign(&block, 24, 1 << 20));
  SHOW(posix_memalign(&block, 64, kTooMuch));
  SHOW(memalign(64, kTooMuch) != nullptr);
  SHOW(mmap(nullptr, 0, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
  SHOW(mremap(nullptr, 4096, 8192, 0) == MAP_FAILED);
  SHOW(munmap(&block, 0));
  return nullptr;
}

// On a new thread, whose first stack walk makes system calls that fail.
CASE(Errno) {
  printf("%d\n", dlerror() == nullptr);
  pthread_join(Start(ShowErrno), nullptr);
}

// Any dlsym of ours would wipe the message.
CASE(LoaderErrorIsKept) {
  dlopen("no such library", RTLD_NOW);
  operator delete[](operator new[](1, std::nothrow), std::nothrow);
  pthread_join(Start([](void* result) { return result; }), nullptr);
  Churn();
  printf("%d\n", dlerror() != nullptr);
}

CASE(AlignmentAndSize) {
  for (const size_t alignment : {16, 64, 4096, 1 << 21}) {
    void* block = nullptr;
    SHOW(posix_memalign(&block, alignment, 10) == 0 && IsAlignedAndFreed(block, alignment));
    SHOW(IsAlignedAndFreed(aligned_alloc(alignment, alignment), alignment));
    SHOW(IsAlignedAndFreed(memalign(alignment, 10), alignment));
    block = operator new (10, std::align_val_t{alignment});
    SHOW(reinterpret_cast<uintptr_t>(block) % alignment == 0);
    operator delete (block, std::align_val_t{alignment});
  }
  SHOW(IsAlignedAndFreed(valloc(10), 4096));
  // glibc may hand out a chunk that is a little too large rather than split it.
  for (const size_t size : {1, 1000, 50'000}) {
    void* const block = calloc(size, 1);
    SHOW(malloc_usable_size(block) - size < 64 + size / 4);
    memset(block, 1, malloc_usable_size(block));
    free(block);
  }
}

CASE(NewHandler) {
  static int calls = 0;
  const auto attempt = [](auto allocate) {
    std::set_new_handler([] {
      if (++calls % 3 == 0) std::set_new_handler(nullptr);
    });
    try {
      printf("%d\n", allocate() == nullptr);
    } catch (const std::bad_alloc& error) {
      puts(error.what());
    }
    printf("%d\n", calls);
  };
  attempt([] { return operator new(kTooMuch); });
  attempt([] { return operator new[](kTooMuch, std::nothrow); });
  attempt([] { return operator new[](kTooMuch, std::align_val_t{64}); });
  attempt([] { return operator new (kTooMuch, std::align_val_t{64}, std::nothrow); });
}

}  // namespace
