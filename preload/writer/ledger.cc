#include "preload/writer/ledger.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "preload/base/assert.h"
#include "preload/channel/sampler.h"
#include "preload/writer/ranges.h"

namespace tfmemtrace {
namespace {

// Idle sites that are in the trace are worth keeping, as each would have to be written again.
constexpr size_t kIdleWrittenSites = 8000;
constexpr size_t kSitesBetweenSweeps = 2000;

Level LevelOf(uint64_t size, uint64_t interval) {
  if (size >= interval) return {static_cast<int64_t>(size), Level::kOneBlock, 0};
  const Weight weight = WeightOf(size, interval);
  return {static_cast<int64_t>(weight.bytes), std::llround(weight.blocks * Level::kOneBlock),
          static_cast<int64_t>(weight.variance)};
}

// It holds nothing, and the trace knows that.
bool IsIdle(const Site& site) { return site.movement == 0 && site.live.blocks == 0; }

}  // namespace

Site& Ledger::Intern(const Origin& origin, std::span<const uintptr_t> stack) {
  Id key = Mix(code_generation_, origin.memory);
  for (const Id id :
       {origin.python, origin.thread_origin, origin.launch, origin.op, origin.maker}) {
    key = Mix(key, id);
  }
  for (const uintptr_t address : stack) key = Mix(key, address);
  Site& site = FindSite(key);
  if (site.key == 0) site = {key, key, origin, {stack.begin(), stack.end()}};
  return site;
}

Site& Ledger::FindSite(Id key) {
  uint32_t& place = index_[key];
  if (place != IdIndex::kNew) return sites_[place];
  if (forgotten_.empty()) {
    place = sites_.size();
    return sites_.emplace_back();
  }
  place = forgotten_.back();
  forgotten_.pop_back();
  return sites_[place];
}

void Ledger::Allocate(const Record<AllocationEvent>& record) {
  const AllocationEvent& event = record.event;
  Site& site = Intern(event.origin, record.stack());
  // A slot's allocations and frees alternate: see address_set.h.
  TFMEMTRACE_ASSERT(blocks_.Find(event.slot) == nullptr);
  blocks_.Set(event.slot, {&site, event.size, false, event.interval, Now()});
  const Level level = LevelOf(event.size, event.interval);
  allocated_ += level.bytes;
  Add(site, level, record.header.time);
}

void Ledger::Free(uint32_t slot) {
  const Block* const block = blocks_.Find(slot);
  TFMEMTRACE_ASSERT(block != nullptr);
  if (block == nullptr) return;
  Remove(*block->site, LevelOf(block->size, block->interval), block->born);
  blocks_.Erase(slot);
}

void Ledger::HandOff(const HandOffEvent& event, uint64_t time) {
  Block* const block = blocks_.Find(event.slot);
  if (block == nullptr || block->holder_is_permanent) return;
  block->holder_is_permanent = event.permanent;
  Move(*block, event.holder, event.receiver, block->site->use, time);
}

void Ledger::Use(const UseEvent& event, uint64_t time) {
  Block* const block = blocks_.Find(event.slot);
  if (block == nullptr || block->site->use.kind >= event.use.kind) return;
  // That a pipeline's element is fed to a graph is no news.
  if (event.use.kind == schema::SiteUse::kFed && block->site->origin.maker != 0) return;
  Move(*block, block->site->holder, block->site->receiver, event.use, time);
}

void Ledger::Move(Block& block, Id holder, Id receiver, const TensorUse& use, uint64_t time) {
  Site& from = *block.site;
  Id key = from.origin_key;
  for (const Id id : {holder, receiver, static_cast<Id>(use.kind), use.user, use.tensor_bytes}) {
    key = Mix(key, id);
  }
  Site& to = FindSite(key);
  if (to.key == 0) to = {key, from.origin_key, from.origin, from.stack, holder, receiver, use};
  if (&to == &from) return;
  const Level level = LevelOf(block.size, block.interval);
  Remove(from, level, block.born);
  Add(to, level, time);
  block.site = &to;
}

void Ledger::Map(const Record<MapEvent>& record) {
  const MapEvent& event = record.event;
  RemoveRange(event.start, event.start + event.size);
  if (event.mover != 0 && movers_.erase(event.mover) == 0) return;
  Site& site = Intern(event.origin, record.stack());
  TFMEMTRACE_ASSERT(mappings_.lower_bound(event.start) ==
                    mappings_.lower_bound(event.start + event.size));
  mappings_[event.start] = {event.start + event.size, &site, Now()};
  allocated_ += event.size;
  Add(site, LevelOf(event.size, kExactInterval), record.header.time);
}

void Ledger::Unmap(const UnmapEvent& event) {
  movers_.erase(event.mover);  // In case its last MapEvent was lost.
  if (RemoveRange(event.start, event.start + event.size) && event.mover != 0) {
    movers_.insert(event.mover);
  }
}

Ledger::MeasuredList::iterator Ledger::AddMeasured(Site& site) {
  const Level level{.blocks = Level::kOneBlock};
  Change(site, level, 1);
  return measured_.insert(measured_.end(), {&site, level, now_});
}

void Ledger::Resize(MeasuredList::iterator entry, uint64_t bytes, uint64_t variance) {
  const Level change{.bytes = static_cast<int64_t>(bytes) - entry->level.bytes,
                     .variance = static_cast<int64_t>(variance) - entry->level.variance};
  entry->level.bytes += change.bytes;
  entry->level.variance += change.variance;
  const uint64_t gained = std::max<int64_t>(change.bytes, 0);
  Change(*entry->site, change, 1).allocated += gained;
  // So a process that waits while its workers copy is not idle. Children's sizes only waver.
  if (entry->site->origin.memory != kChildrenMemory) allocated_ += gained;
}

void Ledger::RemoveMeasured(MeasuredList::iterator entry) {
  Remove(*entry->site, entry->level, entry->born / kMillisecondsPerBirth);
  measured_.erase(entry);
}

Extent Ledger::ExtentAt(uint32_t slot) const {
  const Block& block = blocks_.At(slot);
  return {block.site, 0, block.size,
          static_cast<uint64_t>(LevelOf(block.size, block.interval).bytes),
          block.born * kMillisecondsPerBirth};
}

void Ledger::ForEachSlot(const std::function<void(uint32_t)>& visit) const {
  blocks_.ForEach([&](uint32_t slot, const Block&) { visit(slot); });
}

void Ledger::ForEachMapping(const std::function<void(const Extent&)>& visit, uintptr_t from,
                            uintptr_t to) const {
  for (auto entry = mappings_.lower_bound(from); entry != mappings_.end() && entry->first < to;
       ++entry) {
    const auto& [start, mapping] = *entry;
    const uint64_t size = mapping.end - start;
    visit({mapping.site, start, size, size, mapping.born * kMillisecondsPerBirth});
  }
}

uint64_t Ledger::live_bytes() const {
  int64_t bytes = live_bytes_;
  for (MemoryId id = kSharedMemory; id < memories_.size(); ++id) bytes -= memories_[id].live;
  return bytes;
}

void Ledger::ForgetMappings() {
  RemoveRange(0, UINTPTR_MAX);
  movers_.clear();
}

bool Ledger::RemoveRange(uintptr_t start, uintptr_t end) {
  auto entry = FirstRangeFrom(mappings_, start, [](const Mapping& each) { return each.end; });
  bool removed = false;
  while (start < end && entry != mappings_.end() && entry->first < end) {
    const auto [first, mapping] = *entry;
    entry = mappings_.erase(entry);
    Level level = LevelOf(std::min(mapping.end, end) - std::max(first, start), kExactInterval);
    const auto keep = [&, site = mapping.site, born = mapping.born](uintptr_t from, uintptr_t to) {
      mappings_[from] = {to, site, born};
      level.blocks -= Level::kOneBlock;
    };
    if (first < start) keep(first, start);
    if (mapping.end > end) keep(end, mapping.end);
    Remove(*mapping.site, level, mapping.born);
    removed = true;
  }
  return removed;
}

Ledger::Movement& Ledger::MovementOf(Site& site) {
  if (site.movement == 0) {
    const uint64_t peak_number = memories_[site.origin.memory].peak_number;
    const Level& live = site.live;
    movements_.push_back({&site, live, live, peak_number, live.bytes, live.bytes});
    site.movement = movements_.size();
  }
  return movements_[site.movement - 1];
}

Ledger::Movement& Ledger::Change(Site& site, const Level& level, int sign) {
  TFMEMTRACE_ASSERT(site.key != 0);  // A site with blocks is never forgotten.
  TFMEMTRACE_ASSERT(site.origin.memory < memories_.size());
  MemoryLevel& memory = memories_[site.origin.memory];
  Movement& movement = MovementOf(site);
  // The snapshot at the peak is taken lazily: each site saves its level when it first moves.
  if (movement.peak_number != memory.peak_number) {
    movement.peak_number = memory.peak_number;
    movement.at_peak = site.live;
  }
  site.live.bytes += sign * level.bytes;
  site.live.blocks += sign * level.blocks;
  site.live.variance += sign * level.variance;
  movement.lowest = std::min(movement.lowest, site.live.bytes);
  movement.highest = std::max(movement.highest, site.live.bytes);
  memory.live += sign * level.bytes;
  live_bytes_ += sign * level.bytes;
  // Each block takes away exactly what it added.
  TFMEMTRACE_ASSERT(site.live.bytes >= 0 && site.live.blocks >= 0 && site.live.variance >= 0);
  TFMEMTRACE_ASSERT(site.live.blocks != 0 || site.live == Level{});
  TFMEMTRACE_ASSERT(site.live.bytes <= memory.live && memory.live <= live_bytes_);
  return movement;
}

void Ledger::Add(Site& site, const Level& level, uint64_t time) {
  Change(site, level, 1).allocated += level.bytes;
  MemoryLevel& memory = memories_[site.origin.memory];
  if (memory.live <= memory.peak) return;
  memory.peak = memory.live;
  memory.peak_time = time;
  ++memory.peak_number;
  has_new_peak_ = true;
}

void Ledger::Remove(Site& site, const Level& level, Birth born) {
  Change(site, level, -1);
  census_.AddFreed(site.id, AgeOf(born), level.bytes);
}

Peak Ledger::DescribePeak(MemoryId id) const {
  const MemoryLevel& memory = memories_[id];
  Peak peak{id, memory.peak_time, {}};
  for (const Movement& movement : movements_) {
    Site* const site = movement.site;
    const Level& level = movement.peak_number == memory.peak_number ? movement.at_peak : site->live;
    if (site->origin.memory == id && level != movement.before) {
      peak.levels.push_back({site, level, 0});
    }
  }
  return peak;
}

Changes Ledger::TakeChanges() {
  ForgetIdleSites();
  Changes changes{.allocated = std::exchange(allocated_, 0)};
  for (MemoryId id = 0; has_new_peak_ && id < memories_.size(); ++id) {
    MemoryLevel& memory = memories_[id];
    TFMEMTRACE_ASSERT(IsMeasured(id) || memory.live <= memory.peak);
    if (std::exchange(memory.reported_peak, memory.peak) == memory.peak) continue;
    if (memory.peak > memory.live) changes.peaks.push_back(DescribePeak(id));
  }
  has_new_peak_ = false;
  for (const Movement& movement : movements_) {
    Site* const site = movement.site;
    site->movement = 0;
    if (site->live == movement.before && (site->live.bytes == 0 || movement.allocated == 0))
      continue;
    const auto [lower, higher] = std::minmax(site->live.bytes, movement.before.bytes);
    TFMEMTRACE_ASSERT(movement.lowest <= lower && higher <= movement.highest);
    changes.levels.push_back({site, site->live, movement.allocated,
                              static_cast<uint64_t>(lower - movement.lowest),
                              static_cast<uint64_t>(movement.highest - higher)});
  }
  movements_.clear();
  return changes;
}

Ages Ledger::TakeAges(std::span<const Extent> untouched) {
  for (const Block& block : blocks_.values()) {
    if (block.site == nullptr) continue;
    census_.AddLive(block.site->id, AgeOf(block.born), LevelOf(block.size, block.interval).bytes);
  }
  for (const auto& [start, mapping] : mappings_) {
    census_.AddLive(mapping.site->id, AgeOf(mapping.born), mapping.end - start);
  }
  for (const Measured& entry : measured_) {
    census_.AddLive(entry.site->id, now_ - entry.born, entry.level.bytes);
  }
  for (const Extent& part : untouched) {
    census_.AddLive(part.site->id, AgeOf(part.born / kMillisecondsPerBirth), -part.bytes);
  }
  return census_.Finish(now_);
}

uint64_t Ledger::BytesOlderThan(uint64_t age) const {
  uint64_t bytes = 0;
  for (const Block& block : blocks_.values()) {
    if (block.site == nullptr || AgeOf(block.born) <= age) continue;
    // A sample stands for about one interval, which spares an exponential for each.
    bytes += std::max<uint64_t>(block.size, block.interval);
  }
  return bytes;
}

void Ledger::UndefineIdleSites() {
  for (Site& site : sites_) {
    if (IsIdle(site)) site.id = 0;
  }
  sweep_at_ = 0;
  ForgetIdleSites();
}

void Ledger::ForEachBornIn(uint64_t from, uint64_t to, const AddressSet& addresses,
                           const std::function<void(const Extent&)>& visit) const {
  constexpr uintptr_t kLayerBits = 3;  // See KeyOf in record/recorder.cc.
  const auto is_wanted = [&](const Extent& extent) {
    return from <= extent.born && extent.born < to;
  };
  ForEachSlot([&](uint32_t slot) {
    Extent block = ExtentAt(slot);
    if (!is_wanted(block)) return;
    block.start = addresses.KeyAt(slot) & ~kLayerBits;
    if (block.start != 0) visit(block);
  });
  ForEachMapping([&](const Extent& mapping) {
    if (is_wanted(mapping)) visit(mapping);
  });
  for (const Measured& entry : measured_) {
    const Extent segment{entry.site, entry.start, entry.size,
                         static_cast<uint64_t>(entry.level.bytes), entry.born};
    if (entry.site->origin.memory == kSharedMemory && entry.start != 0 && is_wanted(segment)) {
      visit(segment);
    }
  }
}

void Ledger::ForgetIdleSites() {
  if (index_.size() < sweep_at_) return;
  index_.Clear();
  forgotten_.clear();
  size_t written = 0;
  for (uint32_t place = 0; place < sites_.size(); ++place) {
    Site& site = sites_[place];
    if (IsIdle(site) && (site.id == 0 || ++written > kIdleWrittenSites)) {
      site = {};
      forgotten_.push_back(place);
    } else {
      index_[site.key] = place;
    }
  }
  // A sweep visits the forgotten places too, so they may as well fill first.
  sweep_at_ =
      std::max(sites_.size(), index_.size() + std::max(kSitesBetweenSweeps, index_.size() / 2));
}

}  // namespace tfmemtrace
