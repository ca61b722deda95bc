#include "tools/common/child.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "tools/common/log.h"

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

int Await(pid_t child, const sigset_t& signals) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info{};
    const int signal = sigwaitinfo(&signals, &info);
    // The terminal signals the whole foreground group, and a second Ctrl-C would cut cleanup short.
    const bool from_keyboard = info.si_code == SI_KERNEL && signal != SIGHUP;
    if (signal > 0 && signal != SIGCHLD && !from_keyboard && info.si_pid != child)
      kill(child, signal);
  }
  return status;
}

}  // namespace

ChildEnd RunChild(const std::vector<std::string>& command, const Environment& environment) {
  sigset_t signals;
  sigset_t before;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM}) {
    sigaddset(&signals, signal);
  }
  std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, the child's status is lost.
  sigprocmask(SIG_BLOCK, &signals, &before);
  pid_t child = 0;
  const int error = Spawn(child, command, Merge(environment), before);
  const int status = error == 0 ? Await(child, signals) : 0;
  // A signal that ended the job must not end its report too.
  for (const timespec now{}; sigtimedwait(&signals, nullptr, &now) > 0;) continue;
  sigprocmask(SIG_SETMASK, &before, nullptr);

  if (error != 0) {
    LogError(fmt::format("cannot run {}: {}", command[0], std::strerror(error)));
    return {false, error == ENOENT ? kNotFound : kNotExecutable};
  }
  if (!WIFSIGNALED(status)) return {true, WEXITSTATUS(status), child};
  LogWarning(fmt::format("{} was ended by signal {} ({})", command[0], WTERMSIG(status),
                         strsignal(WTERMSIG(status))));
  return {true, kKilled + WTERMSIG(status), child};
}

}  // namespace tfmemtrace
