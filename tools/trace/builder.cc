#include "tools/trace/builder.h"

#include <algorithm>
#include <utility>

#include "preload/base/assert.h"
#include "proto/framing.h"
#include "tools/common/units.h"
#include "tools/trace/failures.h"

namespace tfmemtrace {
namespace {

// Many busy sites make do with fewer points, down to this.
constexpr size_t kFewestPoints = 128;
constexpr size_t kMostChanges = 2 << 20;
constexpr size_t kMostCounts = 8192;
constexpr int64_t kLargestCount = int64_t{1} << 48;  // So that the sum of all fits too.
constexpr size_t kEntryBytes = 64;                   // What a hash map or a growing list takes.
constexpr size_t kMostMarks = 4096;
constexpr size_t kMostKills = 256;
constexpr size_t kMostNames = 256;
constexpr double kFarHigher = 1 + 1.0 / 32;

double Seconds(uint64_t milliseconds) { return static_cast<double>(milliseconds) / 1000; }

// One of the parallel lists of proto::Levels. It may be shorter than the others.
class Column {
 public:
  explicit Column(const google::protobuf::RepeatedField<uint64_t>& field)
      : values_(field.data(), field.size()) {}

  double operator[](size_t row) const {
    return row < values_.size() ? static_cast<double>(values_[row]) : 0;
  }

 private:
  std::span<const uint64_t> values_;
};

// Calls `visit(row, site id, level)`. In the level, `allocated` counts from the tick before.
template <typename Visit>
void ForEachLevel(const proto::Levels& levels, const Visit& visit) {
  const Column bytes(levels.bytes());
  const Column blocks(levels.blocks());
  const Column variance(levels.variance());
  const Column allocated(levels.allocated_kib());
  uint32_t id = 0;
  size_t row = 0;
  for (const uint32_t step : levels.site_steps()) {
    id += step;
    visit(row, id,
          Level{bytes[row], blocks[row], variance[row] * kKiB * kKiB, allocated[row] * kKiB});
    ++row;
  }
}

System ToSystem(const proto::System& system) {
  return {.rss = system.rss() * kKiB,
          .rss_files = system.rss_files() * kKiB,
          .heap_free = system.heap_free() * kKiB,
          .limit = system.limit() * kKiB,
          .usage = system.usage() * kKiB,
          .cgroup_limit = system.cgroup_limit(),
          .python_finalizing = system.python_finalizing(),
          .profiler = system.profiler() * kKiB,
          .swap = system.swap() * kKiB,
          .page_tables = system.page_tables() * kKiB,
          .children = system.children() * kKiB};
}

// Equal for a site that the preload forgot and defined again.
size_t HashOf(const Site& site, std::span<const NativeFrame> native) {
  const std::string_view stack(reinterpret_cast<const char*>(native.data()), native.size_bytes());
  const Id fields[] = {site.memory, site.python,       site.thread_origin,
                       site.launch, site.op,           site.maker,
                       site.holder, site.receiver,     static_cast<Id>(site.use),
                       site.user,   site.tensor_bytes, std::hash<std::string_view>()(stack)};
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(fields), sizeof fields});
}

void Remember(std::map<std::string, std::string>& names, const proto::Note& note) {
  if (names.size() < kMostNames) names[note.name()] = note.value();
}

}  // namespace

ProcessInfo ToProcessInfo(const proto::Process& process) {
  return {process.run(),
          process.host(),
          process.pid(),
          process.parent_pid(),
          Seconds(process.start_unix_ms()),
          process.executable(),
          process.directory(),
          process.forked(),
          process.exact(),
          process.allocator(),
          process.kill_counter(),
          process.late()};
}

void TraceBuilder::Add(const proto::Chunk& chunk, const proto::Reader& reader) {
  file_bytes_ = reader.position();
  if (chunk.has_process()) trace_.process = ToProcessInfo(chunk.process());
  trace_.losses.other += trace_.catalog.Add(chunk, now_.time);
  graphs_.Add(chunk, trace_.graphs);
  CheckSize();
  for (const proto::Text& text : chunk.texts()) pauses_.AddText(text.id(), text.value());
  for (const proto::Site& site : chunk.sites()) AddSite(site);
  for (const proto::Note& note : chunk.notes()) AddNote(note);
  // Packed symbols may follow a torn tail, which is no damage.
  if (const uint64_t gaps = reader.gaps();
      gaps != gaps_ && (!chunk.ticks().empty() || chunk.has_pulse() || chunk.has_end())) {
    trace_.losses.damaged_stretches += gaps - std::exchange(gaps_, gaps);
    const double resumed = Seconds((chunk.ticks().empty() ? chunk.pulse() : chunk.ticks(0)).time());
    trace_.losses.damaged_seconds +=
        std::max(0.0, std::min(resumed, range_.to) - std::max(now_.time, range_.from));
  }
  for (const proto::Tick& tick : chunk.ticks()) {
    AddTick(tick);
    CheckSize();
  }
  if (chunk.has_pulse()) {
    pulse_.set_time(chunk.pulse().time());
    *pulse_.mutable_system() = chunk.pulse().system();
  }
  trace_.later_kills = std::max(trace_.later_kills, chunk.later_oom_kills());
  for (const proto::Walk& walk : chunk.walks()) {
    if (Seconds(walk.time()) < range_.from || Seconds(walk.time()) > range_.to) continue;
    AddWalk(
        walk, [this](uint32_t id) { return SiteOf(id); }, trace_.walks);
  }
  if (chunk.has_end()) {
    pulse_.Clear();
    const proto::End::Reason reason = chunk.end().reason();
    trace_.ending = reason == proto::End::SIZE_CAP   ? Ending::kSizeCap
                    : reason == proto::End::DETACHED ? Ending::kDetached
                                                     : Ending::kExited;
  }
}

void TraceBuilder::AddSite(const proto::Site& from) {
  Site site{from.memory(), from.python(),      from.thread_origin(),
            from.launch(), from.op(),          from.maker(),
            from.holder(), from.receiver(),    static_cast<schema::SiteUse>(from.use()),
            from.user(),   from.tensor_bytes()};
  // Most definitions of a long run are repeats, which should cost no allocation.
  std::array<NativeFrame, framing::kMaxNativeDepth> frames;
  const std::span stack(frames.data(), std::min(from.addresses_size(), from.modules_size()));
  const uint32_t* modules = from.modules().data();
  const uint64_t* addresses = from.addresses().data();
  for (size_t i = 0; i < stack.size(); ++i) {
    stack[i] = {modules[i] <= UINT16_MAX ? modules[i] : 0, addresses[i]};
  }
  uint32_t& known = site_by_content_[HashOf(site, stack)];
  if (known == 0) {
    site.native.assign(stack.begin(), stack.end());
    site_bytes_ += 2 * (sizeof site + kEntryBytes) + site.native.size() * sizeof(NativeFrame);
    memories_.resize(std::max<size_t>(memories_.size(), site.memory + 1));
    static_assert(framing::kMaxMemories <= UINT8_MAX + 1);
    states_.push_back({.memory = static_cast<uint8_t>(site.memory)});
    pauses_.AddSite(site, trace_.catalog);
    trace_.sites.push_back(std::move(site));
    known = trace_.sites.size();
  }
  // An id keeps its first meaning, or its bytes would be taken from a site that never had them.
  if (uint32_t& slot = SlotOf(from.id()); slot == 0) slot = known;
  CheckSize();
}

uint32_t& TraceBuilder::SlotOf(uint32_t id) {
  constexpr uint32_t kPageSize = std::tuple_size_v<IdPage>;
  return id_pages_[id / kPageSize][id % kPageSize];
}

// A site whose definition was in a damaged chunk still has bytes.
uint32_t TraceBuilder::SiteOf(uint32_t id) {
  const uint32_t& slot = SlotOf(id);
  if (slot == 0) {
    proto::Site unknown;
    unknown.set_id(id);
    AddSite(unknown);
  }
  return slot - 1;
}

void TraceBuilder::CheckSize() const {
  const uint64_t ids = id_pages_.size() * sizeof(IdPage) + 2 * live_ids_.size() * kEntryBytes;
  proto::kLoadedBytes.Check(trace_.catalog.Bytes() + census_.Bytes() + graphs_.Bytes() +
                                site_bytes_ + ids + changes_ * kEntryBytes,
                            file_bytes_);
}

template <typename AnyTrack, typename... Values>
void TraceBuilder::Record(AnyTrack& track, const Values&... values) {
  const size_t before = track.size();
  track.Set(NextPoint(), values...);
  changes_ += track.size() - before;
}

void TraceBuilder::AddNote(const proto::Note& note) {
  if (note.kind() == proto::Note::SETTING) Remember(trace_.settings, note);
  if (note.kind() == proto::Note::AVAILABLE) {
    Remember(trace_.available, note);
    trace_.unavailable.erase(note.name());  // CUPTI is unavailable until CUDA starts.
  }
  if (note.kind() == proto::Note::UNAVAILABLE) Remember(trace_.unavailable, note);
  const double time = Seconds(note.time());
  if (note.kind() != proto::Note::MARK || time < range_.from || time > range_.to) return;
  if (trace_.marks.size() < kMostMarks) trace_.marks.push_back({time, note.name()});
  Record(trace_.marks_so_far, trace_.marks_so_far.Last() + 1);
}

void TraceBuilder::AddTick(const proto::Tick& tick) {
  trace_.ending = Ending::kDied;
  const double time = std::max(now_.time, Seconds(tick.time()));
  trace_.duration = std::max(trace_.duration, time);
  if (time > range_.to) trace_.reaches_end = false;
  if (!trace_.reaches_end) return;

  FollowPauses(tick, time);
  now_.time = time;
  now_.idle = pauses_.IdleSeconds(time);
  now_.allocated += tick.allocated_kib() * kKiB;
  now_.cpu_time = std::max(now_.cpu_time, Seconds(tick.cpu_time()));
  if (tick.has_system()) ApplySystem(tick.system());
  if (tick.sample_interval() != 0) now_.sample_interval = tick.sample_interval();
  // A peak's levels are relative to the tick before.
  for (const proto::Peak& peak : tick.peaks()) TryPeak(peak);
  for (const proto::Untouched& untouched : tick.untouched()) ApplyUntouched(untouched);
  ApplyLevels(tick.levels());
  if (tick.has_ages()) {
    census_.Add(
        tick.ages(), time, [this](uint32_t id) { return SiteOf(id); }, trace_);
  }
  for (const proto::Totals& totals : tick.totals()) {
    Record(trace_.totals[totals.memory()],
           Totals{totals.in_use(),
                  totals.peak_in_use(),
                  totals.reserved(),
                  totals.limit(),
                  {totals.device_used(), totals.device_free(), totals.device_own(),
                   totals.device_unrecorded()}});
  }
  for (const proto::Count& count : tick.counts()) AddCount(count);
  if (time < range_.from) return;

  trace_.losses.allocations += tick.lost_allocations();
  trace_.losses.bytes += tick.lost_bytes();
  trace_.losses.other += tick.lost_other();
  trace_.peak_rss = std::max(trace_.peak_rss, now_.system.rss);
  for (MemoryState& memory : memories_) NotePeak(memory, time);
  if (tick.has_failure()) AddFailure(tick.failure());
  now_is_pending_ = pauses_.IsPaused(time) || !(IsDue(now_) || IsFarHigher());
  if (!now_is_pending_) AddPoint();
}

// A pause gets one point, at its end. Hours of it would otherwise leave none for the work.
void TraceBuilder::FollowPauses(const proto::Tick& tick, double time) {
  const proto::Levels& levels = tick.levels();
  const Column allocated(levels.allocated_kib());
  uint32_t id = 0;
  for (int row = 0; pauses_.interactive() && row < levels.site_steps_size(); ++row) {
    id += levels.site_steps(row);
    if (allocated[row] > 0) pauses_.AddAllocation(SiteOf(id));
  }
  if (!pauses_.EndTick(time, tick.allocated_kib() * kKiB) || !now_is_pending_) return;
  // The pause may have turned out to be a part of the work.
  now_.idle = std::min(now_.idle, pauses_.IdleSeconds(time));
  now_is_pending_ = false;
  AddPoint();
}

void TraceBuilder::ApplySystem(const proto::System& system) {
  now_.system = ToSystem(system);
  now_.anonymous.Include(Envelope(now_.system.Anonymous()));
  now_.usage.Include(Envelope(now_.system.usage));
  std::vector<Kills>& kills = trace_.kills;
  if (trace_.process.kill_counter.empty() ||
      (!kills.empty() && kills.back().count == system.oom_kills())) {
    return;
  }
  if (kills.size() == kMostKills) kills.erase(kills.begin());
  kills.push_back({now_.time, system.oom_kills()});
}

void TraceBuilder::ApplyUntouched(const proto::Untouched& untouched) {
  const uint32_t index = SiteOf(untouched.site());
  const double bytes = untouched.kib() * kKiB;
  const double change = bytes - std::exchange(untouched_ids_[untouched.site()], bytes);
  if (bytes == 0) untouched_ids_.erase(untouched.site());
  SiteState& state = states_[index];
  state.untouched += change;
  state.was_untouched = true;
  now_.untouched += change;
  live_ -= change;
  Record(trace_.sites[index].untouched, state.untouched);
  if (!std::exchange(state.changed, true)) changed_sites_.push_back(index);
}

Level TraceBuilder::SiteState::Resident() const {
  return level - Level{std::clamp(untouched, 0.0, std::max(level.bytes, 0.0))};
}

void TraceBuilder::AddCount(const proto::Count& count) {
  const CountKey key{static_cast<Counter>(count.kind()), count.frame(), count.stage()};
  if (trace_.counts.size() == kMostCounts && !trace_.counts.contains(key)) {
    ++trace_.losses.other;
    return;
  }
  const auto bounded = [](int64_t value) {
    return std::clamp(value, -kLargestCount, kLargestCount);
  };
  Track<int64_t>& track = trace_.counts[key];
  Record(track, bounded(track.Last() + bounded(count.change())));
}

void TraceBuilder::AddFailure(const proto::Failure& from) {
  Failure failure{now_.time, SiteOf(from.site()), from.requested(), from.recoverable()};
  if (from.granted_after() != 0) {
    return MarkRetried(trace_.sites[failure.site].memory, from.requested(), from.granted_after(),
                       trace_);
  }
  if (CountAsRepeat(failure, trace_)) return;
  if (from.has_largest_free()) failure.largest_free = from.largest_free();
  if (from.has_device_free()) failure.device_free = from.device_free();
  if (from.has_device_total()) failure.device_total = from.device_total();
  failure.region_refused = from.region_refused();
  failure.waited = Seconds(from.waited());
  failure.last_time = now_.time;
  for (const auto& [memory, track] : trace_.totals) failure.totals[memory] = track.Last();
  sites_at_failures_ += trace_.sites.size() + kEntryBytes * trace_.totals.size();
  proto::kSitesAtFailures.Check(sites_at_failures_, file_bytes_);
  for (uint32_t site = 0; site < trace_.sites.size(); ++site) {
    const double bytes = states_[site].level.bytes;
    if (bytes == 0 || states_[site].memory == 0) continue;
    if (!trace_.catalog.MemoryOf(states_[site].memory).IsMeasured())
      failure.holdings.push_back({site, bytes});
  }
  KeepFailure(std::move(failure), trace_);
}

void TraceBuilder::ApplyLevels(const proto::Levels& levels) {
  const Column below(levels.below_kib());
  const Column above(levels.above_kib());
  ForEachLevel(levels, [&](size_t row, uint32_t id, const Level& level) {
    const auto [state, change] = SetLevel(id, level);
    // The envelope is of what was allocated, which says little of what was resident.
    if (state.was_untouched) return state.passed.Include(Envelope(state.Resident().bytes));
    const Envelope ends(state.level.bytes - change, state.level.bytes);
    state.passed.Include(
        {std::max(0.0, ends.low - below[row] * kKiB), ends.high + above[row] * kKiB});
  });
}

// Goes back to the moment of the peak, and returns.
void TraceBuilder::TryPeak(const proto::Peak& peak) {
  const double time = std::min(Seconds(peak.time()), now_.time);
  if (time < range_.from) return;
  std::vector<std::pair<uint32_t, Level>> current;
  ForEachLevel(peak.levels(), [&](size_t /*row*/, uint32_t id, const Level& level) {
    current.emplace_back(id, LevelOfId(id));
    SetLevel(id, level);
  });
  if (peak.memory() < memories_.size()) NotePeak(memories_[peak.memory()], time);
  for (auto undo = current.rbegin(); undo != current.rend(); ++undo) {
    SetLevel(undo->first, undo->second);
  }
}

Level TraceBuilder::LevelOfId(uint32_t id) const {
  const auto found = live_ids_.find(id);
  return found != live_ids_.end() ? found->second : Level();
}

// Returns the site's state, and the change in its bytes.
std::pair<TraceBuilder::SiteState&, double> TraceBuilder::SetLevel(uint32_t id,
                                                                   const Level& level) {
  const uint32_t index = SiteOf(id);
  TFMEMTRACE_ASSERT(states_.size() == trace_.sites.size() && index < states_.size());
  TFMEMTRACE_ASSERT(states_[index].memory < memories_.size());
  SiteState& state = states_[index];
  MemoryState& memory = memories_[state.memory];
  // The snapshot at the peak is taken lazily: each site saves its level when it first moves.
  if (std::exchange(state.peak_number, memory.peak_number) != memory.peak_number) {
    trace_.sites[index].at_peak = state.level;
  }
  const Level change = level - LevelOfId(id);
  if (level.bytes == 0 && level.blocks == 0 && level.variance == 0) {
    live_ids_.erase(id);
  } else {
    live_ids_[id] = {level.bytes, level.blocks, level.variance};
  }
  memory.live += change.bytes;
  live_ += change.bytes;
  state.level = state.level + change;
  if (!std::exchange(state.changed, true)) changed_sites_.push_back(index);
  return {state, change.bytes};
}

void TraceBuilder::NotePeak(MemoryState& memory, double time) {
  if (memory.live <= memory.peak.bytes) return;
  memory.peak = {time, memory.live};
  ++memory.peak_number;
}

void TraceBuilder::RecordLevels() {
  for (const uint32_t index : changed_sites_) {
    SiteState& state = states_[index];
    const Level level = state.Resident();
    state.passed.Include(Envelope(level.bytes));
    Record(trace_.sites[index].levels, level, state.passed);
    state.passed = Envelope(level.bytes);
    state.was_untouched = state.untouched != 0;
    state.changed = false;
  }
  changed_sites_.clear();
}

void TraceBuilder::AddPoint() {
  RecordLevels();
  TFMEMTRACE_ASSERT(trace_.points.empty() || trace_.points.back().time <= now_.time);
  trace_.points.push_back(now_);
  now_.anonymous = Envelope(now_.system.Anonymous());
  now_.usage = Envelope(now_.system.usage);
  highest_point_ = std::max(highest_point_, live_);
  if (changes_ > kMostChanges + 4 * trace_.sites.size()) {
    most_points_ = std::max(kFewestPoints, trace_.points.size());
  }
  if (trace_.points.size() >= most_points_) Thin();
}

// At even distances, points could fall in step with a sawtooth and make it look like a ramp.
bool TraceBuilder::IsDue(const Point& point) {
  const double time = point.Worked();
  if (time < due_) return false;
  due_ = time + spacing_ * (0.5 + static_cast<double>(jitter_()) / std::minstd_rand::max());
  return true;
}

// A sudden rise gets points of its own, however far apart they are by then.
bool TraceBuilder::IsFarHigher() const { return live_ > kFarHigher * highest_point_; }

void TraceBuilder::Thin() {
  const double span = trace_.points.back().Worked() - trace_.points.front().Worked();
  spacing_ = std::max(2 * span / most_points_, 0.001);
  due_ = 0;
  std::vector<Point> kept;
  std::vector<uint32_t> moved;
  for (size_t index = 0; index < trace_.points.size(); ++index) {
    const Point& point = trace_.points[index];
    moved.push_back(kept.size());
    now_is_pending_ = kept.size() + 1 == most_points_ || !IsDue(point);
    if (!now_is_pending_) {
      kept.push_back(point);
      continue;
    }
    Point& next = index + 1 < trace_.points.size() ? trace_.points[index + 1] : now_;
    next.anonymous.Include(point.anonymous);
    next.usage.Include(point.usage);
  }
  TFMEMTRACE_ASSERT(kept.size() < most_points_);
  trace_.points = std::move(kept);
  changes_ = 0;
  const auto renumber = [&](auto& track) {
    track.Renumber(moved);
    changes_ += track.size();
  };
  for (Site& site : trace_.sites) {
    renumber(site.levels);
    renumber(site.untouched);
  }
  for (auto& [key, track] : trace_.counts) renumber(track);
  for (auto& [memory, track] : trace_.totals) renumber(track);
  renumber(trace_.marks_so_far);
}

Trace TraceBuilder::Finish() && {
  if (Seconds(pulse_.time()) > trace_.duration) AddTick(pulse_);
  trace_.ends_before_range = trace_.duration < range_.from;
  RecordLevels();
  if (now_is_pending_) trace_.points.push_back(now_);
  for (size_t index = 0; index < trace_.sites.size(); ++index) {
    const SiteState& state = states_[index];
    if (state.peak_number != memories_[state.memory].peak_number) {
      trace_.sites[index].at_peak = state.level;
    }
    if (trace_.catalog.MemoryOf(state.memory).IsPartOfHost()) trace_.sites[index].at_peak = {};
  }
  for (uint32_t id = 0; id < memories_.size(); ++id) {
    if (memories_[id].peak.bytes <= 0 || trace_.catalog.MemoryOf(id).IsPartOfHost()) continue;
    trace_.peaks[id] = memories_[id].peak;
  }
  return std::move(trace_);
}

}  // namespace tfmemtrace
