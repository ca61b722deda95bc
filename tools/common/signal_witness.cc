#include "tools/common/signal_witness.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>
#include <fstream>

namespace tfmemtrace {
namespace {

// A signal that nobody asks about for this long was not sent to us, and is forgotten.
constexpr int kUnclaimedMilliseconds = 2000;
// A witness that is this late has been stopped.
constexpr int kAnswerMilliseconds = 2000;

struct Question {
  int number;
  int signal;
  SignalWitness::Clock::time_point deadline;
  bool seen = false;
  sigset_t held{};
};

bool IsReadyWithin(int descriptor, int milliseconds) {
  pollfd ready{descriptor, POLLIN, 0};
  return TEMP_FAILURE_RETRY(poll(&ready, 1, milliseconds)) > 0;
}

// Whoever picks processes by name must pick the witness only along with the job: `pkill -f
// train.py` should, and `pkill -f tfmemtrace` should not.
void TakeJobsName(const std::vector<std::string>& job) {
  prctl(PR_SET_NAME, "signal-witness");
  std::ifstream arguments("/proc/self/cmdline");
  const std::streamsize room = arguments.ignore(INT_MAX).gcount() - 1;
  const std::string name = fmt::format("witness: {}", fmt::join(job, " "));
  // Run through the loader by name, the program's arguments start further on.
  if (room > 0 && getauxval(AT_BASE) != 0)
    std::strncpy(program_invocation_name, name.c_str(), room);
}

bool AwaitSignal(const Question& question) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, question.signal);
  const int64_t left = std::max<int64_t>(
      std::chrono::nanoseconds(question.deadline - SignalWitness::Clock::now()).count(), 0);
  const timespec timeout{left / std::nano::den, left % std::nano::den};
  return TEMP_FAILURE_RETRY(sigtimedwait(&wanted, nullptr, &timeout)) > 0;
}

// Answers until the other end closes.
[[noreturn]] void Testify(int socket) {
  sigset_t all;
  sigfillset(&all);
  std::array<pollfd, 2> events = {{{socket, POLLIN, 0}, {signalfd(-1, &all, 0), POLLIN, 0}}};
  while (true) {
    poll(events.data(), events.size(), -1);
    if (!IsReadyWithin(socket, kUnclaimedMilliseconds)) {
      for (const timespec now{}; sigtimedwait(&all, nullptr, &now) > 0;) continue;
      continue;
    }
    Question question{};
    if (recv(socket, &question, sizeof question, 0) <= 0) _exit(0);
    question.seen = AwaitSignal(question);
    sigpending(&question.held);
    send(socket, &question, sizeof question, MSG_NOSIGNAL);
  }
}

}  // namespace

SignalWitness::SignalWitness(const std::vector<std::string>& job) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  pid_ = fork();
  if (pid_ == 0) {
    close(ends[0]);
    TakeJobsName(job);
    Testify(ends[1]);
  }
  close(ends[1]);
  socket_ = ends[0];
}

SignalWitness::~SignalWitness() {
  if (socket_ >= 0) close(socket_);
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);  // It may be stopped.
  waitpid(pid_, nullptr, 0);
}

bool SignalWitness::Saw(int signal, Clock::time_point deadline) {
  Question question{++questions_, signal, deadline};
  sigemptyset(&held_);
  if (send(socket_, &question, sizeof question, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) return false;
  while (IsReadyWithin(socket_, kAnswerMilliseconds) &&
         recv(socket_, &question, sizeof question, 0) > 0) {
    if (question.number != questions_) continue;
    held_ = question.held;
    return question.seen;
  }
  return false;
}

}  // namespace tfmemtrace
