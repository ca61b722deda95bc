#include "tools/report/keeper_wording.h"

#include <fmt/format.h>

#include <algorithm>

#include "tools/common/text.h"
#include "tools/common/units.h"

namespace tfmemtrace::report {
namespace {

constexpr double kNearlyAll = 0.8;
constexpr size_t kMostLinesShown = 8;

std::string DescribeContainer(const Keeper& keeper) {
  const std::string_view whole_type = keeper.Stem().back().type;
  const std::string_view type =
      whole_type == "numpy.ndarray" ? "NumPy array" : ShortType(whole_type);
  const std::string items = FormatNumber(keeper.length) + " items";
  const std::string when = FormatClock(keeper.time);
  if (keeper.containers > 1) {
    return fmt::format(", in {} {}s of {} in all at {}", keeper.containers, type, items, when);
  }
  const bool vowel = !type.empty() && Contains("AEIOUaeiou", type.substr(0, 1));
  return fmt::format(", in {} {} of {} at {}", vowel ? "an" : "a", type, items, when);
}

std::string DescribeKeeper(const Keeper& keeper, bool alone) {
  std::string text = PathText(keeper.path);
  if (keeper.IsGarbage()) {
    std::vector<std::string> types;
    types.reserve(keeper.path.size());
    for (const Step& step : keeper.path) types.emplace_back(ShortType(step.type));
    text += " of " + FirstFew(types, ", ");
  } else if (keeper.containers != 0) {
    text += DescribeContainer(keeper);
  }
  if (alone && keeper.share >= kNearlyAll) return text;
  const double percent = std::max(100 * keeper.share, 1.0);
  if (!alone || keeper.share >= 0.5)
    return fmt::format("{} ({:.0f}% of these bytes)", text, percent);
  return fmt::format("probably {}. Only {:.0f}% of these bytes could be followed there", text,
                     percent);
}

std::string DescribeGap(const Walk& walk) {
  return fmt::format("not found: the search stopped after {} and {} objects, {}",
                     FormatDuration(walk.pause), FormatNumber(walk.objects),
                     walk.reach == WalkReach::kUsersCode
                         ? "with all of your variables searched, but not all of the libraries'. "
                           "It cannot see all that a native object, such as an io.StringIO, holds"
                         : "before it had searched all of your variables, or the libraries'");
}

std::string DescribeParts(const std::vector<Finding>& parts) {
  std::vector<std::string> lines;
  for (const Finding& part : parts) {
    if (lines.size() == kMostLinesShown) {
      lines.push_back(fmt::format("and {} more", parts.size() - kMostLinesShown));
      break;
    }
    lines.push_back(fmt::format("{} ({})", Whereabouts(part.owner), FormatBytes(part.bytes)));
  }
  return fmt::format("{}", fmt::join(lines, ", "));
}

}  // namespace

std::vector<Row> KeeperRows(const Finding& finding) {
  std::vector<Row> rows;
  rows.reserve(finding.keepers.size());
  for (const Keeper& keeper : finding.keepers) {
    rows.push_back(
        {rows.empty() ? "kept by" : "and by", DescribeKeeper(keeper, finding.keepers.size() == 1)});
  }
  // Where the cause is known, such as a tf.data buffer, no keeper is missed.
  if (rows.empty() && finding.walk != nullptr && finding.walk->reach != WalkReach::kEnough &&
      finding.diagnosis.scope == Scope::kSomeReference) {
    rows.push_back({"kept by", DescribeGap(*finding.walk)});
  }
  const auto is_elsewhere = [&](const Finding& part) {
    const std::optional<SourceLine>& own = finding.owner.location;
    return !own || !part.owner.location || !part.owner.location->SharesLineWith(*own);
  };
  if (std::ranges::any_of(finding.parts, is_elsewhere)) {
    rows.push_back({"made at", DescribeParts(finding.parts)});
  }
  return rows;
}

}  // namespace tfmemtrace::report
