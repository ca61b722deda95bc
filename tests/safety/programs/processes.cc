// Ways to start, replace and end a process.
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "tests/safety/programs/awkward.h"

namespace {

char* const kShell[] = {const_cast<char*>("sh"), const_cast<char*>("-c"),
                        const_cast<char*>("echo $WORD; exit 3"), nullptr};
char* const kEnvironment[] = {const_cast<char*>("WORD=given"), nullptr};

CASE(ForkUnderLoad) {
  const Load load([] {
    Churn();
    munmap(mmap(nullptr, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  });
  int sum = 0;
  for (int round = 0; round < 10 * scale; ++round) {
    void* const inherited = malloc(1 << 20);
    if (fork() == 0) {
      free(inherited);
      Churn();
      _exit(1);
    }
    free(inherited);
    sum += Reap();
  }
  printf("%d\n", sum);
}

// None of these runs the fork handlers.
CASE(Spawn) {
  if (vfork() == 0) _exit(1);  // NOLINT: it is what is tested.
  printf("%d\n", Reap());
  if (vfork() == 0) execve("/bin/sh", kShell, kEnvironment);  // NOLINT
  printf("%d\n", Reap());
  pid_t child = 0;
  posix_spawnp(&child, "sh", nullptr, nullptr, kShell, environ);
  printf("%d\n", Reap());
  printf("%d\n", system("exit 4"));  // NOLINT(bugprone-command-processor)
  printf("%d\n", malloc(9 << 20) != nullptr);
}

CASE(RawFork) {
  if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
    for (int round = 0; round < 100; ++round) Churn();
    exit(2);
  }
  printf("%d\n", Reap());
}

CASE(Exec) {
  setenv("WORD", "inherited", 1);
  void (*const ways[])() = {
      [] { execl("/bin/sh", kShell[0], kShell[1], kShell[2], nullptr); },
      [] { execle("/bin/sh", kShell[0], kShell[1], kShell[2], nullptr, kEnvironment); },
      [] { execlp("sh", kShell[0], kShell[1], kShell[2], nullptr); },
      [] { execv("/bin/sh", kShell); },
      [] { execvp("sh", kShell); },
      [] { execvpe("sh", kShell, kEnvironment); },
      [] { fexecve(fileno(fopen("/bin/sh", "r")), kShell, kEnvironment); },
  };
  for (const auto way : ways) {
    if (fork() == 0) way();
    printf("%d\n", Reap());
  }
  const int status = execlp("no such program", "", nullptr);
  printf("%d %d\n", status, errno);
  execve("/bin/sh", kShell, kEnvironment);
}

// The test reads stdout to its end, so it also waits for the daemon.
CASE(Daemon) {
  if (daemon(0, 1) != 0) abort();
  free(malloc(8 << 20));
  puts("in the background");
}

void Farewell() {
  Churn();
  puts("farewell");
}

CASE(ExitHandlers) {
  new Load;  // Still at work while the process ends.
  atexit(Farewell);
}

CASE(QuickExit) {
  at_quick_exit(Farewell);
  quick_exit(5);
}

CASE(ExitInSignalHandler) {
  signal(SIGALRM, [](int) { _exit(6); });
  puts("waiting");
  ualarm(5000, 0);
  while (true) Churn();
}

CASE(MainThreadLeavesFirst) {
  atexit(Farewell);
  Start([](void* result) {
    usleep(20'000);
    Churn();
    return result;
  });
  pthread_exit(nullptr);
}

}  // namespace
