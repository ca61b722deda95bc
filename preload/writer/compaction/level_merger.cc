#include "preload/writer/compaction/level_merger.h"

#include <algorithm>
#include <set>
#include <utility>

#include "preload/writer/compaction/wire.h"
#include "proto/trace_schema.h"

namespace tfmemtrace {

using schema::LevelsField;

std::vector<LevelMerger::Row> LevelMerger::Decode(std::string_view levels) {
  std::vector<Row> rows;
  uint32_t site = 0;
  for (const uint64_t step : wire::Unpack(wire::Find(levels, LevelsField::kSiteSteps).bytes)) {
    rows.push_back({site += step});
  }
  for (const wire::Field& field : wire::Fields(levels)) {
    std::string_view column = field.bytes;
    for (Row& row : rows) {
      uint64_t value = 0;
      if (!wire::TakeVarint(column, value)) break;
      switch (field.As<LevelsField>()) {
        using enum LevelsField;
        case kSiteSteps:
          break;
        case kBytes:
          row.level.bytes = value;
          break;
        case kBlocks:
          row.level.blocks = value;
          break;
        case kVariance:
          row.level.variance = value;
          break;
        case kAllocatedKib:
          row.allocated_kib = value;
          break;
        case kBelowKib:
          row.below_kib = value;
          break;
        case kAboveKib:
          row.above_kib = value;
          break;
        default:
          if (value != 0) row.level.other_columns[field.number] = value;
      }
    }
  }
  return rows;
}

std::string LevelMerger::Encode(std::vector<Row> rows) {
  using enum LevelsField;
  std::ranges::sort(rows, {}, &Row::site);
  std::string out;
  uint32_t last = 0;
  wire::PutPacked(out, kSiteSteps, rows,
                  [&](const Row& row) { return row.site - std::exchange(last, row.site); });
  wire::PutPacked(out, kBytes, rows, [](const Row& row) { return row.level.bytes; });
  wire::PutPacked(out, kBlocks, rows, [](const Row& row) { return row.level.blocks; });
  wire::PutPacked(out, kVariance, rows, [](const Row& row) { return row.level.variance; });
  wire::PutPacked(out, kAllocatedKib, rows, [](const Row& row) { return row.allocated_kib; });
  if (std::ranges::any_of(rows, &Row::below_kib)) {
    wire::PutPacked(out, kBelowKib, rows, [](const Row& row) { return row.below_kib; });
  }
  if (std::ranges::any_of(rows, &Row::above_kib)) {
    wire::PutPacked(out, kAboveKib, rows, [](const Row& row) { return row.above_kib; });
  }
  std::set<uint32_t> others;
  for (const Row& row : rows) {
    for (const auto& [column, value] : row.level.other_columns) others.insert(column);
  }
  for (const uint32_t column : others) {
    wire::PutPacked(out, column, rows, [&](const Row& row) {
      const auto found = row.level.other_columns.find(column);
      return found != row.level.other_columns.end() ? found->second : 0;
    });
  }
  return out;
}

void LevelMerger::AddSite(std::string_view site) {
  const uint32_t memory = wire::Find(site, schema::SiteField::kMemory).value % memories_.size();
  if (memory != (memory_from_site_.empty() ? 0 : memory_from_site_.rbegin()->second)) {
    memory_from_site_[wire::Find(site, schema::SiteField::kId).value] = memory;
  }
}

LevelMerger::SiteState& LevelMerger::Set(uint32_t site, const Level& level) {
  const auto [entry, is_new] = sites_.try_emplace(site);
  SiteState& state = entry->second;
  if (is_new) {
    const auto next = memory_from_site_.upper_bound(site);
    if (next != memory_from_site_.begin()) state.memory = std::prev(next)->second;
  }
  if (!std::exchange(state.changed, true)) {
    changed_.push_back(site);
    state.first = state.now;
    state.allocated_kib = 0;
    state.lowest = state.highest = state.now.bytes;
  }
  MemoryState& memory = memories_[state.memory];
  // As in the ledger, each site saves its level at the peak when it first moves.
  if (std::exchange(state.peak_number, memory.peak_number) != memory.peak_number) {
    state.at_peak = state.now;
  }
  memory.live += level.bytes - state.now.bytes;
  state.now = level;
  return state;
}

void LevelMerger::NotePeak(MemoryState& memory, uint64_t time) {
  if (memory.live <= memory.peak) return;
  memory = {memory.live, memory.live, memory.peak_number + 1, time, true};
}

// Goes to the moment of the peak, and returns.
void LevelMerger::AddPeak(std::string_view peak) {
  using enum schema::PeakField;
  std::vector<Row> rows = Decode(wire::Find(peak, kLevels).bytes);
  for (Row& row : rows) {
    const auto known = sites_.find(row.site);
    Set(row.site, std::exchange(row.level, known != sites_.end() ? known->second.now : Level()));
  }
  NotePeak(memories_[wire::Find(peak, kMemory).value % memories_.size()],
           wire::Find(peak, kTime).value);
  for (const Row& row : rows) Set(row.site, row.level);
}

void LevelMerger::AddLevels(std::string_view levels, uint64_t time) {
  std::set<uint32_t> memories;
  for (const Row& row : Decode(levels)) {
    const auto known = sites_.find(row.site);
    const uint64_t before = known != sites_.end() ? known->second.now.bytes : 0;
    SiteState& state = Set(row.site, row.level);
    const auto [lower, higher] = std::minmax(before, row.level.bytes);
    state.lowest = std::min(state.lowest, lower - std::min(lower, row.below_kib << 10));
    state.highest = std::max(state.highest, higher + (row.above_kib << 10));
    state.allocated_kib += row.allocated_kib;
    memories.insert(state.memory);
  }
  for (const uint32_t memory : memories) NotePeak(memories_[memory], time);
}

std::vector<LevelMerger::Row> LevelMerger::MergedRows() const {
  std::vector<Row> rows;
  std::vector<Row> transient;
  for (const uint32_t site : changed_) {
    const SiteState& state = sites_.at(site);
    const auto [lower, higher] = std::minmax(state.first.bytes, state.now.bytes);
    const Row row{site, state.now, state.allocated_kib, (lower - state.lowest) >> 10,
                  (state.highest - higher) >> 10};
    if (state.now == state.first && (row.allocated_kib | row.below_kib | row.above_kib) == 0) {
      continue;
    }
    (state.now == Level() && state.first == Level() ? transient : rows).push_back(row);
  }
  std::ranges::sort(transient, std::greater(),
                    [](const Row& row) { return std::pair(row.above_kib, ~row.site); });
  transient.resize(std::min(transient.size(), most_transient_));
  rows.insert(rows.end(), transient.begin(), transient.end());
  return rows;
}

void LevelMerger::FinishPeak(uint32_t id, std::string& tick) {
  MemoryState& memory = memories_[id];
  if (!std::exchange(memory.has_new_peak, false) || memory.peak == memory.live) return;
  std::vector<Row> rows;
  for (const uint32_t site : changed_) {
    const SiteState& state = sites_.at(site);
    const Level& level = state.peak_number == memory.peak_number ? state.at_peak : state.now;
    if (state.memory == id && level != state.first) rows.push_back({site, level});
  }
  using enum schema::PeakField;
  std::string peak;
  wire::PutNumber(peak, kMemory, id);
  wire::PutNumber(peak, kTime, memory.peak_time);
  wire::PutBytes(peak, kLevels, Encode(std::move(rows)));
  wire::PutBytes(tick, schema::TickField::kPeaks, peak);
}

void LevelMerger::Finish(std::string& tick) {
  wire::PutBytes(tick, schema::TickField::kLevels, Encode(MergedRows()));
  for (uint32_t memory = 0; memory < memories_.size(); ++memory) FinishPeak(memory, tick);
  for (const uint32_t site : changed_) {
    SiteState& state = sites_.at(site);
    state.changed = false;
    if (state.now == Level()) sites_.erase(site);
  }
  changed_.clear();
}

}  // namespace tfmemtrace
