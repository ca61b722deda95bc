// Folds chunks into a Trace. Its memory follows the number of distinct sites. The length of the run
// adds only four bytes for each site id.
#pragma once

#include <array>
#include <random>

#include "proto/reader.h"
#include "tools/trace/census.h"
#include "tools/trace/id_map.h"
#include "tools/trace/pauses.h"
#include "tools/trace/trace.h"

namespace tfmemtrace {

ProcessInfo ToProcessInfo(const proto::Process& process);

class TraceBuilder {
 public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a trace must always give the same report.
  explicit TraceBuilder(TimeRange range) : range_(range) {}

  // `chunk` is the last that `reader` gave. Throws FormatError past the limits of proto/limits.h.
  void Add(const proto::Chunk& chunk, const proto::Reader& reader);

  // As of the last tick.
  const System& system() const { return now_.system; }

  // Copy the builder first to go on adding.
  Trace Finish() &&;

 private:
  struct MemoryState {
    double live = 0;
    Peak peak;
    uint32_t peak_number = 0;
  };

  // What each tick needs of a site, kept small for the cache. Its track gets a level once a point.
  struct SiteState {
    Level Resident() const;

    Level level;
    double untouched = 0;
    Envelope passed;           // Since the last point.
    uint32_t peak_number = 0;  // Of the peak that Site::at_peak belongs to.
    uint8_t memory = 0;
    bool changed = false;        // Since the last point.
    bool was_untouched = false;  // In part, at some time since then.
  };

  // A long run defines the same sites under ever new ids, so an idle id has to cost little.
  using IdPage = std::array<uint32_t, 512>;  // Each is the site's index plus one, or 0.

  static constexpr size_t kMostPoints = 512;

  void AddSite(const proto::Site& site);
  uint32_t& SlotOf(uint32_t id);
  uint32_t SiteOf(uint32_t id);
  void AddCount(const proto::Count& count);
  void AddNote(const proto::Note& note);
  void AddTick(const proto::Tick& tick);
  void FollowPauses(const proto::Tick& tick, double time);
  void AddFailure(const proto::Failure& failure);
  void ApplyLevels(const proto::Levels& levels);
  void ApplyUntouched(const proto::Untouched& untouched);
  void ApplySystem(const proto::System& system);
  void TryPeak(const proto::Peak& peak);
  Level LevelOfId(uint32_t id) const;
  std::pair<SiteState&, double> SetLevel(uint32_t id, const Level& level);
  static void NotePeak(MemoryState& memory, double time);
  template <typename AnyTrack, typename... Values>
  void Record(AnyTrack& track, const Values&... values);
  void CheckSize() const;
  void RecordLevels();
  void AddPoint();
  bool IsDue(const Point& point);
  bool IsFarHigher() const;
  void Thin();
  uint32_t NextPoint() const { return trace_.points.size(); }

  TimeRange range_;
  Trace trace_;
  Pauses pauses_;
  CensusReader census_;
  GraphReader graphs_;
  Point now_;
  double live_ = 0;              // In all memories.
  double highest_point_ = 0;     // Of `live_`.
  bool now_is_pending_ = false;  // `now_` is in the range, and not yet a point.
  proto::Tick pulse_;            // The last.
  uint64_t gaps_ = 0;
  uint64_t file_bytes_ = 0;
  uint64_t site_bytes_ = 0;
  uint64_t changes_ = 0;  // In all tracks.
  uint64_t sites_at_failures_ = 0;
  IdMap<IdPage> id_pages_;
  FlatIdMap<Level> live_ids_;  // Several ids may share a site.
  FlatIdMap<double> untouched_ids_;
  FlatIdMap<uint32_t> site_by_content_;  // As in IdPage.
  std::vector<SiteState> states_;        // By site.
  std::vector<uint32_t> changed_sites_;
  std::vector<MemoryState> memories_;
  size_t most_points_ = kMostPoints;
  double spacing_ = 0;
  double due_ = 0;
  std::minstd_rand jitter_;
};

}  // namespace tfmemtrace
