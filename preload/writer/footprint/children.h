// The processes that this one has started, each under the line that started it.
//
// The parent measures them, through /proc. So a child counts even if it is too small or too
// short-lived to have a trace, and 200 workers cost no more to watch than two.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "preload/writer/footprint/copies.h"
#include "preload/writer/footprint/pacer.h"

namespace tfmemtrace {

class Children {
 public:
  explicit Children(Ledger& ledger) : ledger_(ledger) {}

  void Start(const Record<ChildEvent>& record);
  void Adopt();  // Those that run already, which have no line.

  // Only in a `thorough` survey are forked children searched for the pages that they have copied.
  void Survey(uint64_t now, bool thorough);

  // Where a child was started that is running, or has ended lately.
  const Site* StarterOf(pid_t child) const;

  size_t count() const { return children_.size(); }
  bool has_forked() const { return has_forked_; }
  // See System.children in trace.proto.
  uint64_t unrecorded_bytes() const;

 private:
  struct Child {
    pid_t pid;
    Gauge gauge;
    uint64_t start_time;
    bool is_fork;
    bool has_trace = false;
    uint64_t unrecorded = 0;
    // Of a fork: the bytes that it still shares with us, plus those that `copies` had found then.
    std::optional<uint64_t> inherited;
    std::optional<uint64_t> first_private;  // What its first scan found.
    std::optional<CopiedPages> copies;
    Backoff size_backoff;
    Backoff scan_backoff;
    Backoff copies_backoff;
  };

  struct Mean {
    uint64_t sum = 0;
    uint64_t count = 0;

    uint64_t value() const { return count == 0 ? 0 : sum / count; }
  };

  void ForgetEnded();
  std::map<const Site*, Mean> FirstScansByStarter() const;
  bool MeasureSize(Child& child, uint64_t own_anonymous, uint64_t siblings_private);
  static bool Scan(Child& child);
  bool MeasureCopies(Child& child);

  Ledger& ledger_;
  std::map<pid_t, Child> children_;
  std::deque<std::pair<pid_t, Site>> ended_;
  std::weak_ptr<const Probes> last_probes_;
  Pacer size_pacer_{Pacer::FirstLook::kAtOnce};
  Pacer scan_pacer_{Pacer::FirstLook::kWaits};
  Pacer copies_pacer_{Pacer::FirstLook::kWaits};
  bool has_forked_ = false;
};

}  // namespace tfmemtrace
