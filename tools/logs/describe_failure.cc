// A failed allocation in words.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "tools/common/units.h"
#include "tools/logs/section.h"
#include "tools/logs/tensor.h"
#include "tools/logs/wording.h"

namespace tfmemtrace::logs {
namespace {

constexpr size_t kGroupsShown = 3;
// In the order of OomDiagnosis.
constexpr std::array kLeads = {"Exhausted. ", "Fragmented. ", "Too large. ", "Device full. ", ""};

std::string Headline(const Failure& failure) {
  std::string text = failure.allocator.empty() ? "TensorFlow" : failure.allocator;
  text += " could not allocate ";
  text += failure.requested ? FormatBytes(failure.requested->bytes) : "memory";
  if (!failure.Op().empty()) {
    text += " for op " + failure.Op();
  } else if (!failure.node.empty()) {
    text += " for node " + failure.node;
  }
  if (failure.Count() > 1) text += fmt::format(", {} times", failure.Count());
  return text;
}

std::string TensorRow(const Tensor& tensor) {
  std::string text = fmt::format("[{}]", fmt::join(tensor.shape, ", "));
  if (tensor.type.empty()) return text + ", of a type that the log does not give";
  text += " " + tensor.type;
  if (!tensor.bytes) return text;
  const double bytes = *tensor.bytes;
  text += " = " + FormatBytes(bytes);
  std::string savings;
  if (tensor.shape.size() > 1 && tensor.shape[0] > 1) {
    const uint64_t half = tensor.shape[0] / 2;
    savings = FormatBytes(bytes * half / tensor.shape[0]) + " at half the batch (axis 0)";
  }
  const uint64_t element = ElementBytes(tensor.type).value_or(0);
  if (element > 2 && (tensor.type.starts_with("float") || tensor.type == "double")) {
    AddToList(savings, FormatBytes(bytes * 2 / element) + " as float16");
  }
  return savings.empty() ? text : text + "; " + savings;
}

std::string PoolRow(const Failure& failure) {
  std::string text;
  const auto add = [&](const std::optional<Size>& size, std::string_view what) {
    if (size) AddToList(text, fmt::format("{} {}", what, FormatBytes(size->bytes)));
  };
  add(failure.pool.in_use, "in use");
  add(failure.pool.reserved, "reserved");
  // The async allocator grows past its limit, so that would only mislead.
  if (KindOfAllocator(failure.Facts().allocator) != AllocatorKind::kGpuAsync) {
    add(failure.pool.limit, "limit");
  }
  add(failure.pool.largest_free, "largest free block");
  add(failure.pool.device_free, "free on the device");
  return text;
}

// Two of TensorFlow's cells to a character, so that it fits any terminal.
std::string Picture(std::string_view cells) {
  std::string picture;
  for (; cells.size() >= 2; cells.remove_prefix(2)) {
    const bool left = cells[0] != '_';
    const bool right = cells[1] != '_';
    picture += left ? (right ? "█" : "▌") : (right ? "▐" : "·");
  }
  return picture + "  █ used  · free";
}

std::string ChunksRow(std::span<const ChunkGroup> groups) {
  std::string text;
  for (const ChunkGroup& group : groups.first(std::min(groups.size(), kGroupsShown))) {
    if (group.Total() < groups[0].Total() / 100) break;
    AddToList(text, fmt::format("{} × {}", group.count, FormatBytes(group.size)));
    if (group.count > 1) text += " = " + FormatBytes(group.Total());
  }
  return text;
}

}  // namespace

Section Describe(const Failure& failure) {
  const OomAdvice advice = AdviseOnOom(failure.Facts());
  const PoolState& pool = failure.pool;
  Section section{"OUT OF MEMORY", Style::kRed, Headline(failure), failure.origin};
  section.why = kLeads[static_cast<size_t>(advice.diagnosis)] + advice.explanation;
  section.fixes = advice.fixes;
  if (failure.tensor) section.AddFigure("tensor", TensorRow(*failure.tensor));
  section.AddFigure("pool", PoolRow(failure));
  if (!pool.picture.empty()) section.AddFigure("layout", Picture(pool.picture));
  section.AddFigure("chunks", ChunksRow(pool.chunks));

  if (pool.mixed) {
    section.why += " Several dumps are mixed in the log; give each worker a file or a prefix.";
  } else if (!pool.in_use && !failure.device_refused &&
             advice.diagnosis == OomDiagnosis::kUnknown &&
             KindOfAllocator(failure.allocator) != AllocatorKind::kHost) {
    section.why += " The whole stderr, with TF_CPP_MIN_LOG_LEVEL=0, would have the pool's figures.";
  }
  if (failure.SuggestsAccumulation()) {
    section.fixes.insert(section.fixes.begin(),
                         fmt::format("{} equal chunks suggest that tensors pile up. If the job ran "
                                     "for a while first, find what keeps them: {}",
                                     pool.chunks[0].count, kTraceCommand));
  }
  return section;
}

}  // namespace tfmemtrace::logs
