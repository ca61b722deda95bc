#include "tools/report/evidence.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tools/common/units.h"
#include "tools/report/keeper_wording.h"

namespace tfmemtrace::report {
namespace {

// Of the stages that a loop has put in, only the last two of each call are drawn.
bool IsEarlyLap(std::span<const PipelineStage> from) {
  const auto is_same_call = [&](const PipelineStage& other) {
    return other.line && other.line == from.front().line && other.name == from.front().name;
  };
  return std::ranges::count_if(from, is_same_call) > 2;
}

// "Range → Map → [Cache] → Batch"
std::string DrawPipeline(const Pipeline& pipeline, Id marked) {
  std::string text;
  for (size_t index = 0; index < pipeline.size(); ++index) {
    const PipelineStage& stage = pipeline[index];
    const bool is_left_out = stage.id != marked && IsEarlyLap(std::span(pipeline).subspan(index));
    if (is_left_out && text.ends_with("…")) continue;
    text += text.empty() ? "" : " → ";
    text += is_left_out ? "…" : stage.id == marked ? "[" + stage.name + "]" : stage.name;
  }
  return text;
}

std::string At(const std::optional<SourceLine>& line) {
  return line ? " at " + ShortLocation(*line) : "";
}

std::string CounterLabel(Counter counter) {
  if (counter == Counter::kLiveSessions) return "sessions";
  if (counter == Counter::kLiveIterators) return "iterators";
  return counter == Counter::kLateGraphNodes ? "new nodes" : "traces";
}

struct RowOfFact {
  Row operator()(const fact::InPipeline& in) const {
    return {in.buffer != 0 ? "held by" : "pipeline", DrawPipeline(finding.pipeline, in.buffer)};
  }

  Row operator()(const fact::MadeBy& made) const {
    std::string text = made.op.empty() ? "" : fmt::format("op {}", made.op);
    if (made.stage) {
      text += fmt::format("{}the {}{}", text.empty() ? "" : ", in ", made.stage->name,
                          At(made.stage->line));
    }
    return {"made by", text};
  }

  Row operator()(const fact::MadeIn& made) const { return {"made in", std::string(made.code)}; }

  Row operator()(const fact::Spread& spread) const {
    return {"spread", fmt::format("over {} lines, {}", spread.lines,
                                  finding.blames_caller ? "which this one calls"
                                                        : "of which this grows most")};
  }

  Row operator()(const fact::Blocks& blocks) const {
    return {"blocks", fmt::format("{}{:.0f}, of {} on average", blocks.estimated ? "about " : "",
                                  blocks.count, FormatBytes(blocks.size))};
  }

  Row operator()(const fact::RisingCount& rising) const {
    return {CounterLabel(rising.counter),
            fmt::format("{}{}, and rising", rising.count, At(rising.line))};
  }

  Row operator()(const fact::CachePasses& passes) const {
    if (passes.complete == 0) return {"passes", "none is complete"};
    return {"passes", fmt::format("{} are complete, and it still grows", passes.complete)};
  }

  Row operator()(const fact::StagesInSeries& series) const {
    return {"stages", fmt::format("this line's {} is in the pipeline {} times, and rising",
                                  series.name, series.count)};
  }

  Row operator()(const fact::TapeRecords& tape) const {
    return {"tape", "ever more ops are recorded, as at " + Whereabouts(tape.owner)};
  }

  Row operator()(const fact::NewWeights& weights) const {
    return {"weights", "ever more are made at " + Whereabouts(weights.owner)};
  }

  Row operator()(const fact::View& view) const {
    return {"a view", fmt::format("shows {} of its array's {} elements",
                                  FormatNumber(view.elements), FormatNumber(view.base_elements))};
  }

  Row operator()(const fact::PythonThreads& threads) const {
    return {"threads", fmt::format("{} run Python code, and rising", threads.count)};
  }

  Row operator()(const fact::Enqueues& enqueues) const {
    return {"queue",
            fmt::format("the job has the op {}, and none of your variables leads to these tensors",
                        enqueues.op)};
  }

  Row operator()(const fact::HeapSize& size) const {
    return {"heap", fmt::format("reaches {}, while at most {} is live at once",
                                FormatBytes(size.heap), FormatBytes(size.most_live))};
  }

  Row operator()(const fact::MostlyAt& most) const {
    return {"mostly at", fmt::format("{}: {}", Whereabouts(most.owner), FormatBytes(most.bytes))};
  }

  Row operator()(const fact::FreedBy& freed) const {
    return {"freed by", fmt::format("{}, which lets go of {} at a time", Whereabouts(freed.owner),
                                    FormatBytes(freed.bytes))};
  }

  Row operator()(const fact::RoseUntil& until) const {
    constexpr std::array kReasons = {"the job stopped working", "its line stopped running",
                                     "memory ran out"};
    return {"stopped",
            fmt::format("at {}, when {}", FormatClock(until.time), kReasons[until.reason])};
  }

  Row operator()(const fact::OffsetBy& offset) const {
    return {"offset by", fmt::format("{}, which shrinks by {} for now", Whereabouts(offset.owner),
                                     FormatHourly(-offset.bytes_per_second))};
  }

  Row operator()(const fact::LevellingOff& levelling) const {
    return {"slowing", "it would level off near " + FormatBytes(levelling.limit)};
  }

  Row operator()(const fact::MayBeOneOff& one_off) const {
    constexpr std::array kReasons = {"it may be start-up", "its cell may only load data",
                                     "it was freed long before the job ended"};
    return {"one-off", kReasons[one_off.reason]};
  }

  Row operator()(const fact::MayReplaceEarlier&) const {
    return {"turnover", "it may only replace memory from before tracing began"};
  }

  Row operator()(const fact::InputEnded&) const { return {"full", "its input has ended"}; }

  Row operator()(const fact::Crowd& crowd) const {
    const char* label = crowd.kind == MemoryKind::kShared   ? "segments"
                        : crowd.kind == MemoryKind::kStacks ? "threads"
                                                            : "children";
    if (crowd.line != finding.owner.location || crowd.kind == MemoryKind::kStacks) {
      return {label, fmt::format("{:.0f}{}, and rising", crowd.count, At(crowd.line))};
    }
    return {label, fmt::format("{:.0f} of {} on average, and rising", crowd.count,
                               FormatBytes(crowd.bytes / std::max(crowd.count, 1.0)))};
  }

  Row operator()(const fact::Capacity& capacity) const {
    return {"capacity", fmt::format("{}, of which {:.0f}% is written", FormatBytes(capacity.bytes),
                                    100 * finding.bytes / capacity.bytes)};
  }

  const Finding& finding;
};

}  // namespace

std::vector<Row> EvidenceRows(const Finding& finding) {
  std::vector<Row> rows = KeeperRows(finding);
  for (const Fact& fact : finding.diagnosis.facts) {
    rows.push_back(std::visit(RowOfFact{finding}, fact));
  }
  for (const Doubt& doubt : finding.doubts) rows.push_back(std::visit(RowOfFact{finding}, doubt));
  return rows;
}

}  // namespace tfmemtrace::report
