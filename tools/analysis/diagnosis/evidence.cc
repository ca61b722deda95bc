#include "tools/analysis/diagnosis/evidence.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

constexpr size_t kMostSites = 300;

// The key with the most bytes.
template <typename Key>
Key Heaviest(const std::map<Key, double>& bytes) {
  return std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; })->first;
}

// A few samples are all there is. They must have come one after another, and have stayed.
bool PilesUp(const Series& series, Window window) {
  int steps = 0;
  for (size_t point = window.first; point < window.last; ++point) {
    if (series[point + 1].bytes < 0.7 * series[point].bytes) steps = 0;
    // One block rises too, while its pages are first written.
    if (series[point + 1].blocks <= series[point].blocks) continue;
    steps += series[point + 1].bytes > Highest(series, {window.first, point}) ? 1 : 0;
  }
  return steps >= 3;
}

// A step goes from eager ops to layers and functions and back, and one tape records them all.
Subsystem RuntimeOf(Subsystem subsystem) {
  return subsystem == Subsystem::kKeras || subsystem == Subsystem::kFunction ? Subsystem::kEager
                                                                             : subsystem;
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

bool Evidence::IsInNative(uint32_t site, Names names) const {
  return std::ranges::any_of(process().native.Stack(site), [&](const NativeCall& call) {
    return ContainsAny(call.source.function, names);
  });
}

double Evidence::ShareInNative(Names names, Names except) const {
  return ShareOfSites(
      [&](uint32_t site) { return IsInNative(site, names) && !IsInNative(site, except); });
}

std::optional<OwnerKey> Evidence::GrowsInNative(Names names, Names except) const {
  const Window rise{process().work.first, finding_.seen};
  std::vector<uint32_t> risen;
  std::vector<const Owner*> owners;
  for (const Owner& owner : process().owners) {
    if (RuntimeOf(owner.subsystem) != RuntimeOf(finding_.owner.subsystem)) continue;
    for (const uint32_t site : owner.sites) {
      const LevelTrack& levels = process().trace.sites[site].levels;
      if (levels.At(rise.last).bytes <= levels.At(rise.first).bytes) continue;
      risen.push_back(site);
      owners.push_back(&owner);
    }
  }
  process().native.Resolve(risen);
  Series sum(process().clock.size());
  std::map<const Owner*, double> bytes;
  for (size_t i = 0; i < risen.size(); ++i) {
    if (!IsInNative(risen[i], names) || IsInNative(risen[i], except)) continue;
    Accumulate(sum, process().trace.sites[risen[i]].levels);
    bytes[owners[i]] += process().trace.sites[risen[i]].levels.At(rise.last).bytes;
  }
  if (!PilesUp(sum, rise)) return std::nullopt;
  return *Heaviest(bytes);
}

double Evidence::ShareInLibrary(Names names) const {
  return Share([&](const Site& site) {
    return std::ranges::any_of(catalog().Stack(PythonStackOf(site)), [&](const SourceLine& line) {
      return ContainsAny(fmt::format("{}:{}", line.file, line.function), names) &&
             !process().python.IsUsers(line.file);
    });
  });
}

bool Evidence::MostPaths(const std::function<bool(const Path&)>& matches) const {
  if (keeper() == nullptr) return false;
  double share = 0;
  for (const KeptPath& kept : keeper()->paths) share += matches(kept.path) ? kept.share : 0;
  return share >= kMost;
}

bool Evidence::IsKeptAsData() const {
  const auto may_be_runtimes = [](const Step& step) {
    return step.kind == ReferenceKind::kOutside || step.kind == ReferenceKind::kFar ||
           ContainsAny(step.type, {"Iterator", "generator", "Session", "Graph", "Operation",
                                   "Function", "Table", "Variable", "Tape", "Thread", "_thread."});
  };
  constexpr std::array kData = {"ndarray", "EagerTensor", "bytes", "bytearray", "str"};
  if (keeper() == nullptr || keeper()->share < kMost || keeper()->threads > 1) return false;
  return MostPaths([&](const Path& path) {
    return std::ranges::count(kData, ShortType(path.back().type)) != 0 &&
           std::ranges::none_of(path, may_be_runtimes);
  });
}

Id Evidence::Commonest(Id Site::*field) const {
  std::map<Id, double> bytes = {{0, 0}};
  for (const Holding& holding : Sample(finding_)) {
    if (const Id id = process().trace.sites[holding.site].*field) bytes[id] += holding.bytes;
  }
  return Heaviest(bytes);
}

Id Evidence::Buffer() const {
  if (finding_.owner.holder != 0) return finding_.owner.holder;
  const Id maker = Commonest(&Site::maker);
  const double waiting = Share([&](const Site& site) {
    return site.maker == maker && site.receiver == 0 && site.python == 0;
  });
  return MakesParallelCalls(catalog().StageKind(maker)) && waiting >= kMost ? maker : 0;
}

std::optional<LineCount> Evidence::Rising(Counter counter) const {
  std::vector<LineCount> counts =
      RisingCounts(process().trace, process().python, process().clock, counter, finding_.rise);
  const auto own = std::ranges::find(counts, finding_.owner.location, &LineCount::line);
  if (own != counts.end()) return *own;
  return counts.empty() ? std::nullopt : std::optional(counts.front());
}

bool Evidence::IsThreadsOfPipeline() const {
  return process().MemoryOf(finding_.owner).kind == MemoryKind::kStacks &&
         (finding_.owner.subsystem == Subsystem::kData ||
          catalog().OpType(Commonest(&Site::op)) == "MakeIterator");
}

bool Evidence::IsNear(const LineCount& count, Counter counter) const {
  const auto has_line = [&](Id stack, const std::optional<SourceLine>& line) {
    return line && std::ranges::count(catalog().Stack(stack), *line) != 0;
  };
  if (Share([&](const Site& site) { return has_line(PythonStackOf(site), count.line); }) >= kMost) {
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

fact::RisingCount Evidence::AsFact(const LineCount& count) const {
  const int64_t most = *std::max_element(count.values.begin() + finding_.rise.first,
                                         count.values.begin() + finding_.seen + 1);
  return {count.counter, most, count.line};
}

}  // namespace tfmemtrace
