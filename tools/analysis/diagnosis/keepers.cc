#include "tools/analysis/diagnosis/keepers.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "tools/analysis/diagnosis/evidence.h"
#include "tools/analysis/diagnosis/join.h"
#include "tools/analysis/diagnosis/path_tree.h"
#include "tools/analysis/diagnosis/site_code.h"

namespace tfmemtrace {
namespace {

constexpr size_t kMostKeepers = 3;
constexpr size_t kLongestTail = 6;       // Steps beyond the container.
constexpr double kNotableShare = 0.1;    // Below it, a keeper must be seen to grow.
constexpr size_t kSamplesToRuleOut = 8;  // Of fewer, a keeper may not have had two that agree.
constexpr size_t kBlocksPerStray = 3;    // Stale words give fewer: about one in ten.

using Route = PathTree::Route;

struct Sample {
  const Route* route;
  double bytes;
  bool is_certain;
  bool of_users;
};
using Samples = std::vector<Sample>;

double BytesOf(const Samples& samples) {
  double bytes = 0;
  for (const Sample& sample : samples) bytes += sample.bytes;
  return bytes;
}

// What one walk saw of one finding.
struct Sighting {
  const Walk& walk() const { return tree->walk(); }

  const PathTree* tree = nullptr;
  size_t samples = 0;
  double bytes = 0;
  double kept_bytes = 0;
  std::vector<Keeper> keepers;              // The largest first.
  WalkReach needs = WalkReach::kUsersCode;  // How far another walk must come to meet them all.
};

Path StepsOf(const Route& route, size_t count) {
  Path path;
  for (size_t i = 0; i < count; ++i) path.push_back(route.links[i].step);
  return path;
}

// From the stem on, for as long as most of the bytes take the same step.
Path CommonPath(Samples samples, size_t stem) {
  const double all = BytesOf(samples);
  const bool is_chain = samples[0].route->links[stem - 1].step.repeated;
  size_t depth = stem;
  // Of a chain, only the first links were spelt out.
  for (; depth < stem + kLongestTail && !is_chain; ++depth) {
    std::map<uint32_t, Samples> by_shape;
    for (const Sample& sample : samples) {
      if (depth < sample.route->links.size())
        by_shape[sample.route->links[depth].shape].push_back(sample);
    }
    const auto most = std::ranges::find_if(
        by_shape, [&](const auto& entry) { return BytesOf(entry.second) > kMost * all; });
    if (most == by_shape.end()) break;
    samples = most->second;
  }
  while (depth > stem && samples[0].route->links[depth - 1].step.kind == ReferenceKind::kUnnamed)
    --depth;
  return StepsOf(*samples[0].route, depth);
}

size_t TrunkOf(const Samples& samples) {
  const std::vector<PathTree::Link>& first = samples[0].route->links;
  auto end = first.end();
  for (const Sample& sample : samples) {
    const std::vector<PathTree::Link>& links = sample.route->links;
    end = std::mismatch(first.begin(), end, links.begin(), links.end(), [](auto& one, auto& other) {
            return one.object == other.object;
          }).first;
  }
  return end - first.begin();
}

// That native code holds objects is no news, unless it holds just one, with most bytes in a
// container, or they are callbacks. TensorFlow's calls leave callbacks of their own, as on a tape,
// which the user never saw.
bool IsNews(const Keeper& keeper, size_t roots, Subsystem subsystem) {
  const Step& root = keeper.path[0];
  if (root.kind != ReferenceKind::kOutside) return true;
  if (roots == 1) return keeper.containers == 1 && keeper.share >= kMost;
  return keeper.trunk == 0 && subsystem == Subsystem::kPython && root.IsCallback();
}

// The samples have the same stem.
Keeper KeeperOf(const Samples& samples, const Sighting& sighting) {
  const size_t stem = samples[0].route->stem;
  const double bytes = BytesOf(samples);
  Keeper keeper{CommonPath(samples, stem), stem, TrunkOf(samples), bytes / sighting.bytes,
                sighting.walk().time};
  std::set<uint32_t> containers;
  std::set<uint32_t> threads;
  for (const auto& [route, sample_bytes, is_certain, of_users] : samples) {
    const PathTree::Link& container = route->links[stem - 1];
    if (route->has_container && containers.insert(container.object).second) {
      keeper.length += container.step.length;
    }
    if (route->thread != 0) threads.insert(route->thread);
    keeper.paths.push_back({StepsOf(*route, route->links.size()), sample_bytes / bytes});
  }
  keeper.containers = containers.size();
  keeper.threads = threads.size();
  return keeper;
}

double BlocksPerObject(const Samples& samples) {
  std::set<uint32_t> objects;
  for (const Sample& sample : samples) objects.insert(sample.route->links.back().object);
  return static_cast<double>(samples.size()) / static_cast<double>(objects.size());
}

// The objects in a container have stale words, which lead to blocks that are not theirs, and may do
// so in walk after walk. `others` are the container's blocks of other code.
bool MayBeStrays(const Samples& samples, const Samples& others, const Sighting& sighting) {
  if (others.empty() || std::ranges::any_of(samples, &Sample::is_certain)) return false;
  // One word may lead to a whole table, so an object counts for no more blocks than the others do.
  const double weight = std::min(1.0, BlocksPerObject(others) / BlocksPerObject(samples));
  return weight * BytesOf(samples) < kMost * sighting.bytes &&
         weight * kBlocksPerStray * samples.size() < others.size();
}

// A walk looks for old blocks, and a finding's sites are those that rose late. The two need not
// share a site.
class CodeOfFinding {
 public:
  explicit CodeOfFinding(const Finding& finding) : trace_(finding.process->trace) {
    for (const Holding& holding : finding.sites) codes_.insert(CodeAt(holding.site));
  }

  bool Has(uint32_t site) const { return codes_.contains(CodeAt(site)); }

 private:
  SiteCode CodeAt(uint32_t site) const { return CodeOf(trace_.catalog, trace_.sites[site]); }

  const Trace& trace_;
  std::set<SiteCode> codes_;
};

Sighting See(const PathTree& tree, const CodeOfFinding& code, Subsystem subsystem) {
  Sighting sighting{&tree};
  std::map<uint32_t, Samples> by_stem;
  std::map<uint32_t, Samples> others_by_stem;
  std::map<uint32_t, std::set<uint32_t>> roots_by_shape;
  for (size_t i = 0; i < tree.walk().blocks.size(); ++i) {
    const KeptBlock& block = tree.walk().blocks[i];
    const bool is_own = block.bytes > 0 && code.Has(block.site);
    if (is_own) {
      ++sighting.samples;
      sighting.bytes += block.bytes;
    }
    const Route& route = tree.RouteOf(i);
    if (route.links.empty()) continue;
    const uint32_t stem = route.links[route.stem - 1].shape;
    (is_own ? by_stem : others_by_stem)[stem].push_back(
        {&route, block.bytes, block.is_certain, block.of_users});
    if (is_own) roots_by_shape[route.links[0].shape].insert(route.links[0].object);
  }
  for (const auto& [shape, samples] : by_stem) {
    // One sample may be a stale word, or the last result in a loop's variable.
    if (samples.size() < 2 || MayBeStrays(samples, others_by_stem[shape], sighting)) continue;
    Keeper keeper = KeeperOf(samples, sighting);
    if (!IsNews(keeper, roots_by_shape[samples[0].route->links[0].shape].size(), subsystem))
      continue;
    sighting.kept_bytes += BytesOf(samples);
    // Garbage sinks below the newest objects, which are all that the user's part has of it.
    if (keeper.IsGarbage() || !std::ranges::all_of(samples, &Sample::of_users))
      sighting.needs = WalkReach::kEnough;
    sighting.keepers.push_back(std::move(keeper));
  }
  std::ranges::stable_sort(sighting.keepers, std::greater(), &Keeper::share);
  return sighting;
}

bool IsSameStep(const Step& one, const Step& other) {
  return one.kind == other.kind && one.name == other.name &&
         (!one.name.empty() || one.IsItem() || one.type == other.type);
}

// Whether the walk passed through the keeper's container, to any block, when it had fewer items.
bool SawShorter(const PathTree& tree, const Keeper& keeper) {
  const std::span<const Step> stem = keeper.Stem();
  for (size_t i = 0; i < tree.walk().blocks.size(); ++i) {
    const std::vector<PathTree::Link>& links = tree.RouteOf(i).links;
    if (links.size() >= stem.size() && links[stem.size() - 1].step.length < keeper.length &&
        std::ranges::equal(stem, std::span(links).first(stem.size()), IsSameStep, {},
                           &PathTree::Link::step)) {
      return true;
    }
  }
  return false;
}

// A library that hands out integers for its objects hides their bytes from every pointer. The best
// evidence is then a container that grows, and has some blocks of the same line.
bool HasGrown(const Keeper& keeper, const std::vector<Sighting>& sightings) {
  return keeper.containers == 1 && std::ranges::any_of(sightings, [&](const Sighting& earlier) {
           return earlier.walk().time < keeper.time && SawShorter(*earlier.tree, keeper);
         });
}

// A few blocks that one walk found by chance do not last, as a keeper would.
bool IsOverruled(const Sighting& sighting, const std::vector<Sighting>& sightings) {
  const auto has_grown = [&](const Keeper& keeper) { return HasGrown(keeper, sightings); };
  const auto is_better = [&](const Sighting& other) {
    return other.walk().time > sighting.walk().time && other.bytes >= sighting.bytes &&
           other.walk().reach >= sighting.needs;
  };
  return sighting.kept_bytes < kMost * sighting.bytes &&
         std::ranges::none_of(sighting.keepers, has_grown) &&
         std::ranges::any_of(sightings, is_better);
}

// That a walk found no keeper is evidence only if it had the time and the samples.
bool RulesOutUsersCode(const Sighting& sighting) {
  return sighting.samples >= kSamplesToRuleOut && sighting.walk().reach != WalkReach::kPart;
}

// The last walk that is about as good as the best, since lengths are then nearest the end. If none
// found a keeper, a good one is one that rules some out.
const Sighting& Choose(const std::vector<Sighting>& sightings) {
  std::vector<const Sighting*> standing;  // Nothing overrules the last.
  double best = 0;
  for (const Sighting& sighting : sightings) {
    if (IsOverruled(sighting, sightings)) continue;
    standing.push_back(&sighting);
    best = std::max(best, sighting.kept_bytes);
  }
  const auto good = std::find_if(standing.rbegin(), standing.rend(), [&](const Sighting* each) {
    return best > 0 ? each->kept_bytes >= kMost * best : RulesOutUsersCode(*each);
  });
  return good != standing.rend() ? **good : sightings.back();
}

bool GrowsAfter(const Finding& finding, double time) {
  const size_t point = finding.process->clock.PointAt(time);
  return Highest(finding.series, {point, finding.series.size() - 1}) > finding.series[point].bytes;
}

// When a call returns, what its variables kept is for a while an argument with no name, or garbage.
// A walk that comes only then does not show why the bytes piled up.
void DropAftermath(std::vector<Sighting>& sightings, const Finding& finding) {
  const auto is_aftermath = [&](const Sighting& sighting) {
    return !sighting.keepers.empty() && !sighting.keepers[0].HasName() &&
           !GrowsAfter(finding, sighting.walk().time);
  };
  const auto before = std::find_if_not(sightings.rbegin(), sightings.rend(), is_aftermath);
  if (before == sightings.rend() || before->keepers.empty()) return;
  const Keeper& keeper = before->keepers[0];
  if (keeper.HasName() && keeper.share >= kMost) sightings.erase(before.base(), sightings.end());
}

std::vector<Sighting> SightingsOf(const Finding& finding, const std::deque<PathTree>& trees) {
  const CodeOfFinding code(finding);
  std::vector<Sighting> sightings;
  for (const PathTree& tree : trees) {
    if (Sighting sighting = See(tree, code, finding.owner.subsystem); sighting.bytes > 0)
      sightings.push_back(std::move(sighting));
  }
  DropAftermath(sightings, finding);
  return sightings;
}

// Over all walks. A keeper's own share is that of a walk that was chosen for having found much.
double KeptShare(const std::vector<Sighting>& sightings) {
  double kept = 0;
  double all = 0;
  for (const Sighting& sighting : sightings) {
    kept += sighting.kept_bytes;
    all += sighting.bytes;
  }
  return kept / all;
}

void SetKeepers(Finding& finding, const std::vector<Sighting>& sightings) {
  if (sightings.empty()) return;
  const Sighting& chosen = Choose(sightings);
  finding.walk = &chosen.walk();
  finding.keepers.clear();
  for (const Keeper& keeper : chosen.keepers) {
    if (finding.keepers.size() == kMostKeepers) break;
    if (keeper.share >= kNotableShare || (finding.keepers.empty() && HasGrown(keeper, sightings))) {
      finding.keepers.push_back(keeper);
    }
  }
}

// A container's own array moves as it grows, so no walk finds it among the old blocks. Python makes
// it, whoever made the items.
bool MayBeArrayOf(const OwnerKey& unkept, const OwnerKey& kept) {
  return unkept.location && kept.location && unkept.location->SharesLineWith(*kept.location) &&
         unkept.memory == kept.memory && unkept.holder == kept.holder &&
         (unkept.subsystem == kept.subsystem || unkept.subsystem == Subsystem::kPython);
}

bool HaveOneCause(const Finding& one, const Finding& other) {
  if (one.keepers.empty()) return !other.keepers.empty() && MayBeArrayOf(one.owner, other.owner);
  if (other.keepers.empty()) return MayBeArrayOf(other.owner, one.owner);
  return std::ranges::equal(one.keepers[0].Stem(), other.keepers[0].Stem(), IsSameStep);
}

}  // namespace

void FindKeepers(const Process& process, std::vector<Finding>& findings) {
  if (findings.empty()) return;
  std::deque<PathTree> trees;
  for (const Walk& walk : process.trace.walks) trees.emplace_back(walk, process.trace.catalog);

  // One bug is one finding. The line with most bytes that are known to be kept there stands for it.
  std::multimap<double, Finding, std::greater<>> ranked;
  for (Finding& finding : std::exchange(findings, {})) {
    const std::vector<Sighting> sightings = SightingsOf(finding, trees);
    SetKeepers(finding, sightings);
    const double known = finding.bytes * (finding.keepers.empty() ? 1 : KeptShare(sightings));
    ranked.emplace(known, std::move(finding));
  }
  for (auto& [known, finding] : ranked) findings.push_back(std::move(finding));
  JoinFindings(findings, HaveOneCause);
  for (Finding& finding : findings) {
    if (!finding.parts.empty()) SetKeepers(finding, SightingsOf(finding, trees));
  }
}

}  // namespace tfmemtrace
