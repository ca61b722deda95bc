#include "tools/logs/fold.h"

#include <algorithm>

namespace tfmemtrace::logs {
namespace {

constexpr size_t kMostEvents = 200;

bool Clash(const std::string& a, const std::string& b) {
  return !a.empty() && !b.empty() && a != b;
}

template <typename Event>
void Add(Events& events, std::vector<Event>& list, const Event& event) {
  if (list.size() < kMostEvents) {
    list.push_back(event);
  } else {
    ++events.omitted;
  }
}

}  // namespace

bool MayBeSame(const Failure& a, const Failure& b) {
  if (a.requested && b.requested &&
      !a.requested->Matches({b.requested->bytes, b.requested->slack + kBfcAlignment - 1})) {
    return false;
  }
  if (a.tensor && b.tensor && a.tensor->shape != b.tensor->shape) return false;
  if (a.origin.worker != b.origin.worker || Clash(a.allocator, b.allocator)) return false;
  // The allocator names the node and the error its type, so only like can be compared with like.
  if ((a.allocator_reports == 0) == (b.allocator_reports == 0) && Clash(a.op, b.op)) return false;
  return !a.pool.in_use || !b.pool.in_use || DiagnoseOom(a.Facts()) == DiagnoseOom(b.Facts());
}

void Merge(Failure& into, const Failure& from) {
  const bool first_from_allocator = into.allocator_reports == 0 && from.allocator_reports != 0;
  if (into.allocator.empty()) into.allocator = from.allocator;
  if (into.implied_allocator.empty()) into.implied_allocator = from.implied_allocator;
  if (!from.op.empty() && (into.op.empty() || first_from_allocator)) into.op = from.op;
  if (into.node.empty()) into.node = from.node;
  if (!into.tensor) into.tensor = from.tensor;
  if (from.requested && (!into.requested || from.requested->slack < into.requested->slack ||
                         (first_from_allocator && from.requested->slack == 0))) {
    into.requested = from.requested;
  }
  // The figures of two moments are never combined.
  if (!into.pool.in_use && (from.pool.in_use || from.pool.mixed)) into.pool = from.pool;
  into.device_refused |= from.device_refused;
  into.allocator_reports += from.allocator_reports;
  into.kernel_reports += from.kernel_reports;
}

void Fold(Events& events, const Failure& failure) {
  const auto same = std::find_if(events.failures.rbegin(), events.failures.rend(),
                                 [&](const Failure& known) { return MayBeSame(known, failure); });
  if (same == events.failures.rend()) return Add(events, events.failures, failure);
  Merge(*same, failure);
}

void Fold(Events& events, const Notice& notice) {
  const auto same = std::find_if(events.notices.begin(), events.notices.end(), [&](const auto& n) {
    return n.kind == notice.kind && n.subject == notice.subject && n.process == notice.process;
  });
  if (same == events.notices.end()) return Add(events, events.notices, notice);
  same->count += notice.count;
  if (same->origin.worker != notice.origin.worker) same->origin.worker.clear();
  if (notice.largest.value_or(Size{}).bytes > same->largest.value_or(Size{}).bytes) {
    same->largest = notice.largest;
  }
}

}  // namespace tfmemtrace::logs
