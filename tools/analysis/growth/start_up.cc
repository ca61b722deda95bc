#include "tools/analysis/growth/start_up.h"

#include <algorithm>
#include <map>
#include <set>

#include "tools/analysis/trend/constants.h"

namespace tfmemtrace {
namespace {

bool BuildsGraphs(const OwnerKey& owner) {
  return owner.subsystem == Subsystem::kKeras || owner.subsystem == Subsystem::kFunction ||
         owner.subsystem == Subsystem::kSession;
}

// Each time that something is done, it is counted under the same stack.
bool CountsRecur(const Process& process, Window rise) {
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

// Calls `visit(index, site)` for each site of the line, in any memory.
template <typename Visit>
void ForEachSiteOf(const Process& process, const OwnerKey& line, Visit visit) {
  for (const Owner& owner : process.owners) {
    if (owner.subsystem != line.subsystem || owner.location != line.location) continue;
    for (const uint32_t index : owner.sites) visit(index, process.trace.sites[index]);
  }
}

// CUDA makes its context, and loads each library and kernel, when a line first needs them.
bool IsMostlyCudas(const Process& process, const OwnerKey& line, Window rise) {
  double cudas = 0;
  double all = 0;
  ForEachSiteOf(process, line, [&](uint32_t /*index*/, const Site& site) {
    if (site.memory != line.memory || site.memory != 0) return;
    const double gain = site.levels.At(rise.last).bytes - site.levels.At(rise.first).bytes;
    all += std::max(0.0, gain);
    if (gain > 0 && IsInCudaLibrary(process.trace.catalog, site)) cudas += gain;
  });
  return 2 * cudas > all;
}

enum class Stacks { kPython, kWhole };

// Of what a line gained in the last third, the share under stacks that had allocated by the middle.
double RecurringShare(const Process& process, const OwnerKey& line, Window rise, Stacks compared) {
  const size_t early = process.clock.PointWithin(rise, 1.0 / 2);
  const size_t late = process.clock.PointWithin(rise, 2.0 / 3);
  struct Stack {
    double allocated_early = 0;
    double gained_late = 0;
  };
  std::map<Id, Stack> stacks;
  ForEachSiteOf(process, line, [&](uint32_t index, const Site& site) {
    Stack& stack = stacks[compared == Stacks::kPython ? PythonStackOf(site) : index];
    stack.allocated_early += site.levels.At(early).allocated;
    stack.gained_late += site.levels.At(rise.last).bytes - site.levels.At(late).bytes;
  });
  double recurring = 0;
  double all = 0;
  for (const auto& [id, stack] : stacks) {
    if (stack.gained_late <= 0) continue;
    all += stack.gained_late;
    if (stack.allocated_early > 0) recurring += stack.gained_late;
  }
  return all > 0 ? recurring / all : 0;
}

// A slow step climbs as a leak does, as each op adds its output to what the gradients will need.
// But no other step begins meanwhile, and no op adds a second block. A line's first step also
// builds its executor, outside any op, and XLA compiles inside the call of a function.
bool IsOneStep(const Process& process, const OwnerKey& line, Window rise) {
  int64_t before = 0;
  int64_t after = 0;
  int64_t of_line = 0;
  for (const auto& [key, track] : process.trace.counts) {
    if (key.counter != Counter::kSteps) continue;
    before += track.At(rise.first);
    after += track.At(rise.last);
    if (process.python.Of(key.frame).user_line == line.location) of_line += track.At(rise.last);
  }
  if (after == 0 || after - before > 1 || !BuildsGraphs(line)) return false;
  double once = 0;
  double all = 0;
  ForEachSiteOf(process, line, [&](uint32_t /*index*/, const Site& site) {
    const Level level = site.levels.At(rise.last);
    const double gain = std::max(0.0, level.bytes - site.levels.At(rise.first).bytes);
    all += gain;
    const bool compiles = IsFunctionCall(process.trace.catalog.OpType(site.op));
    if (compiles || (site.op != 0 ? level.blocks <= 1 : of_line == 1)) once += gain;
  });
  return 2 * once > all;
}

// A library that goes through the parts of one model runs the same stacks again and again, too. If
// it is called for one model after another, though, other Python code runs in between.
bool IsOneModel(const Process& process, const OwnerKey& line, Window rise) {
  std::set<Id> loops;
  ForEachSiteOf(process, line, [&](uint32_t /*index*/, const Site& site) {
    if (const Id loop = process.python.Of(PythonStackOf(site)).over_one_model) loops.insert(loop);
  });
  if (loops.empty()) return false;
  const size_t middle = process.clock.PointWithin(rise, 0.5);
  std::set<Id> early;  // Stacks that allocated. A whole loop counts as one.
  std::set<Id> late;
  for (const Site& site : process.trace.sites) {
    const Id stack = PythonStackOf(site);
    if (stack == 0) continue;
    const Id loop = process.python.Of(stack).over_one_model;
    const auto allocated = [&](size_t point) { return site.levels.At(point).allocated; };
    if (allocated(rise.first) < allocated(middle)) early.insert(loop != 0 ? loop : stack);
    if (allocated(middle) < allocated(rise.last)) late.insert(loop != 0 ? loop : stack);
  }
  std::erase_if(late, [&](Id stack) { return !early.contains(stack); });
  return late.size() == 1 && loops.contains(*late.begin());
}

}  // namespace

bool Recurs(const Process& process, const OwnerKey& owner, const Trend& trend) {
  const Window rise{trend.onset, trend.top};
  if (IsOneStep(process, owner, rise)) return false;
  if (process.clock.Seconds(rise) > trend::kLongEnough) return true;
  if (owner.importing || IsOneModel(process, owner, rise)) return false;
  const Stacks compared = IsMostlyCudas(process, owner, rise) ? Stacks::kWhole : Stacks::kPython;
  return (compared == Stacks::kPython && !BuildsGraphs(owner)) || CountsRecur(process, rise) ||
         2 * RecurringShare(process, owner, rise, compared) >= 1;
}

bool MayBeStartUp(const Process& process, const Owner& total, const Trend& trend) {
  const Window rise{trend.onset, trend.top};
  double one_off = 0;
  for (const Owner& owner : process.owners) {
    // The allocator keeps what an owner has freed, so its highest level is what raised the total.
    const double gain = Highest(owner.series, rise) - owner.series[rise.first].bytes;
    if (process.IsPartOfTotal(owner, total.memory) && gain > 0 && !Recurs(process, owner, trend))
      one_off += gain;
  }
  return 2 * one_off > Gain(total.series, rise);
}

}  // namespace tfmemtrace
