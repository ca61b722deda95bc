// One rewrite of a trace into a smaller file, a step at a time.
//
// It reads the old file four times: to find its length and its peak; to merge the ticks and learn
// what they refer to; backwards, to follow those references from sites to frames, their callers and
// their texts; and to write. Then it copies what has been appended meanwhile, and renames the new
// file over the old. Until then the old one is untouched, so there is always a whole trace.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "preload/writer/compaction/references.h"
#include "preload/writer/compaction/tick_merger.h"
#include "preload/writer/compaction/wire.h"
#include "preload/writer/id_index.h"
#include "preload/writer/trace_file.h"

namespace tfmemtrace {

class Compaction {
 public:
  struct Plan {
    uint64_t ticks;  // Old history gets at most about this many.
    uint64_t most_bytes;
    // Frames and texts from this offset on are kept, as the job may use them at any time.
    uint64_t known_to_job;
    bool (*job_may_hold)(Id frame);  // Likewise for earlier frames.
  };

  enum class State { kWorking, kDone, kTooLarge, kFailed };

  // `needed` has whatever else may be referred to by chunks that are yet to come.
  Compaction(TraceFile& trace, Plan plan, References needed);
  ~Compaction();  // Removes an unfinished file.

  // Takes about a millisecond, or one chunk.
  State Step();

 private:
  enum class Pass { kSurvey, kMerge, kFollow, kWrite, kCopy };

  // Whole chunks, which the backward pass reads as one.
  struct Stretch {
    uint64_t start;
    uint64_t end;
    uint64_t plain_bytes;
    bool has_definitions;
  };

  struct WalkRecord {
    uint64_t time;
    uint64_t bytes;
  };

  void ReadChunk();
  void Survey(const wire::Field& record);
  void ChooseWalks();
  bool KeepsWalk(std::string_view walk) const;
  void Merge(const wire::Field& record);
  void MergeTick(std::string_view tick);
  uint64_t SpanAt(uint64_t time) const;
  void FinishTick();
  void FollowStretch();
  bool KeepsNextDefinition();
  void Write(const wire::Field& record);
  void Flush();
  void FinishPass();
  void Copy();

  TraceFile& trace_;
  const Plan plan_;
  const uint64_t end_;
  References needed_;
  State state_ = State::kWorking;
  Pass pass_ = Pass::kSurvey;
  uint64_t chunk_start_ = 0;
  uint64_t offset_;
  std::string chunk_;

  std::vector<Stretch> stretches_;
  uint64_t duration_ = 0;
  uint64_t peak_rss_ = 0;
  uint64_t peak_rss_time_ = 0;
  std::vector<WalkRecord> walks_;  // After the survey, only those that are kept.

  // The backward pass's answer for each definition, last first. To ask `needed_` again would keep
  // some whose references were not followed, as a Bloom filter errs more when it has filled.
  std::vector<bool> keeps_;

  std::optional<TickMerger> merger_;
  uint64_t span_end_ = 0;

  TraceFile output_;
  std::string pending_;
  bool pending_has_ticks_ = false;
  IdIndex written_;
};

}  // namespace tfmemtrace
