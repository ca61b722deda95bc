#include "tools/analysis/growth/spread.h"

#include <algorithm>
#include <map>

#include "tools/analysis/growth/doubts.h"
#include "tools/analysis/growth/growth.h"
#include "tools/analysis/growth/measure.h"

namespace tfmemtrace {
namespace {

// A line with less of the growth does not stand for it.
constexpr double kLeastShareOfLine = 0.1;

// What an owner gives back would only add noise to the sum.
bool GivesBack(const Process& process, const Owner& owner) {
  const Window busy{process.work.first, std::max(process.work.first, process.last_busy)};
  return DeepestFall(owner.series, busy) >=
         std::max(LeastGrowth(process), Gain(owner.series, busy));
}

// The innermost of the user's lines that led to most of the growth.
std::optional<SourceLine> CommonCaller(const Finding& finding) {
  const Process& process = *finding.process;
  std::map<SourceLine, std::pair<double, size_t>>
      by_line;  // Bytes, and the depth from the outside.
  double all = 0;
  for (const auto& [site, bytes] : finding.sites) {
    std::vector<SourceLine> stack =
        process.trace.catalog.Stack(PythonStackOf(process.trace.sites[site]));
    std::map<SourceLine, size_t> depths;
    for (size_t index = 0; index < stack.size(); ++index) {
      if (process.python.IsUsers(stack[index].file))
        depths.emplace(stack[index], stack.size() - index);
    }
    for (const auto& [line, depth] : depths) {
      by_line[line] = {by_line[line].first + bytes, std::max(by_line[line].second, depth)};
    }
    all += bytes;
  }
  std::erase_if(by_line, [&](const auto& entry) { return 2 * entry.second.first <= all; });
  const auto deepest =
      std::ranges::max_element(by_line, {}, [](const auto& entry) { return entry.second.second; });
  return deepest != by_line.end() ? std::optional(deepest->first) : std::nullopt;
}

}  // namespace

std::optional<Finding> FindSpreadGrowth(const Process& process,
                                        std::span<const Owner* const> owners) {
  Owner sum{{}, {}, Series(process.clock.size())};
  std::vector<const Owner*> parts;
  for (const Owner* owner : owners) {
    // A tuned buffer has its own allowance, which a sum would get round.
    if (GivesBack(process, *owner) || LeastGrowthOf(process, *owner) > LeastGrowth(process))
      continue;
    Accumulate(sum.series, owner->series);
    sum.sites.insert(sum.sites.end(), owner->sites.begin(), owner->sites.end());
    parts.push_back(owner);
  }
  if (parts.size() < 2 || Swing(sum.series, process.work) < LeastGrowth(process))
    return std::nullopt;
  const Judgement judgement = Judge(process, HistoryOf(process, sum), LeastGrowth(process));
  if (judgement.shape != Trend::kGrowing) return std::nullopt;

  const Window rise{judgement.rate_from, judgement.top};
  const size_t middle = process.clock.PointWithin(rise, 0.5);
  const auto gain = [&](const Owner* owner) { return Gain(owner->series, rise); };
  const Owner& largest = **std::ranges::max_element(parts, {}, gain);
  static_cast<OwnerKey&>(sum) = largest;
  Finding finding = Measure(process, sum, Verdict::kGrowing, judgement);
  finding.lines = std::ranges::count_if(parts, [&](const Owner* owner) { return gain(owner) > 0; });
  if (gain(&largest) < kLeastShareOfLine * Gain(sum.series, rise)) {
    if (const std::optional<SourceLine> caller = CommonCaller(finding)) {
      finding.owner.location = caller;
      finding.blames_caller = true;
    }
  } else {
    // A script that loads one thing after another has lines that each rise once.
    double recurring = 0;
    for (const Owner* owner : parts) {
      recurring += 2 * std::max(0.0, std::min(Gain(owner->series, {rise.first, middle}),
                                              Gain(owner->series, {middle, rise.last})));
    }
    if (2 * recurring < Gain(sum.series, rise)) {
      if (judgement.recent < LeastNotable(process)) return std::nullopt;
      finding.verdict = Verdict::kInconclusive;
    }
  }
  return WithDoubts(std::move(finding), judgement);
}

}  // namespace tfmemtrace
