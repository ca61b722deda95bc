// Descriptors and locks.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/safety/programs/awkward.h"

namespace {

// Gives the writer something to write, and waits for it: an exec that fails does that.
void MakeWriterWork() {
  free(malloc(8 << 20));
  execl("/", "", nullptr);
}

CASE(DescriptorsAreReused) {
  constexpr int kLast = 950;  // Beyond the number that the trace takes.
  FILE* const output = fdopen(fcntl(STDOUT_FILENO, F_DUPFD, kLast + 20), "w");
  MakeWriterWork();
  const int own = open("own", O_RDWR | O_CREAT | O_TRUNC, 0600);
  for (int number = 0; number <= kLast; ++number) dup2(own, number);
  MakeWriterWork();
  struct stat first = {};
  fstat(own, &first);
  int kept = 0;
  for (int number = 0; number <= kLast; ++number) {
    struct stat now = {};
    kept += fstat(number, &now) == 0 && now.st_ino == first.st_ino;
  }
  fprintf(output, "%d\n", kept);  // The test looks into the file, once the process has ended.
}

CASE(DescriptorsAreAllFree) {
  MakeWriterWork();
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  printf("%lu\n", limit.rlim_cur);
  for (int number = 3; number < 100; ++number) {
    if (fcntl(number, F_GETFD) >= 0) printf("%d\n", number);
  }
}

// A copy of the writing end in a table of ours would keep the reader waiting for ever.
CASE(PipesEnd) {
  int ends[2];
  if (pipe(ends) != 0) abort();
  if (fork() == 0) {
    MakeWriterWork();
    close(ends[1]);
    char byte = 0;
    _exit(read(ends[0], &byte, 1));
  }
  close(ends[1]);
  printf("%d\n", Reap());
}

// Closing any descriptor of a file drops the process's lock on it, and a new writer closes many.
CASE(FileLocksAreKept) {
  if (fork() == 0) {
    const int file = open("locked", O_RDWR | O_CREAT, 0600);
    if (lockf(file, F_LOCK, 0) != 0) abort();
    MakeWriterWork();
    if (fork() == 0) _exit(lockf(file, F_TEST, 0) != 0);
    _exit(Reap() != 0);
  }
  printf("%d\n", Reap());
}

}  // namespace
