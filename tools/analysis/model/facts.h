// The evidence that a finding rests on. Reports choose the words.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "tools/analysis/model/counts.h"
#include "tools/analysis/model/pipeline.h"

namespace tfmemtrace {
namespace fact {

// The bytes belong to the finding's pipeline.
struct InPipeline {
  Id buffer = 0;  // The stage that holds them, if one does.
};

// At least one of the two is known.
struct MadeBy {
  std::string_view op;
  std::optional<PipelineStage> stage;
};

// A native function or component under which most of the bytes were allocated.
struct MadeIn {
  std::string_view code;
};

// The growth shows only in the sum of several lines.
struct Spread {
  size_t lines = 0;
};

struct Blocks {
  double count = 0;
  double size = 0;
  bool estimated = false;
};

struct RisingCount {
  Counter counter;
  int64_t count = 0;
  std::optional<SourceLine> line;
};

// How often a cache has reached the end of its input.
struct CachePasses {
  int64_t complete = 0;
};

// The stages that one line has put in a row.
struct StagesInSeries {
  std::string name;
  size_t count = 0;
};

struct TapeRecords {
  OwnerKey owner;
};

struct NewWeights {
  OwnerKey owner;
};

// One of the views that keep arrays, and its array, in elements.
struct View {
  uint64_t elements = 0;
  uint64_t base_elements = 0;
};

struct PythonThreads {
  uint32_t count = 0;
};

// No Python reference leads to the tensors, and the job has this op, which fills a queue.
struct Enqueues {
  std::string_view op;
};

struct HeapSize {
  double heap = 0;
  double most_live = 0;
};

// The owner that gained most of what a total did.
struct MostlyAt {
  OwnerKey owner;
  double bytes = 0;
};

// The owner whose frees leave the holes in the heap.
struct FreedBy {
  OwnerKey owner;
  double bytes = 0;
};

// The segments, threads or processes of one line, whose number rises.
struct Crowd {
  MemoryKind kind;
  double count = 0;
  double bytes = 0;
  std::optional<SourceLine> line;
};

// What has been allocated, and will be resident once it is all touched.
struct Capacity {
  double bytes = 0;
};

// The growth stopped at that time, but only because something else did.
struct RoseUntil {
  enum Reason { kJobIdled, kLineEnded, kMemoryRanOut };

  double time = 0;
  Reason reason = kJobIdled;
};

// Another owner shrinks meanwhile.
struct OffsetBy {
  OwnerKey owner;
  double bytes_per_second = 0;
};

struct LevellingOff {
  double limit = 0;
};

// It came while a model was built, or in a notebook's cell that has long ended, or it is long gone.
struct MayBeOneOff {
  enum Reason { kStartUp, kCellEnded, kFreed };

  Reason reason = kStartUp;
};

// After a late start: the exact total does not rise with it.
struct MayReplaceEarlier {};

// It was a cache or a shuffle buffer taking in its input, which has since ended.
struct InputEnded {};

}  // namespace fact

using Fact =
    std::variant<fact::InPipeline, fact::MadeBy, fact::MadeIn, fact::Spread, fact::Blocks,
                 fact::RisingCount, fact::CachePasses, fact::StagesInSeries, fact::TapeRecords,
                 fact::NewWeights, fact::View, fact::PythonThreads, fact::Enqueues, fact::HeapSize,
                 fact::MostlyAt, fact::FreedBy, fact::Crowd, fact::Capacity>;

// A reason to doubt a finding. It is shown with the finding, and never clears it.
using Doubt = std::variant<fact::RoseUntil, fact::OffsetBy, fact::LevellingOff, fact::MayBeOneOff,
                           fact::MayReplaceEarlier, fact::InputEnded>;

}  // namespace tfmemtrace
