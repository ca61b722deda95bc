// Folds chunks into a Trace. Its memory follows the number of sites, not the length of the run.
#pragma once

#include <random>
#include <unordered_map>

#include "proto/trace.pb.h"
#include "tools/analysis/trace/trace.h"

namespace tfmemtrace {

ProcessInfo ToProcessInfo(const proto::Process& process);

class TraceBuilder {
 public:
  explicit TraceBuilder(TimeRange range) : range_(range) {}

  // `gaps` is the number of damaged stretches so far.
  void Add(const proto::Chunk& chunk, uint64_t gaps);

  // Copy the builder first to go on adding.
  Trace Finish() &&;

 private:
  struct MemoryState {
    double live = 0;
    uint32_t peak_number = 0;
  };

  // Several ids may share a site.
  struct SiteId {
    uint32_t site = 0;
    Level level;
  };

  void AddSite(const proto::Site& site);
  void Append(Site site);
  SiteId& FindId(uint32_t id);
  void AddNote(const proto::Note& note);
  void AddTick(const proto::Tick& tick);
  void AddFailure(const proto::Failure& failure);
  void ApplyLevels(const proto::Levels& levels);
  void TryPeak(const proto::Peak& peak);
  void SetLevel(SiteId& id, const Level& level);
  void NotePeak(uint32_t memory, double time);
  bool IsDue(double time);
  void Thin();
  uint32_t NextPoint() const { return trace_.points.size(); }

  TimeRange range_;
  Trace trace_;
  Point now_;
  bool now_is_pending_ = false;  // `now_` is in the range, and not yet a point.
  uint64_t gaps_ = 0;
  std::unordered_map<uint32_t, SiteId> ids_;
  std::unordered_map<size_t, uint32_t> site_by_content_;
  std::vector<uint32_t> peak_number_of_site_;
  std::map<uint32_t, MemoryState> memories_;
  double spacing_ = 0;
  double due_ = 0;
  std::minstd_rand jitter_;
};

}  // namespace tfmemtrace
