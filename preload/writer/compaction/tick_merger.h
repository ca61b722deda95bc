// Merges consecutive ticks into one that says the same of their whole span: the last of each level,
// the sum of each change, the widest envelope and the highest peak.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "preload/writer/compaction/level_merger.h"

namespace tfmemtrace {

class TickMerger {
 public:
  explicit TickMerger(size_t most_transient_sites) : levels_(most_transient_sites) {}

  // Both take messages of trace.proto, in the trace's order.
  void AddSite(std::string_view site) { levels_.AddSite(site); }
  void Add(std::string_view tick);

  // It holds a failure or a kill, which must keep its moment, or as much as a tick may.
  bool must_finish() const;
  bool empty() const { return !time_; }

  // Returns the merged Tick, and starts the next.
  std::string Finish();

 private:
  // By class of age, from class 0.
  struct AgeRow {
    std::vector<uint64_t> live;
    std::vector<uint64_t> freed;
  };

  void AddCount(std::string_view count);
  void AddAges(std::string_view ages);
  void FinishAges(std::string& tick);

  LevelMerger levels_;
  std::optional<uint64_t> time_;
  std::map<uint32_t, uint64_t> sums_;  // By field.
  // Whole fields, by their number and what they are about.
  std::map<std::pair<uint32_t, uint64_t>, std::string> latest_;
  std::map<std::string, int64_t> counts_;  // By all of a Count but its change.
  std::optional<uint64_t> youngest_class_;
  std::map<uint32_t, AgeRow> ages_;
  std::string unknown_;
  uint64_t kills_ = 0;
  bool has_failure_ = false;
};

}  // namespace tfmemtrace
