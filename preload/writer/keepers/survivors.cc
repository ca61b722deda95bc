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

Id CodeOf(const Extent& block) {
  const Origin& origin = block.site->origin;
  return Mix(Mix(origin.python, origin.launch), origin.maker);
}

}  // namespace

Survivors::Survivors(const Ledger& ledger, uint64_t born_from, uint64_t born_to, size_t most)
    : born_from_(born_from), born_to_(born_to) {
  // Bytes by time of birth: in each third of the stretch, and after it.
  enum Part { kEarly, kMiddle, kLate, kAfter, kParts };
  std::unordered_map<Id, std::array<uint64_t, kParts>> by_code;
  ledger.ForEachBornIn(born_from, UINT64_MAX, g_channel.addresses, [&](const Extent& block) {
    const uint64_t third = (block.born - born_from) * kAfter / (born_to - born_from);
    by_code[CodeOf(block)][std::min<uint64_t>(third, kAfter)] += block.bytes;
  });
  uint64_t recurring = 0;
  for (const auto& [code, born] : by_code) {
    if (born[kEarly] != 0 && born[kLate] != 0)
      recurring += born[kEarly] + born[kMiddle] + born[kLate];
  }
  steady_ = recurring >= PileUp::kLeastBytes;

  // What start-up left is mostly held by native code. A walk that wanted it could never stop early.
  const auto for_each_wanted = [&](auto visit) {
    ledger.ForEachBornIn(born_from, born_to, g_channel.addresses, [&](const Extent& block) {
      const auto& born = by_code[CodeOf(block)];
      if (born[kLate] + born[kAfter] != 0) visit(block);
    });
  };
  struct Tally {
    uint64_t all = 0;
    uint64_t seen = 0;
  };
  std::unordered_map<const Site*, Tally> sites;
  uint64_t candidates = 0;
  for_each_wanted([&](const Extent& block) {
    if (++sites[block.site].all <= kMostOfSite) ++candidates;
  });

  // The ledger's order is that of a hash, so every nth block is a fair sample.
  const uint64_t stride = StrideFor(candidates, most);
  std::vector<Extent> chosen;
  candidates = 0;
  for_each_wanted([&](Extent block) {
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
    targets_.push_back({block.start, block.size, site});
    bytes_.push_back(block.bytes);
  }
}

std::vector<KeptBlock> Survivors::Confirm(const Ledger& ledger) const {
  std::vector<KeptBlock> blocks;
  ledger.ForEachBornIn(born_from_, born_to_, g_channel.addresses, [&](const Extent& block) {
    const auto target = std::ranges::lower_bound(targets_, block.start, {}, &Target::start);
    if (target == targets_.end() || target->start != block.start || block.site->id == 0) return;
    blocks.push_back(
        {block.site->id, bytes_[target - targets_.begin()], target->holder, target->hops});
  });
  return blocks;
}

}  // namespace tfmemtrace
