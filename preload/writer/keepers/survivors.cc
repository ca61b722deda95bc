#include "preload/writer/keepers/survivors.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "preload/channel/channel.h"
#include "preload/writer/keepers/pile_up.h"

namespace tfmemtrace {
namespace {

using python::keepers::Target;

constexpr uint64_t kMostOfSite = 64;

uint64_t StrideFor(uint64_t count, uint64_t most) {
  return std::max<uint64_t>(1, (count + most - 1) / most);
}

// Of the live blocks of one piece of code.
struct Births {
  bool HaveStopped() const { return thirds.back() == 0 && !any_since; }

  std::array<uint64_t, 3> thirds{};  // Bytes, by time of birth within the stretch.
  bool any_since = false;
};

Id CodeOf(const Site& site) {
  return Mix(Mix(site.origin.python, site.origin.launch), site.origin.maker);
}

}  // namespace

Survivors::Survivors(const Ledger& ledger, uint64_t born_from, uint64_t born_to, size_t most)
    : born_from_(born_from), born_to_(born_to) {
  struct Tally {
    uint64_t all = 0;
    uint64_t seen = 0;
  };
  std::unordered_map<const Site*, Tally> sites;
  std::unordered_map<Id, Births> by_code;
  uint64_t candidates = 0;
  ledger.ForEachBornIn(born_from, UINT64_MAX, g_channel.addresses, [&](const Extent& block) {
    Births& births = by_code[CodeOf(*block.site)];
    if (block.born >= born_to) {
      births.any_since = true;
      return;
    }
    births.thirds[(block.born - born_from) * 3 / (born_to - born_from)] += block.bytes;
    if (++sites[block.site].all <= kMostOfSite) ++candidates;
  });
  uint64_t recurring = 0;
  for (const auto& [code, births] : by_code) {
    const auto [early, middle, late] = births.thirds;
    if (early != 0 && late != 0) recurring += early + middle + late;
  }
  steady_ = recurring >= PileUp::kLeastBytes;

  // The ledger's order is that of a hash, so every nth block is a fair sample.
  const uint64_t stride = StrideFor(candidates, most);
  std::vector<Extent> chosen;
  candidates = 0;
  ledger.ForEachBornIn(born_from, born_to, g_channel.addresses, [&](Extent block) {
    Tally& site = sites[block.site];
    const uint64_t site_stride = StrideFor(site.all, kMostOfSite);
    if (site.seen++ % site_stride != 0 || candidates++ % stride != 0 || chosen.size() == most)
      return;
    block.bytes *= site_stride * stride;
    chosen.push_back(block);
  });
  std::ranges::sort(chosen, {}, &Extent::start);
  std::unordered_map<const Site*, uint32_t> numbers;
  for (const Extent& block : chosen) {
    const uint32_t site = numbers.try_emplace(block.site, numbers.size()).first->second;
    targets_.push_back({block.start, block.size, site, by_code[CodeOf(*block.site)].HaveStopped()});
    bytes_.push_back(block.bytes);
  }
}

std::vector<KeptBlock> Survivors::Confirm(const Ledger& ledger) const {
  std::vector<KeptBlock> blocks;
  ledger.ForEachBornIn(born_from_, born_to_, g_channel.addresses, [&](const Extent& block) {
    const auto target = std::ranges::lower_bound(targets_, block.start, {}, &Target::start);
    if (target == targets_.end() || target->start != block.start || block.site->id == 0) return;
    blocks.push_back({block.site->id, bytes_[target - targets_.begin()], target->holder,
                      target->hops, target->of_users});
  });
  return blocks;
}

}  // namespace tfmemtrace
