// Growth in which nothing piles up: each block, or each peak, is larger than the last.
#include <map>

#include "tools/analysis/diagnosis/contents.h"
#include "tools/analysis/diagnosis/rules.h"
#include "tools/analysis/diagnosis/site_code.h"

namespace tfmemtrace {
namespace {

bool IsReplaced(const Level& before, const Level& after) {
  // Only exact counts can be compared. There is one block more while a copy is under way.
  const bool is_level = after.variance == 0 && after.blocks <= before.blocks + 1;
  // A block that is slowly written also grows, but is allocated only once.
  return is_level && before.blocks > 0 && after.blocks > 0 &&
         after.allocated - before.allocated >= after.bytes;
}

struct Ends {
  Level first;
  Level last;
};

// For the code of each of the finding's sites.
std::map<SiteCode, Ends> LevelsByCode(const Evidence& evidence, Window window) {
  const Trace& trace = evidence.process().trace;
  std::map<SiteCode, Ends> levels;
  for (const Holding& holding : Evidence::Sample(evidence.finding())) {
    levels.try_emplace(CodeOf(trace.catalog, trace.sites[holding.site]));
  }
  for (const Site& site : trace.sites) {
    const auto found = levels.find(CodeOf(trace.catalog, site));
    if (found == levels.end()) continue;
    Ends& sum = found->second;
    sum = {sum.first + site.levels.At(window.first), sum.last + site.levels.At(window.last)};
  }
  return levels;
}

std::optional<Diagnosis> EverLarger(const Evidence& evidence) {
  if (evidence.keeper() != nullptr || evidence.Is(Subsystem::kData)) return {};
  // Blocks that pile up come in three steps or more, and so twice after this.
  const Window rise{evidence.finding().onset, evidence.finding().rise.last};
  const size_t early = evidence.process().clock.PointWithin(rise, 0.25);
  const std::map<SiteCode, Ends> levels = LevelsByCode(evidence, {early, rise.last});
  const double replaced = evidence.Share([&](const Site& site) {
    const Ends& ends = levels.at(CodeOf(evidence.catalog(), site));
    return IsReplaced(ends.first, ends.last);
  });
  if (replaced < kMost) return {};
  return Diagnosis{
      "ever-larger-blocks",
      "blocks that are replaced by ever larger ones",
      {},
      "They do not pile up, but each is larger than the last. Either the line's inputs grow, or it "
      "adds to all that came before, as np.concatenate, tf.concat and a container's own table do.",
      "Bound the inputs, or what the line adds to: keep a running total or only the latest parts, "
      "or write each part to a file."};
}

}  // namespace

std::optional<Diagnosis> PeaksRise(const Evidence& evidence) {
  if (!evidence.finding().falls_back || evidence.keeper() != nullptr) return {};
  return Diagnosis{
      .title = ContentsOf(evidence).title + ", at ever higher peaks",
      .why = "This memory is freed again and again, but each round needs more than the last.",
      .fix =
          "Look for what grows from round to round, and bound it: a batch, a sequence, or a list "
          "that this line works through."};
}

std::vector<Rule> SizeRules() { return {EverLarger, PeaksRise}; }

}  // namespace tfmemtrace
