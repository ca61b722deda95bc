// Merges the levels and peaks of consecutive ticks. Its memory follows the sites that are live.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "proto/framing.h"

namespace tfmemtrace {

class LevelMerger {
 public:
  // The writer leaves out a site that is empty at both ends of a tick. A merged tick keeps this
  // many of those, the ones that went highest. To keep them all would keep every definition too.
  explicit LevelMerger(size_t most_transient) : most_transient_(most_transient) {}

  // These take messages of trace.proto. A tick's peaks come before its levels.
  void AddSite(std::string_view site);
  void AddPeak(std::string_view peak);
  void AddLevels(std::string_view levels, uint64_t time);

  // Appends the Tick's fields for all that was added since the last call.
  void Finish(std::string& tick);

  size_t changed_sites() const { return changed_.size(); }

 private:
  struct Level {
    bool operator==(const Level&) const = default;

    uint64_t bytes = 0;
    uint64_t blocks = 0;
    uint64_t variance = 0;
    std::map<uint32_t, uint64_t> other_columns = {};
  };

  // A row of a Levels.
  struct Row {
    uint32_t site = 0;
    Level level = {};
    uint64_t allocated_kib = 0;
    uint64_t below_kib = 0;
    uint64_t above_kib = 0;
  };

  struct SiteState {
    uint32_t memory = 0;
    bool changed = false;
    Level now;
    // The rest is for the merged tick, and holds if `changed`.
    Level first;
    uint64_t allocated_kib = 0;
    uint64_t lowest = 0;
    uint64_t highest = 0;
    Level at_peak;  // Only if peak_number is its memory's; otherwise `now` has not moved since.
    uint64_t peak_number = 0;
  };

  struct MemoryState {
    uint64_t live = 0;
    uint64_t peak = 0;
    uint64_t peak_number = 1;
    uint64_t peak_time = 0;
    bool has_new_peak = false;
  };

  static std::vector<Row> Decode(std::string_view levels);
  static std::string Encode(std::vector<Row> rows);

  SiteState& Set(uint32_t site, const Level& level);
  void NotePeak(MemoryState& memory, uint64_t time);
  std::vector<Row> MergedRows() const;
  void FinishPeak(uint32_t id, std::string& tick);

  size_t most_transient_;
  std::map<uint32_t, uint32_t> memory_from_site_;  // Holds up to the next entry.
  std::unordered_map<uint32_t, SiteState> sites_;
  std::vector<uint32_t> changed_;
  std::array<MemoryState, framing::kMaxMemories> memories_;
};

}  // namespace tfmemtrace
