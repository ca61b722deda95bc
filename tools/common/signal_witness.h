// Tells whether a signal that came to us also went to the job.
//
// The job shares our process group, so that terminals and pipelines work as they do without us. A
// signal to the group, or to each process of a cgroup, then reaches it directly, and must not be
// passed on as well. The kernel does not say how a signal was addressed. So an idle process, the
// witness, stands beside the job, and is asked whether it got the signal too.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <string>
#include <vector>

namespace tfmemtrace {

class SignalWitness {
 public:
  using Clock = std::chrono::steady_clock;

  // All signals must be blocked. If no process can be started, the witness sees nothing.
  explicit SignalWitness(const std::vector<std::string>& job);
  ~SignalWitness();
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;

  // Whether it has got the signal, or does by `deadline`. Each delivery answers one question.
  bool Saw(int signal, Clock::time_point deadline);

  // Whether it had the signal waiting when it gave its last answer.
  bool Holds(int signal) const { return sigismember(&held_, signal) == 1; }

 private:
  pid_t pid_ = -1;
  int socket_ = -1;
  int questions_ = 0;
  sigset_t held_{};
};

}  // namespace tfmemtrace
