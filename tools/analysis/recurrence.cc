#include "tools/analysis/recurrence.h"

#include <algorithm>
#include <map>

namespace tfmemtrace {
namespace {

// Building, tracing and compiling a large model can take minutes, but not so many.
constexpr double kLongestStartUp = 1800;
constexpr double kLeastRecurringShare = 0.5;

bool BuildsGraphs(const OwnerKey& owner) {
  return owner.subsystem == Subsystem::kKeras || owner.subsystem == Subsystem::kFunction ||
         owner.subsystem == Subsystem::kSession;
}

// Each time that something is done, it is counted under the same stack.
bool StepsOrTracesRecur(const Finding& finding) {
  const Process& process = *finding.process;
  const Window rise = finding.rise;
  for (const auto& [key, track] : process.trace.counts) {
    if (key.counter != Counter::kSteps && key.counter != Counter::kFunctionTraces &&
        key.counter != Counter::kLiveSessions) {
      continue;
    }
    if (process.python.Of(key.frame).importing) continue;
    int rising = 0;
    for (int quarter = 0; quarter < 4; ++quarter) {
      const size_t from = process.clock.PointWithin(rise, quarter / 4.0);
      rising += track.At(process.clock.PointWithin(rise, (quarter + 1) / 4.0)) > track.At(from);
    }
    if (rising >= 3) return true;
  }
  return false;
}

// The share of the rise that comes from stacks that had already grown in the first half of the work
// and grew again in its last third.
double RecurringShare(const Finding& finding) {
  const Process& process = *finding.process;
  const Window work{process.work.first, finding.seen};
  const size_t middle = process.clock.PointWithin(work, 0.4);
  const size_t late = process.clock.PointWithin(work, 0.7);
  struct Stack {
    double early = 0;
    double late = 0;
  };
  std::map<Id, Stack> stacks;
  for (const Owner& owner : process.owners) {
    if (owner.subsystem != finding.owner.subsystem || owner.location != finding.owner.location) {
      continue;
    }
    for (const uint32_t index : owner.sites) {
      const Site& site = process.trace.sites[index];
      Stack& stack = stacks[PythonStackOf(site)];
      stack.early += site.levels.At(middle).allocated;
      stack.late += site.levels.At(finding.seen).bytes - site.levels.At(late).bytes;
    }
  }
  double recurring = 0;
  double all = 0;
  for (const auto& [id, stack] : stacks) {
    all += std::max(stack.late, 0.0);
    if (stack.early > 0) recurring += std::max(stack.late, 0.0);
  }
  return all > 0 ? recurring / all : 0;
}

}  // namespace

bool Recurs(const Finding& finding) {
  const Process& process = *finding.process;
  if (process.clock.Seconds(process.work) > kLongestStartUp) return true;
  if (finding.owner.importing) return false;
  return !BuildsGraphs(finding.owner) || StepsOrTracesRecur(finding) ||
         RecurringShare(finding) >= kLeastRecurringShare;
}

}  // namespace tfmemtrace
