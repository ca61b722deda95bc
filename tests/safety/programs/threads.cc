// Threads, signals, stacks and libraries.
#include <dlfcn.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstring>
#include <stdexcept>

#include "tests/safety/programs/awkward.h"

namespace {

std::atomic<int> g_count = 0;

void ChurnAndCount() {
  Churn();
  free(malloc(16 << 20));
  ++g_count;
}

// Both kinds of destructor allocate, the key's in every round that glibc offers.
CASE(ShortThreads) {
  struct Noisy {
    ~Noisy() { ChurnAndCount(); }
  };
  static pthread_key_t key;
  pthread_key_create(&key, [](void* value) {
    ChurnAndCount();
    pthread_setspecific(key, value);
  });
  const auto live = [](void*) -> void* {
    thread_local Noisy noisy;
    pthread_setspecific(key, &noisy);
    return nullptr;
  };
  for (int round = 0; round < 25 * scale; ++round) {
    const pthread_t threads[] = {Start(live), Start(live), Start(live), Start(live)};
    for (const pthread_t thread : threads) pthread_join(thread, nullptr);
  }
  printf("%d\n", g_count.load());
}

CASE(TinyStacks) {
  const auto work = [](void* result) {
    char own[2048];
    memset(own, 0, sizeof own);
    ChurnAndCount();
    return result;
  };
  pthread_join(Start(work, PTHREAD_STACK_MIN), nullptr);
  printf("%d\n", g_count.load());
}

// malloc is no cancellation point, even when we wait in it.
CASE(Cancellation) {
  const auto work = [](void* result) {
    pthread_cancel(pthread_self());
    free(malloc(400 << 20));
    ChurnAndCount();
    pthread_testcancel();
    return result;
  };
  void* result = nullptr;
  pthread_join(Start(work), &result);
  printf("%d %d\n", g_count.load(), result == PTHREAD_CANCELED);
}

// The handler runs on a stack of its own, and interrupts our hooks for mmap at any point. The
// interrupted code keeps out of malloc, which glibc could not enter twice.
CASE(AllocationInSignalHandler) {
  static char room[64 << 10];
  const stack_t stack = {.ss_sp = room, .ss_size = sizeof room};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_handler = [](int) { ChurnAndCount(); };
  action.sa_flags = SA_ONSTACK;
  sigaction(SIGALRM, &action, nullptr);
  ualarm(500, 500);
  while (g_count < 50 * scale) {
    munmap(mmap(nullptr, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  }
  ualarm(0, 0);
  puts("done");
}

// A thread of ours that took the signal would end the process.
CASE(SignalsStayTheJobs) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  kill(getpid(), SIGTERM);
  usleep(20'000);
  printf("%d\n", sigwaitinfo(&wanted, nullptr));
  for (int number = 1; number < SIGSYS; ++number) {
    struct sigaction action = {};
    sigaction(number, nullptr, &action);
    pthread_sigmask(SIG_BLOCK, nullptr, &wanted);
    printf("%d%d ", action.sa_handler == SIG_DFL, sigismember(&wanted, number));
  }
}

// Each stack is unmapped again, and the next lies elsewhere.
CASE(Coroutines) {
  constexpr size_t kSize = 64 << 10;
  for (int round = 0; round < 20; ++round) {
    ucontext_t here;
    ucontext_t there;
    getcontext(&there);
    void* const stack =
        mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    there.uc_stack = {.ss_sp = stack, .ss_size = kSize};
    there.uc_link = &here;
    makecontext(&there, ChurnAndCount, 0);
    swapcontext(&here, &there);
    mprotect(stack, kSize, PROT_NONE);
  }
  printf("%d\n", g_count.load());
}

#ifdef __x86_64__
// Its unwind table says that the frame hangs on a frame pointer, which points nowhere.
extern "C" void CallWithWrongUnwindTable(void (*)());
asm(R"(.pushsection .text
  CallWithWrongUnwindTable: .cfi_startproc
  push %rbp; .cfi_def_cfa %rbp, 16; mov $0x10000, %ebp; call *%rdi; pop %rbp; ret
  .cfi_endproc; .popsection)");

CASE(WrongUnwindTable) {
  CallWithWrongUnwindTable(ChurnAndCount);
  printf("%d\n", g_count.load());
}
#endif

// The two plugins take each other's addresses in turn, with frames of different sizes. They are
// found through this program's RUNPATH, which a wrapper of dlopen would lose.
CASE(LibrariesComeAndGo) {
  const Load load([] {
    try {
      Churn();
      throw std::runtime_error("a text that is too long to be stored in place");
    } catch (const std::exception&) {
      return;
    }
  });
  for (int round = 0; round < 40 * scale; ++round) {
    void* const plugin = dlopen(round % 2 == 0 ? "libplugin_a.so" : "libplugin_b.so", RTLD_NOW);
    try {
      reinterpret_cast<void (*)(void (*)())>(dlsym(plugin, "CallAndThrow"))(Churn);
    } catch (const std::out_of_range&) {
      ++g_count;
    }
    dlclose(plugin);
  }
  printf("%d %d\n", g_count.load(), dlerror() == nullptr);
}

}  // namespace
