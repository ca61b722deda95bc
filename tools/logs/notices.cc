#include "tools/logs/notices.h"

#include "tools/common/text.h"
#include "tools/logs/fold.h"

namespace tfmemtrace::logs {
namespace {

bool ReadReport(Cursor text, PoolChurn& churn) {
  const auto gets = text.Integer();
  const auto puts = text.After("put_count=").Integer();
  const auto evicted = text.After("evicted_count=").Integer();
  if (!gets || !puts || !evicted) return false;
  PoolChurn::Report report{*gets, *puts, *evicted, text.After("eviction_rate=").Real()};
  // With no requests TensorFlow prints a rate of 0, which says nothing of the pool.
  if (*gets != 0) report.miss_rate = text.After("allocation rate=").Real();
  if (report.miss_rate) {
    if (churn.rated_reports++ == 0) churn.first_miss_rate = report.miss_rate;
    churn.last_miss_rate = report.miss_rate;
  }
  churn.last = report;
  ++churn.reports;
  return true;
}

bool ReadRaise(Cursor text, PoolChurn& churn) {
  const auto from = text.Integer();
  const auto to = text.Eat("to") ? text.Integer() : std::nullopt;
  if (!from || !to) return false;
  if (churn.raises++ == 0) churn.first_limit = from;
  churn.last_limit = to;
  return true;
}

// "Killed process 812 (python) total-vm:9kB, anon-rss:8kB, ..."
std::optional<Notice> KernelKill(const Message& message) {
  const Cursor& text = message.after;
  if (!Contains(message.before, "ut of memory") && !text.Has("total-vm:")) return std::nullopt;
  Notice kill{.kind = Notice::Kind::kKill,
              .origin = message.origin,
              .subject = Contains(message.before, "cgroup") ? "cgroup" : "kernel",
              .process = std::string(text.After("(").Until(')'))};
  Cursor resident = text.After("anon-rss:");
  const std::optional<uint64_t> kib = resident.Integer();
  if (kib && resident.Eat("kB")) kill.largest = Size{*kib * 1024};
  return kill;
}

}  // namespace

void ReadChurn(Message message, PoolChurn& churn) {
  const auto read = message.kind == Kind::kPoolReport ? ReadReport : ReadRaise;
  if (read(message.after, churn) && churn.origin.line == 0) churn.origin = message.origin;
}

void ReadNotice(Message message, Events& events) {
  Cursor& text = message.after;
  if (message.kind == Kind::kLargeAllocation) {
    const std::optional<Size> size = text.Bytes();
    if (!size || !text.Eat("exceeds") || !text.Has("system memory")) return;
    Fold(events,
         {.kind = Notice::Kind::kLargeAllocation, .origin = message.origin, .largest = size});
  } else if (message.kind == Kind::kKernelKill) {
    if (const std::optional<Notice> kill = KernelKill(message)) Fold(events, *kill);
  } else if (message.kind == Kind::kSlurmKill) {
    if (!ContainsAny(message.before, {"slurm", "srun", "Detected"})) return;
    Fold(events, {.kind = Notice::Kind::kKill, .origin = message.origin, .subject = "slurm"});
  } else if (!text.Has("false")) {  // docker inspect prints "OOMKilled": false.
    Fold(events, {.kind = Notice::Kind::kKill, .origin = message.origin, .subject = "container"});
  }
}

}  // namespace tfmemtrace::logs
