#include "preload/writer/footprint/untouched.h"

#include <algorithm>
#include <utility>

#include "preload/channel/channel.h"
#include "preload/writer/ranges.h"

namespace tfmemtrace {

void UntouchedPages::Allocate(const AllocationEvent& event) {
  if (event.size < kLargeBlockBytes || event.origin.memory != kHostMemory) return;
  // If the block has been freed since, its FreeEvent is on the way.
  if (const uintptr_t address = g_channel.addresses.KeyAt(event.slot); address != 0) {
    blocks_.Insert(event.slot, {ledger_.ExtentAt(event.slot), {address, event.size}});
  }
}

void UntouchedPages::Free(uint32_t slot) {
  const auto place = blocks_.items().find(slot);
  if (place == blocks_.items().end()) return;
  Block block = blocks_.Take(place);
  Count(block, 0);
}

void UntouchedPages::Move(uint32_t slot) {
  const auto place = blocks_.items().find(slot);
  if (place == blocks_.items().end()) return;
  const Extent extent = ledger_.ExtentAt(slot);
  if (extent.site == place->second.extent.site) return;
  Block block = blocks_.Take(place);
  // The new site may have no id before the next tick. A first look is sure to come then.
  if (block.untouched != 0) block.backoff = {};
  Count(block, 0);
  block.extent = extent;
  blocks_.Insert(slot, std::move(block));
}

// The ledger splits and moves mappings, so it is asked for all that lies where the old ones did.
void UntouchedPages::Remap(uintptr_t start, uintptr_t end) {
  const auto& known = mappings_.items();
  auto place = FirstRangeFrom(known, start, [](const Block& each) { return each.range.end(); });
  while (place != known.end() && place->first < end) {
    Block old = mappings_.Take(place++);
    Count(old, 0);
    start = std::min(start, old.range.start());
    end = std::max(end, old.range.end());
  }
  const auto follow = [&](const Extent& mapping) {
    mappings_.Insert(mapping.start, {mapping, {mapping.start, mapping.size}});
  };
  ledger_.ForEachMapping(follow, start, end);
}

void UntouchedPages::Count(Block& block, uint64_t untouched) {
  if (untouched == block.untouched) return;
  const uint32_t site = block.extent.site->id;
  uint64_t& sum = sums_[site];
  written_.try_emplace(site, sum);
  sum += untouched - std::exchange(block.untouched, untouched);
}

BytesBySite UntouchedPages::TakeChanges(uint64_t now, uint64_t resident, bool has_forked) {
  if (high_.IsPassedBy(resident)) {
    high_.Include(resident);
    const auto has_room = [](const Block& block) { return block.untouched >= kLargeBlockBytes; };
    blocks_.BringForward(now, has_room);
    mappings_.BringForward(now, has_room);
  }
  PageMap map;
  const auto look = [&](Block& block) {
    const auto size = static_cast<double>(block.extent.size);
    const double share = 1 - block.range.MeasurePrivate(map, has_forked) / size;
    const uint64_t before = block.untouched;
    Count(block, static_cast<uint64_t>(share * block.extent.bytes));
    return block.untouched != before;
  };
  blocks_.Run(now, look);
  mappings_.Run(now, look);

  BytesBySite changes;
  for (const auto& [site, before] : std::exchange(written_, {})) {
    const uint64_t sum = sums_[site];
    if (sum != before) changes[site] = sum;
    if (sum == 0) sums_.erase(site);
  }
  return changes;
}

std::vector<Extent> UntouchedPages::Parts() const {
  std::vector<Extent> parts;
  for (const PacedMap<Block>* all : {&blocks_, &mappings_}) {
    for (const auto& [key, block] : all->items()) {
      if (block.untouched != 0) parts.emplace_back(block.extent).bytes = block.untouched;
    }
  }
  return parts;
}

}  // namespace tfmemtrace
