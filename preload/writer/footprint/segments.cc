#include "preload/writer/footprint/segments.h"

#include <algorithm>
#include <utility>

#include "preload/writer/ranges.h"

namespace tfmemtrace {
namespace {

constexpr size_t kMostSegments = 1 << 17;  // Twice the mappings that a process may have by default.
// A batch on its way from one process to another is not worth a search among the relatives.
constexpr uint64_t kInTransitMilliseconds = 500;

}  // namespace

void Segments::Add(const SegmentEvent& event, std::span<const uintptr_t> stack) {
  const bool is_anonymous = event.kind == SegmentKind::kAnonymous;
  const Key key{event.kind, {event.device, is_anonymous ? ++anonymous_ : event.inode}};
  auto entry = segments_.find(key);
  const auto gauge = [&] { return Gauge(ledger_, ledger_.Intern(event.origin, stack)); };
  if (entry == segments_.end()) {
    if (segments_.size() >= kMostSegments) {
      if (std::exchange(has_overflowed_, true)) return;
      return NoteUnavailable("shared", "a process has more segments than can be followed");
    }
    entry = segments_
                .emplace(key, Segment{key, gauge(), event.is_new, event.path.data(),
                                      event.is_new ? event.descriptor : -1})
                .first;
  } else if (event.is_empty && event.size != 0 && entry->second.size == 0) {
    entry->second.gauge = gauge();  // It is filled through this mapping, so this line matters.
  }
  Segment& segment = entry->second;
  segment.backoff.Hurry();
  if (event.size == 0) return;
  segment.size = std::max({segment.size, event.size, event.file_size});
  AddMapping(segment, event.start, event.start + event.size);
}

void Segments::AddMapping(Segment& segment, uintptr_t start, uintptr_t end) {
  RemoveMappings(start, end);
  mappings_.emplace(start, Mapping{{start, end - start}, &segment});
  segment.starts.insert(start);
  segment.gauge.SetRange(start, end - start);
}

// Returns a segment that had some of the range.
Segments::Segment* Segments::RemoveMappings(uintptr_t start, uintptr_t end) {
  auto entry =
      FirstRangeFrom(mappings_, start, [](const Mapping& each) { return each.range.end(); });
  Segment* segment = nullptr;
  while (start < end && entry != mappings_.end() && entry->first < end) {
    const uintptr_t from = entry->first;
    const uintptr_t to = entry->second.range.end();
    segment = entry->second.segment;
    segment->starts.erase(from);
    segment->gauge.SetRange(0, 0);
    segment->backoff.Hurry();
    entry = mappings_.erase(entry);
    if (from < start) AddMapping(*segment, from, start);
    if (to > end) AddMapping(*segment, end, to);
  }
  return segment;
}

void Segments::Unmap(const UnmapEvent& event) {
  moving_.erase(event.mover);
  const Segment* segment = RemoveMappings(event.start, event.start + event.size);
  if (segment != nullptr && event.mover != 0) moving_[event.mover] = segment->key;
}

void Segments::Map(const MapEvent& event) {
  RemoveMappings(event.start, event.start + event.size);
  const auto moved = moving_.extract(event.mover);
  const auto entry = moved ? segments_.find(moved.mapped()) : segments_.end();
  if (entry == segments_.end()) return;
  entry->second.size = std::max(entry->second.size, event.size);
  AddMapping(entry->second, event.start, event.start + event.size);
}

void Segments::ForgetMappings() {
  RemoveMappings(0, UINTPTR_MAX);
  moving_.clear();
}

void Segments::Survey(uint64_t now, bool has_forked) {
  Inquiry inquiry{now, has_forked, {}, PageMap()};
  pacer_.Run(now, segments_, &Segment::backoff, [&](Segment& segment) {
    const std::optional<uint64_t> bytes = Measure(segment, inquiry);
    const auto is_moving = [&](const auto& entry) { return entry.second == segment.key; };
    segment.is_gone = !bytes && std::ranges::none_of(moving_, is_moving);
    has_new_lasting_ |= bytes > 0 && segment.gauge.bytes() == 0 && IsLasting(segment);
    return bytes && segment.gauge.Set(*bytes);
  });
  std::erase_if(segments_, [](const auto& entry) { return entry.second.is_gone; });
  bytes_ = 0;
  for (const auto& [key, segment] : segments_) bytes_ += segment.gauge.bytes();
}

// Nothing if this process has no more to do with it.
std::optional<uint64_t> Segments::Measure(Segment& segment, Inquiry& inquiry) {
  const auto [kind, file] = segment.key;
  if (kind == SegmentKind::kSystemV) return inquiry.finder.BySystemVId(file.inode);
  if (!segment.is_ours && segment.starts.empty()) return std::nullopt;
  if (const auto bytes = inquiry.finder.ByPath(file, segment.path)) {
    return segment.is_ours ? *bytes : 0;
  }
  if (const auto bytes = inquiry.finder.ByDescriptor(file, segment.descriptor)) return bytes;
  if (segment.starts.empty()) return std::nullopt;
  if (!segment.is_ours) {
    if (!segment.borrowed_since) segment.borrowed_since = inquiry.now;
    if (segment.HasArrived(inquiry.now) && !std::exchange(inquiry.has_adopted, true))
      Adopt(inquiry);
  }
  return segment.is_ours ? MeasureMappings(segment, inquiry) : 0;
}

bool Segments::Segment::HasArrived(uint64_t now) const {
  return borrowed_since && now >= *borrowed_since + kInTransitMilliseconds;
}

// The search is dear, and may use up the pacer's credit. So it settles all the segments at once.
void Segments::Adopt(Inquiry& inquiry) {
  for (auto& [key, segment] : segments_) {
    if (segment.is_ours || !segment.HasArrived(inquiry.now)) continue;
    segment.is_ours = !inquiry.finder.IsHeldByRelative(key.second);
    if (segment.is_ours) segment.backoff = {};
  }
}

uint64_t Segments::MeasureMappings(const Segment& segment, Inquiry& inquiry) {
  const bool is_shared = segment.gauge.site().origin.memory == kSharedMemory;
  uint64_t bytes = 0;
  for (const uintptr_t start : segment.starts) {
    ResidentRange& range = mappings_.find(start)->second.range;
    bytes +=
        is_shared ? range.MeasureMapped() : range.MeasurePrivate(inquiry.pages, inquiry.has_forked);
  }
  return std::min(bytes, segment.size);  // One file can be mapped many times.
}

bool Segments::IsLasting(const Segment& segment) {
  return segment.is_ours && (segment.key.first == SegmentKind::kSystemV || !segment.path.empty());
}

void Segments::ReviewLasting() {
  for (auto& [key, segment] : segments_) {
    if (IsLasting(segment)) segment.backoff = {};
  }
}

std::vector<SegmentEvent> Segments::TakeLasting() {
  std::vector<SegmentEvent> lasting;
  if (!std::exchange(has_new_lasting_, false)) return lasting;
  for (const auto& [key, segment] : segments_) {
    if (!IsLasting(segment) || segment.gauge.bytes() == 0) continue;
    SegmentEvent& event = lasting.emplace_back(SegmentEvent{.origin = segment.gauge.site().origin,
                                                            .kind = key.first,
                                                            .device = key.second.device,
                                                            .inode = key.second.inode,
                                                            .file_size = segment.gauge.bytes()});
    segment.path.copy(event.path.data(), event.path.size() - 1);
  }
  return lasting;
}

}  // namespace tfmemtrace
