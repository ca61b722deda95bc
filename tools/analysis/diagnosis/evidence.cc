#include "tools/analysis/diagnosis/evidence.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

constexpr size_t kMostSites = 300;

bool ContainsAny(std::string_view text, Names names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return Contains(text, name); });
}

}  // namespace

Evidence::Evidence(const Finding& finding, std::span<const Finding> others)
    : finding_(finding), others_(others) {}

std::span<const Holding> Evidence::Sample(const Finding& finding) {
  return std::span(finding.sites).first(std::min(finding.sites.size(), kMostSites));
}

double Evidence::ShareOfSites(const std::function<bool(uint32_t)>& matches) const {
  double matching = 0;
  double all = 0;
  for (const Holding& holding : Sample(finding_)) {
    all += holding.bytes;
    if (matches(holding.site)) matching += holding.bytes;
  }
  return all > 0 ? matching / all : 0;
}

double Evidence::Share(const std::function<bool(const Site&)>& matches) const {
  return ShareOfSites([&](uint32_t site) { return matches(process().trace.sites[site]); });
}

double Evidence::ShareInNative(Names names) const {
  return ShareOfSites([&](uint32_t site) {
    return std::ranges::any_of(process().native.Stack(site), [&](const NativeCall& call) {
      return ContainsAny(call.source.function, names);
    });
  });
}

double Evidence::ShareInLibrary(Names names) const {
  return Share([&](const Site& site) {
    return std::ranges::any_of(catalog().Stack(PythonStackOf(site)), [&](const SourceLine& line) {
      return ContainsAny(fmt::format("{}:{}", line.file, line.function), names) &&
             !process().python.IsUsers(line.file);
    });
  });
}

Id Evidence::Commonest(Id Site::*field) const {
  std::map<Id, double> bytes = {{0, 0}};
  for (const Holding& holding : Sample(finding_)) {
    if (const Id id = process().trace.sites[holding.site].*field) bytes[id] += holding.bytes;
  }
  return std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; })->first;
}

std::optional<LineCount> Evidence::Rising(Counter counter) const {
  std::vector<LineCount> counts =
      RisingCounts(process().trace, process().python, process().clock, counter, finding_.rise);
  const auto own = std::ranges::find(counts, finding_.owner.location, &LineCount::line);
  if (own != counts.end()) return *own;
  return counts.empty() ? std::nullopt : std::optional(counts.front());
}

bool Evidence::IsNear(const LineCount& count, Counter counter) const {
  const auto has_line = [&](Id stack, const std::optional<SourceLine>& line) {
    return line && std::ranges::count(catalog().Stack(stack), *line) != 0;
  };
  if (Share([&](const Site& site) { return has_line(PythonStackOf(site), count.line); }) >= 0.5) {
    return true;
  }
  return std::ranges::any_of(process().trace.counts, [&](const auto& entry) {
    const CountKey& key = entry.first;
    return key.counter == counter && process().python.Of(key.frame).user_line == count.line &&
           has_line(key.frame, finding_.owner.location);
  });
}

const Finding* Evidence::FindGrowing(const std::function<bool(const Evidence&)>& matches) const {
  if (matches(*this)) return &finding_;
  for (const Finding& other : others_) {
    if (other.verdict == Verdict::kGrowing && matches(Evidence(other, others_))) return &other;
  }
  return nullptr;
}

std::string Evidence::Describe(const LineCount& count) const {
  const int64_t most = *std::max_element(count.values.begin() + finding_.rise.first,
                                         count.values.begin() + finding_.seen + 1);
  return fmt::format("{}{}, and rising", most,
                     count.line ? " at " + ShortLocation(*count.line) : "");
}

}  // namespace tfmemtrace
