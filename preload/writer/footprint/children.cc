#include "preload/writer/footprint/children.h"

#include <sys/wait.h>

#include <algorithm>
#include <utility>

#include "preload/base/settings.h"
#include "preload/writer/system/pages.h"
#include "preload/writer/system/processes.h"
#include "preload/writer/trace_file.h"

namespace tfmemtrace {
namespace {

constexpr size_t kEndedToRemember = 512;
constexpr uint64_t kSameForkMilliseconds = 500;  // A pool's workers inherit the same blocks.

uint64_t Less(uint64_t bytes, uint64_t part) { return bytes - std::min(bytes, part); }

// It leaves the child for the job to reap.
bool HasExited(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

// A fork that goes on to exec may have left a trace from before that.
bool HasTrace(pid_t process) {
  const Settings& settings = GetSettings();
  return access(TraceFile::PathFor(settings.directory, settings.run, process).c_str(), F_OK) == 0;
}

// Below a process without a trace, down to those that have one.
uint64_t UntracedDescendants(pid_t process) {
  uint64_t bytes = 0;
  for (std::vector<pid_t> left = ChildrenOf(process); !left.empty();) {
    const pid_t next = left.back();
    left.pop_back();
    if (HasTrace(next)) continue;
    const ProcessMemory memory = ReadMemory(next);
    bytes += memory.page_tables +
             (ReadState(next).is_fork ? PrivateBytes(next) : memory.anonymous + memory.swap);
    std::ranges::copy(ChildrenOf(next), std::back_inserter(left));
  }
  return bytes;
}

}  // namespace

void Children::Start(const Record<ChildEvent>& record) {
  const ChildEvent& event = record.event;
  has_forked_ |= event.is_fork;
  Gauge gauge(ledger_, ledger_.Intern(event.origin, record.stack()));
  children_.insert_or_assign(event.pid,
                             Child{event.pid, std::move(gauge), record.header.time, event.is_fork});
}

void Children::Adopt() {
  for (const pid_t pid : ChildrenOf(getpid())) {
    const bool is_fork = ReadState(pid).is_fork;
    has_forked_ |= is_fork;
    Gauge gauge(ledger_, ledger_.Intern({.memory = kChildrenMemory}, {}));
    children_.insert_or_assign(pid, Child{pid, std::move(gauge), 0, is_fork});
  }
}

void Children::Survey(uint64_t now, bool thorough) {
  ForgetEnded();
  if (children_.empty()) return;
  if (thorough) {
    copies_pacer_.Run(now, children_, &Child::copies_backoff,
                      [&](Child& child) { return MeasureCopies(child); });
    scan_pacer_.Run(now, children_, &Child::scan_backoff, Scan);
  }
  const uint64_t own = ReadMemory(0).anonymous;
  std::map<const Site*, Mean> first_scans = FirstScansByStarter();
  size_pacer_.Run(now, children_, &Child::size_backoff, [&](Child& child) {
    return MeasureSize(child, own, first_scans[&child.gauge.site()].value());
  });
}

// Later scans would make a new worker look like one that has leaked for hours.
std::map<const Site*, Children::Mean> Children::FirstScansByStarter() const {
  std::map<const Site*, Mean> means;
  for (const auto& [pid, child] : children_) {
    if (!child.first_private) continue;
    Mean& mean = means[&child.gauge.site()];
    mean.sum += *child.first_private;
    ++mean.count;
  }
  return means;
}

void Children::ForgetEnded() {
  std::erase_if(children_, [&](const auto& entry) {
    if (!HasExited(entry.first)) return false;
    ended_.emplace_back(entry.first, entry.second.gauge.site());
    if (ended_.size() > kEndedToRemember) ended_.pop_front();
    return true;
  });
}

bool Children::MeasureSize(Child& child, uint64_t own_anonymous, uint64_t siblings_private) {
  const bool is_fork = ReadState(child.pid).is_fork;
  if (is_fork && !child.is_fork) return true;  // Between vfork and exec, its memory is ours.
  if (!is_fork) child.copies.reset();
  child.is_fork = is_fork;
  child.has_trace = child.has_trace || HasTrace(child.pid);

  const ProcessMemory memory = ReadMemory(child.pid);
  uint64_t bytes = memory.anonymous + memory.swap;
  if (is_fork) {
    const uint64_t copied = child.copies ? child.copies->bytes() : 0;
    bytes = Less(memory.anonymous, Less(child.inherited.value_or(own_anonymous), copied));
    // Copying a page leaves RSS as it is, and forks may come faster than they can be scanned.
    if (!child.inherited) bytes = std::clamp(siblings_private, bytes, memory.anonymous);
  }
  bytes += memory.page_tables + (child.has_trace ? 0 : UntracedDescendants(child.pid));
  child.unrecorded = is_fork || !child.has_trace ? bytes : 0;
  return child.gauge.Set(bytes);
}

bool Children::Scan(Child& child) {
  if (!child.is_fork) return false;
  const uint64_t own = PrivateBytes(child.pid);
  if (own == 0) return false;  // It has gone, or may not be read.
  if (!child.first_private) child.first_private = own;
  const uint64_t inherited =
      Less(ReadMemory(child.pid).anonymous, own) + (child.copies ? child.copies->bytes() : 0);
  child.size_backoff.Hurry();
  return std::exchange(child.inherited, inherited) != inherited;
}

bool Children::MeasureCopies(Child& child) {
  // After an exec, the same addresses hold other things.
  if (!child.is_fork || !ReadState(child.pid).is_fork) return false;
  const bool is_first = !child.copies;
  if (is_first) {
    std::shared_ptr<const Probes> probes = last_probes_.lock();
    if (!probes || child.start_time - probes->fork_time > kSameForkMilliseconds) {
      last_probes_ = probes = std::make_shared<Probes>(ledger_, child.start_time);
    }
    child.copies.emplace(std::move(probes));
  }
  if (!child.copies->Measure(ledger_, child.pid)) return false;
  if (is_first && child.inherited) *child.inherited += child.copies->bytes();
  child.size_backoff.Hurry();
  return true;
}

const Site* Children::StarterOf(pid_t child) const {
  if (const auto running = children_.find(child); running != children_.end()) {
    return &running->second.gauge.site();
  }
  const auto ended = std::find_if(ended_.rbegin(), ended_.rend(),
                                  [&](const auto& entry) { return entry.first == child; });
  return ended != ended_.rend() ? &ended->second : nullptr;
}

uint64_t Children::unrecorded_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [pid, child] : children_) bytes += child.unrecorded;
  return bytes;
}

}  // namespace tfmemtrace
