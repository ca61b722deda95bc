#include "tools/analysis/trace/builder.h"

#include <algorithm>
#include <utility>

#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

constexpr size_t kMostPoints = 512;
constexpr size_t kMostFailures = 32;
constexpr size_t kMostMarks = 4096;
constexpr size_t kMostNames = 256;

double Seconds(uint64_t milliseconds) { return static_cast<double>(milliseconds) / 1000; }

double Column(const google::protobuf::RepeatedField<uint64_t>& column, int row) {
  return row < column.size() ? static_cast<double>(column[row]) : 0;
}

System ToSystem(const proto::System& system) {
  return {system.rss() * kKiB,       system.rss_files() * kKiB, system.heap_in_use() * kKiB,
          system.heap_free() * kKiB, system.limit() * kKiB,     system.usage() * kKiB,
          system.profiler() * kKiB,  system.cgroup_limit(),     system.python_finalizing()};
}

// Equal for a site that the preload forgot and defined again.
size_t HashOf(const Site& site) {
  const std::string_view stack(reinterpret_cast<const char*>(site.native.data()),
                               site.native.size() * sizeof(NativeFrame));
  const Id fields[] = {site.memory, site.python,   site.thread_origin,
                       site.launch, site.op,       site.maker,
                       site.holder, site.receiver, std::hash<std::string_view>()(stack)};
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
          process.allocator()};
}

void TraceBuilder::Add(const proto::Chunk& chunk, uint64_t gaps) {
  if (chunk.has_process()) trace_.process = ToProcessInfo(chunk.process());
  trace_.catalog.Add(chunk);
  for (const proto::Site& site : chunk.sites()) AddSite(site);
  for (const proto::Note& note : chunk.notes()) AddNote(note);
  // Packed symbols may follow a torn tail, which is no damage.
  if (gaps != gaps_ && (!chunk.ticks().empty() || chunk.has_end())) {
    trace_.losses.damaged_stretches += gaps - std::exchange(gaps_, gaps);
    const double resumed = chunk.ticks().empty() ? 0 : Seconds(chunk.ticks(0).time());
    trace_.losses.damaged_seconds +=
        std::max(0.0, std::min(resumed, range_.to) - std::max(now_.time, range_.from));
  }
  for (const proto::Tick& tick : chunk.ticks()) AddTick(tick);
  if (chunk.has_end()) {
    const bool capped = chunk.end().reason() == proto::End::SIZE_CAP;
    trace_.ending = capped ? Ending::kSizeCap : Ending::kExited;
  }
}

void TraceBuilder::AddSite(const proto::Site& from) {
  Site site{from.memory(), from.python(), from.thread_origin(), from.launch(),
            from.op(),     from.maker(),  from.holder(),        from.receiver()};
  site.native.reserve(from.addresses_size());
  for (int i = 0; i < std::min(from.addresses_size(), from.modules_size()); ++i) {
    site.native.push_back({from.modules(i) <= UINT16_MAX ? from.modules(i) : 0, from.addresses(i)});
  }
  const auto [entry, added] = site_by_content_.try_emplace(HashOf(site), trace_.sites.size());
  if (added) Append(std::move(site));
  ids_[from.id()].site = entry->second;
}

void TraceBuilder::Append(Site site) {
  trace_.sites.push_back(std::move(site));
  peak_number_of_site_.push_back(0);
}

// A site whose definition was in a damaged chunk still has bytes.
TraceBuilder::SiteId& TraceBuilder::FindId(uint32_t id) {
  if (!ids_.contains(id)) {
    proto::Site unknown;
    unknown.set_id(id);
    AddSite(unknown);
  }
  return ids_[id];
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
  trace_.marks_so_far.Set(NextPoint(), trace_.marks_so_far.Last() + 1);
}

void TraceBuilder::AddTick(const proto::Tick& tick) {
  trace_.ending = Ending::kDied;
  const double time = std::max(now_.time, Seconds(tick.time()));
  if (time > range_.to) trace_.reaches_end = false;
  if (!trace_.reaches_end) return;

  now_.time = time;
  now_.allocated += tick.allocated_kib() * kKiB;
  if (tick.has_system()) now_.system = ToSystem(tick.system());
  if (tick.sample_interval() != 0) trace_.sample_interval = tick.sample_interval();
  ApplyLevels(tick.levels());
  for (const proto::Totals& totals : tick.totals()) {
    trace_.totals[totals.memory()].Set(
        NextPoint(), {totals.in_use(), totals.peak_in_use(), totals.reserved(), totals.limit()});
  }
  for (const proto::Count& count : tick.counts()) {
    Track<int64_t>& track = trace_.counts[{Counter{count.kind()}, count.frame(), count.stage()}];
    track.Set(NextPoint(),
              static_cast<int64_t>(static_cast<uint64_t>(track.Last()) + count.change()));
  }
  if (time < range_.from) return;

  trace_.losses.allocations += tick.lost_allocations();
  trace_.losses.bytes += tick.lost_bytes();
  trace_.losses.other += tick.lost_other();
  trace_.peak_rss = std::max(trace_.peak_rss, now_.system.rss);
  for (const auto& [memory, state] : memories_) NotePeak(memory, time);
  for (const proto::Peak& peak : tick.peaks()) TryPeak(peak);
  if (tick.has_failure()) AddFailure(tick.failure());
  now_is_pending_ = !IsDue(time);
  if (!now_is_pending_) trace_.points.push_back(now_);
  if (trace_.points.size() == kMostPoints) Thin();
}

void TraceBuilder::AddFailure(const proto::Failure& from) {
  Failure failure{now_.time, FindId(from.site()).site, from.requested(), from.recoverable()};
  for (Failure& earlier : trace_.failures) {
    // Scratch space is refused to one op after another, which must not crowd out an error.
    const bool alike = failure.recoverable
                           ? trace_.sites[earlier.site].memory == trace_.sites[failure.site].memory
                           : earlier.site == failure.site && earlier.requested == failure.requested;
    if (alike && earlier.recoverable == failure.recoverable) {
      ++earlier.repeats;
      earlier.last_time = now_.time;
      return;
    }
  }
  if (from.has_largest_free()) failure.largest_free = from.largest_free();
  if (from.has_device_free()) failure.device_free = from.device_free();
  if (from.has_device_total()) failure.device_total = from.device_total();
  failure.region_refused = from.region_refused();
  failure.waited = Seconds(from.waited());
  failure.last_time = now_.time;
  for (const auto& [memory, track] : trace_.totals) failure.totals[memory] = track.Last();
  for (uint32_t site = 0; site < trace_.sites.size(); ++site) {
    const double bytes = trace_.sites[site].levels.Last().bytes;
    if (bytes != 0 && trace_.sites[site].memory != 0) failure.holdings.push_back({site, bytes});
  }
  if (trace_.failures.size() == kMostFailures) {
    trace_.failures.erase(trace_.failures.begin() + kMostFailures / 2);
  }
  trace_.failures.push_back(std::move(failure));
}

void TraceBuilder::ApplyLevels(const proto::Levels& levels) {
  uint32_t id = 0;
  for (int row = 0; row < levels.site_steps_size(); ++row) {
    SetLevel(
        FindId(id += levels.site_steps(row)),
        {Column(levels.bytes(), row), Column(levels.blocks(), row),
         Column(levels.variance(), row) * kKiB * kKiB, Column(levels.allocated_kib(), row) * kKiB});
  }
}

// Goes back to the moment of the peak, and returns.
void TraceBuilder::TryPeak(const proto::Peak& peak) {
  if (Seconds(peak.time()) < range_.from) return;
  std::vector<std::pair<uint32_t, Level>> current;
  uint32_t id = 0;
  for (const uint32_t step : peak.levels().site_steps()) {
    id += step;
    current.emplace_back(id, FindId(id).level).second.allocated = 0;
  }
  ApplyLevels(peak.levels());
  NotePeak(peak.memory(), Seconds(peak.time()));
  for (const auto& [changed, level] : current) SetLevel(FindId(changed), level);
}

// In `level`, `allocated` counts from the tick before.
void TraceBuilder::SetLevel(SiteId& id, const Level& level) {
  Site& site = trace_.sites[id.site];
  MemoryState& memory = memories_[site.memory];
  const Level last = site.levels.Last();
  // The snapshot at the peak is taken lazily: each site saves its level when it first moves.
  if (std::exchange(peak_number_of_site_[id.site], memory.peak_number) != memory.peak_number) {
    site.at_peak = last;
  }
  Level change = level - std::exchange(id.level, level);
  change.allocated = level.allocated;
  memory.live += change.bytes;
  site.levels.Set(NextPoint(), last + change);
}

void TraceBuilder::NotePeak(uint32_t memory, double time) {
  const auto state = memories_.find(memory);
  if (state == memories_.end() || state->second.live <= trace_.peaks[memory].bytes) return;
  trace_.peaks[memory] = {time, state->second.live};
  ++state->second.peak_number;
}

// At even distances, points could fall in step with a sawtooth and make it look like a ramp.
bool TraceBuilder::IsDue(double time) {
  if (time < due_) return false;
  due_ = time + spacing_ * (0.5 + static_cast<double>(jitter_()) / std::minstd_rand::max());
  return true;
}

void TraceBuilder::Thin() {
  const double span = trace_.points.back().time - trace_.points.front().time;
  spacing_ = std::max(2 * span / kMostPoints, 0.001);
  due_ = 0;
  std::vector<Point> kept;
  std::vector<uint32_t> moved;
  for (const Point& point : trace_.points) {
    moved.push_back(kept.size());
    now_is_pending_ = kept.size() + 1 == kMostPoints || !IsDue(point.time);
    if (!now_is_pending_) kept.push_back(point);
  }
  trace_.points = std::move(kept);
  for (Site& site : trace_.sites) site.levels.Renumber(moved);
  for (auto& [key, track] : trace_.counts) track.Renumber(moved);
  for (auto& [memory, track] : trace_.totals) track.Renumber(moved);
  trace_.marks_so_far.Renumber(moved);
}

Trace TraceBuilder::Finish() && {
  if (now_is_pending_) trace_.points.push_back(now_);
  for (size_t index = 0; index < trace_.sites.size(); ++index) {
    Site& site = trace_.sites[index];
    if (peak_number_of_site_[index] != memories_[site.memory].peak_number) {
      site.at_peak = site.levels.Last();
    }
  }
  return std::move(trace_);
}

}  // namespace tfmemtrace
