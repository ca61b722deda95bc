#include "tools/common/child.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <span>
#include <utility>

#include "tools/common/log.h"
#include "tools/common/signal_witness.h"

namespace tfmemtrace {
namespace {

constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;
constexpr int kKilled = 128;

std::vector<std::string> Merge(Environment environment) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const char* equals = std::strchr(*entry, '=')) {
      environment.try_emplace({*entry, static_cast<size_t>(equals - *entry)}, equals + 1);
    }
  }
  std::vector<std::string> entries;
  for (const auto& [name, value] : environment)
    entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

int Spawn(pid_t& child, std::vector<std::string> command, std::vector<std::string> environment,
          const sigset_t& mask) {
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const int error = posix_spawnp(&child, command[0].c_str(), nullptr, &attributes,
                                 Pointers(command).data(), Pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  return error;
}

// How long a sender that goes from process to process may take to reach the witness.
constexpr auto kSenderDelay = std::chrono::milliseconds(100);

sigset_t Only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

constexpr std::array kStops = {SIGTSTP, SIGTTIN, SIGTTOU};

bool IsStop(int signal) { return std::ranges::count(kStops, signal) != 0; }

// Takes the signal's default action, now.
void Suffer(int signal) {
  const sigset_t set = Only(signal);
  sigset_t before;
  std::signal(signal, SIG_DFL);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &set, &before);
  sigprocmask(SIG_SETMASK, &before, nullptr);
}

std::vector<siginfo_t> TakePending(const sigset_t& signals) {
  std::vector<siginfo_t> pending;
  const timespec now{};
  for (siginfo_t info; sigtimedwait(&signals, &info, &now) > 0;) pending.push_back(info);
  return pending;
}

// Stands in for the child: it gets each of our signals once, and we stop when it does.
class Relay {
 public:
  Relay(pid_t child, SignalWitness& witness) : child_(child), witness_(witness) {
    sigfillset(&all_);
    sigemptyset(&received_);
  }

  // Returns the child's wait status.
  int Await() {
    // These may have come before there was a child.
    for (const siginfo_t& info : TakePending(all_)) {
      witness_.Saw(info.si_signo, {});
      if (Receive(info)) Forward(info);
    }
    while (!HasEnded()) {
      if (child_is_stopped_ && stop_signal_ != 0) Suffer(std::exchange(stop_signal_, 0));
      siginfo_t first;
      if (sigwaitinfo(&all_, &first) < 0) continue;
      const auto deadline = SignalWitness::Clock::now() + kSenderDelay;
      std::vector<siginfo_t> signals = TakePending(all_);
      signals.insert(signals.begin(), first);
      PassOn(signals, deadline);
    }
    // A signal that ended the job must not end its report too.
    for (const siginfo_t& info : TakePending(all_)) Receive(info);
    return status_;
  }

  bool Received(int signal) const { return sigismember(&received_, signal) == 1; }

 private:
  bool HasEnded() {
    while (waitpid(child_, &status_, WNOHANG | WUNTRACED | WCONTINUED) > 0) {
      if (WIFEXITED(status_) || WIFSIGNALED(status_)) return true;
      child_is_stopped_ = WIFSTOPPED(status_);
    }
    return false;
  }

  // Whether the signal is meant for the job.
  bool Receive(const siginfo_t& info) {
    const int signal = info.si_signo;
    if (signal == SIGCHLD && info.si_code > 0) return false;  // From the kernel, of our children.
    sigaddset(&received_, signal);
    if (IsStop(signal)) stop_signal_ = signal;
    if (signal == SIGCONT) stop_signal_ = 0;
    return true;
  }

  // SIGCONT discards a pending stop, and a stop a pending SIGCONT. So if the opposite of `signal`
  // has gone to the group since, the witness can no longer say. To pass it on would undo that one.
  bool IsCancelled(int signal, std::span<const siginfo_t> later) const {
    sigset_t since;
    sigpending(&since);
    for (const siginfo_t& info : later) sigaddset(&since, info.si_signo);
    const auto went_to_group = [&](int opposite) {
      return sigismember(&since, opposite) == 1 && witness_.Holds(opposite);
    };
    return signal == SIGCONT ? std::ranges::any_of(kStops, went_to_group)
                             : IsStop(signal) && went_to_group(SIGCONT);
  }

  void PassOn(std::span<const siginfo_t> signals, SignalWitness::Clock::time_point deadline) {
    sigset_t done;
    sigemptyset(&done);
    for (; !signals.empty(); signals = signals.subspan(1)) {
      const siginfo_t& info = signals.front();
      const int signal = info.si_signo;
      if (!Receive(info) || sigismember(&done, signal) == 1) continue;
      const bool seen = witness_.Saw(signal, deadline);
      if (signal < SIGRTMIN) {
        // `timeout` signals its child and then its group. Without us, the two would merge.
        if (seen && signal != SIGCHLD) TakePending(Only(signal));
        sigaddset(&done, signal);
      }
      const bool has_arrived = seen || IsCancelled(signal, signals.subspan(1));
      if (!has_arrived || getpgid(child_) != getpgrp()) Forward(info);
    }
  }

  void Forward(const siginfo_t& info) const {
    if (info.si_code <= 0 && info.si_pid == child_) return;
    if (info.si_code == SI_QUEUE) {
      sigqueue(child_, info.si_signo, info.si_value);
    } else {
      kill(child_, info.si_signo);
    }
  }

  pid_t child_;
  SignalWitness& witness_;
  sigset_t all_;
  sigset_t received_;
  int status_ = 0;
  int stop_signal_ = 0;  // One that we have got, and have yet to obey.
  bool child_is_stopped_ = false;
};

}  // namespace

ChildEnd RunChild(const std::vector<std::string>& command, const Environment& environment) {
  sigset_t signals;
  sigset_t before;
  sigfillset(&signals);
  std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, the child's status is lost.
  sigprocmask(SIG_BLOCK, &signals, &before);
  SignalWitness witness(command);
  pid_t child = 0;
  const int error = Spawn(child, command, Merge(environment), before);
  Relay relay(child, witness);
  const int status = error == 0 ? relay.Await() : 0;
  sigprocmask(SIG_SETMASK, &before, nullptr);

  if (error != 0) {
    LogError(fmt::format("cannot run {}: {}", command[0], std::strerror(error)));
    return {false, error == ENOENT ? kNotFound : kNotExecutable};
  }
  if (!WIFSIGNALED(status)) return {true, WEXITSTATUS(status), child};
  LogWarning(fmt::format("{} was ended by signal {} ({})", command[0], WTERMSIG(status),
                         strsignal(WTERMSIG(status))));
  const int signal = WTERMSIG(status);
  return {true, kKilled + signal, child, relay.Received(signal) ? signal : 0};
}

int EndLike(const ChildEnd& end) {
  if (end.shared_signal != 0) {
    prctl(PR_SET_DUMPABLE, 0);  // Our core would replace the job's.
    Suffer(end.shared_signal);
  }
  return end.status;
}

}  // namespace tfmemtrace
