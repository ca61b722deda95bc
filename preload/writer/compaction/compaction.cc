#include "preload/writer/compaction/compaction.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "proto/framing.h"
#include "proto/trace_schema.h"

namespace tfmemtrace {
namespace {

using schema::ChunkField;

constexpr uint64_t kFirstChunk = sizeof(framing::FileHeader);
constexpr uint64_t kStretchBytes = 128 << 10;
constexpr size_t kOutputChunkBytes = 64 << 10;
// Over this last part of the run, ticks get finer towards the present.
constexpr uint64_t kRecentShareOfRun = 16;
// Walks for keepers say much the same, so few are kept, and they get only this part of the room.
constexpr uint64_t kMostWalks = 8;
constexpr uint64_t kWalksShareOfRoom = 4;
// Each brings its definitions, which can outweigh the ticks. So they get fewer as those do.
constexpr uint64_t kMostTransientSites = 64;
constexpr uint64_t kTicksPerTransientSite = 8;
// Beyond this many, a definition that was repeated may stay so.
constexpr size_t kMostRememberedIds = 90'000;

// Each of these has its id in field 1.
bool IsHashed(ChunkField kind) {
  using enum ChunkField;
  return kind == kTexts || kind == kFrames || kind == kOps || kind == kStages;
}

bool MayBeDropped(ChunkField kind) {
  using enum ChunkField;
  return kind == kTexts || kind == kFrames || kind == kSites;
}

Id IdOf(const wire::Field& record) { return wire::Find(record.bytes, 1).value; }

uint64_t TimeOfWalk(std::string_view walk) {
  return wire::Find(walk, schema::WalkField::kTime).value;
}

}  // namespace

Compaction::Compaction(TraceFile& trace, Plan plan, References needed)
    : trace_(trace),
      plan_(plan),
      end_(trace.size()),
      needed_(std::move(needed)),
      offset_(kFirstChunk) {}

Compaction::~Compaction() { output_.Remove(); }

Compaction::State Compaction::Step() {
  if (pass_ == Pass::kCopy) {
    Copy();
  } else if (pass_ == Pass::kFollow && !stretches_.empty()) {
    FollowStretch();
  } else if (pass_ != Pass::kFollow && offset_ < end_) {
    ReadChunk();
  } else {
    FinishPass();
  }
  return state_;
}

void Compaction::ReadChunk() {
  chunk_start_ = offset_;
  if (!trace_.ReadChunk(offset_, chunk_)) {
    state_ = State::kFailed;
    return;
  }
  if (pass_ == Pass::kSurvey) {
    if (stretches_.empty() || stretches_.back().plain_bytes >= kStretchBytes) {
      stretches_.push_back({chunk_start_});
    }
    stretches_.back().end = offset_;
    stretches_.back().plain_bytes += chunk_.size();
  }
  for (const wire::Field& record : wire::Fields(chunk_)) {
    pass_ == Pass::kSurvey ? Survey(record) : Merge(record);
  }
}

void Compaction::Survey(const wire::Field& record) {
  stretches_.back().has_definitions |= MayBeDropped(record.As<ChunkField>());
  if (record.As<ChunkField>() == ChunkField::kWalks) {
    walks_.push_back({TimeOfWalk(record.bytes), record.whole.size()});
  }
  if (record.As<ChunkField>() != ChunkField::kTicks) return;
  duration_ = wire::Find(record.bytes, schema::TickField::kTime).value;
  const std::string_view system = wire::Find(record.bytes, schema::TickField::kSystem).bytes;
  if (const uint64_t rss = wire::Find(system, schema::SystemField::kRss).value; rss > peak_rss_) {
    peak_rss_ = rss;
    peak_rss_time_ = duration_;
  }
}

// The last, and then others that are spread over the run, for as long as there is room.
void Compaction::ChooseWalks() {
  std::vector<WalkRecord> kept;
  uint64_t bytes = 0;
  std::for_each(walks_.rbegin(), walks_.rend(), [&](const WalkRecord& walk) {
    if (kept.empty() || (walk.time + duration_ / kMostWalks < kept.back().time &&
                         bytes + walk.bytes <= plan_.most_bytes / kWalksShareOfRoom)) {
      kept.push_back(walk);
      bytes += walk.bytes;
    }
  });
  walks_ = std::move(kept);
}

bool Compaction::KeepsWalk(std::string_view walk) const {
  return std::ranges::count(walks_, TimeOfWalk(walk), &WalkRecord::time) != 0;
}

// Both passes that merge come here, and so agree on the ticks.
void Compaction::Merge(const wire::Field& record) {
  const auto kind = record.As<ChunkField>();
  if (kind == ChunkField::kTicks) return MergeTick(record.bytes);
  if (kind == ChunkField::kEnd) return;  // Of an exec that failed.
  if (kind == ChunkField::kPulse) return;
  if (kind == ChunkField::kWalks && !KeepsWalk(record.bytes)) return;
  if (kind == ChunkField::kSites) merger_->AddSite(record.bytes);
  if (pass_ == Pass::kWrite) return Write(record);
  const bool job_knows = (IsHashed(kind) && chunk_start_ >= plan_.known_to_job) ||
                         (kind == ChunkField::kFrames && plan_.job_may_hold(IdOf(record)));
  if (job_knows || !MayBeDropped(kind)) {
    needed_.AddRecord(record);
  }
}

// Spans are powers of two, and end at their own multiples. So a later compaction joins whole spans.
uint64_t Compaction::SpanAt(uint64_t time) const {
  const uint64_t age = duration_ - std::min(time, duration_);
  return std::bit_ceil(std::min(duration_, age * kRecentShareOfRun) / plan_.ticks);
}

void Compaction::MergeTick(std::string_view tick) {
  const uint64_t time = wire::Find(tick, schema::TickField::kTime).value;
  if (time >= span_end_) FinishTick();
  // The first tick stays by itself, as it says when the trace begins.
  const uint64_t span = span_end_ == 0 ? 1 : SpanAt(time);
  if (merger_->empty()) span_end_ = (time / span + 1) * span;
  merger_->Add(tick);
  if (merger_->must_finish() || time == peak_rss_time_) FinishTick();
}

void Compaction::FinishTick() {
  if (merger_->empty()) return;
  std::string field;
  wire::PutBytes(field, ChunkField::kTicks, merger_->Finish());
  for (const wire::Field& record : wire::Fields(field)) {
    pass_ == Pass::kWrite ? Write(record) : needed_.AddRecord(record);
  }
}

// A definition comes before its use, so one backward pass finds all that is needed.
void Compaction::FollowStretch() {
  const Stretch stretch = stretches_.back();
  stretches_.pop_back();
  if (!stretch.has_definitions) return;
  std::string chunks;
  for (uint64_t offset = stretch.start; offset < stretch.end; chunks += chunk_) {
    if (!trace_.ReadChunk(offset, chunk_)) {
      state_ = State::kFailed;
      return;
    }
  }
  std::vector<wire::Field> definitions;
  for (const wire::Field& record : wire::Fields(chunks)) {
    if (MayBeDropped(record.As<ChunkField>())) definitions.push_back(record);
  }
  std::for_each(definitions.rbegin(), definitions.rend(), [this](const wire::Field& record) {
    keeps_.push_back(needed_.Contains(IdOf(record)));
    if (keeps_.back()) needed_.AddRecord(record);
  });
}

bool Compaction::KeepsNextDefinition() {
  if (keeps_.empty()) return true;  // Someone has rewritten the file under us.
  const bool keeps = keeps_.back();
  keeps_.pop_back();
  return keeps;
}

void Compaction::Write(const wire::Field& record) {
  const auto kind = record.As<ChunkField>();
  if (MayBeDropped(kind) && !KeepsNextDefinition()) return;
  if (IsHashed(kind)) {
    if (written_.size() >= kMostRememberedIds) written_.Clear();
    if (std::exchange(written_[Mix(record.number, IdOf(record))], 0) != IdIndex::kNew) return;
  }
  // Readers take a chunk's ticks last, which would move a note to an earlier time.
  const bool is_timeless = IsHashed(kind) || MayBeDropped(kind) || kind == ChunkField::kModules;
  if (pending_has_ticks_ && kind != ChunkField::kTicks && !is_timeless) Flush();
  pending_ += record.whole;
  pending_has_ticks_ |= kind == ChunkField::kTicks;
  // Finding a run's traces reads the first chunk of each, so that one is small.
  if (pending_.size() >= kOutputChunkBytes || kind == ChunkField::kProcess) Flush();
}

void Compaction::Flush() {
  if (state_ == State::kWorking && !pending_.empty()) {
    if (!output_.Append(pending_)) state_ = State::kFailed;
    if (output_.size() > plan_.most_bytes) state_ = State::kTooLarge;
  }
  pending_.clear();
  pending_has_ticks_ = false;
}

void Compaction::FinishPass() {
  if (pass_ == Pass::kSurvey) ChooseWalks();
  if (merger_) FinishTick();
  Flush();
  merger_.reset();
  pass_ = static_cast<Pass>(static_cast<int>(pass_) + 1);
  if (pass_ == Pass::kMerge || pass_ == Pass::kWrite) {
    merger_.emplace(std::min(kMostTransientSites, plan_.ticks / kTicksPerTransientSite));
    span_end_ = 0;
    offset_ = kFirstChunk;
  }
  if (pass_ == Pass::kWrite && !output_.CreateBeside(trace_)) state_ = State::kFailed;
}

void Compaction::Copy() {
  if (offset_ == trace_.size()) {
    state_ = trace_.ReplaceWith(output_) ? State::kDone : State::kFailed;
  } else if (!trace_.ReadChunk(offset_, chunk_) || !output_.Append(chunk_)) {
    state_ = State::kFailed;
  }
}

}  // namespace tfmemtrace
