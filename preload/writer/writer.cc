#include "preload/writer/writer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "preload/base/next.h"
#include "preload/base/own_memory.h"
#include "preload/base/settings.h"
#include "preload/base/system_calls.h"
#include "preload/channel/channel.h"
#include "preload/channel/context.h"
#include "preload/devices/watcher.h"
#include "preload/python/python.h"
#include "preload/unwind/unwinder.h"
#include "preload/writer/exit_line.h"
#include "preload/writer/system/files.h"
#include "preload/writer/thread.h"

namespace tfmemtrace {
namespace {

// Ticks come faster at first, so that a short run has enough of them to be judged. A process that
// is level needs fewer.
constexpr uint64_t kEarlyMilliseconds = 30'000;
constexpr uint64_t kEarlyLevelMilliseconds = 3000;
constexpr uint64_t kEarlyTickMilliseconds = 50;
constexpr uint64_t kTickMilliseconds = 200;
// A large block gets a tick at once if it sets a new peak. Below the peak it can still be fatal, so
// it gets one too, but at most this often.
constexpr uint64_t kUrgentTickMilliseconds = 1000;
constexpr uint64_t kLateMilliseconds = 25;
constexpr uint64_t kThreadCheckMilliseconds = 500;
constexpr uint64_t kImportPauseMilliseconds = 2000;  // TensorFlow may load libraries this long.
constexpr uint64_t kLeastScriptMilliseconds = 1000;
constexpr uint64_t kOwnThreads = 2;
constexpr uint64_t kWorkPerOldAge = 8;  // A working set is younger than this share of the work.

// Together these keep a chunk within framing::kMaxChunkBytes.
constexpr size_t kChunkBytes = 512 << 10;
constexpr size_t kEntriesPerTick = 20'000;

// In frames, of about 60 bytes each.
constexpr size_t kBacklog = 12'000;
constexpr size_t kExactBacklog = 3'000'000;

// Python by itself holds about as much as a helper may, so luck would decide whether the script
// that the user started gets a verdict.
bool IsUsersScript(uint64_t time) {
  return time >= kLeastScriptMilliseconds && python::IsFound() && IsFirstProcess();
}

// Whether the note gets even a small process a trace. If another malloc hides the heap, every
// process looks small, and the report should say why.
bool ForcesTrace(const Record<NoteEvent>& note) {
  const std::string_view name = note.text().substr(0, note.event.name_size);
  return note.event.kind == NoteKind::kMark ||
         (note.event.kind == NoteKind::kUnavailable && name == "heap");
}

bool IsImport(const FrameEvent& frame) {
  return frame.function == HashBytes(python::kImportFunction);
}

IntervalControl::Clocks ReadClocks(uint64_t now) {
  return {now, ClockMilliseconds(CLOCK_PROCESS_CPUTIME_ID)};
}

uint64_t JobCpuTime() {
  const uint64_t own = ClockMilliseconds(CLOCK_THREAD_CPUTIME_ID);
  return std::max(ClockMilliseconds(CLOCK_PROCESS_CPUTIME_ID), own) - own;
}

// Our own growth must not count: more samples would bring more of it.
uint64_t JobResident(const SystemSample& system) {
  const uint64_t others = system.rss_files + system.profiler + g_channel.ring.touched();
  return system.rss - std::min(system.rss, others);
}

ProcessFacts DescribeProcess(bool forked, const SystemProbe& probe) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return {.run = GetSettings().run.substr(0, framing::kMaxTextBytes),
          .host = host.data(),
          .pid = static_cast<uint32_t>(getpid()),
          .parent_pid = static_cast<uint32_t>(getppid()),
          .start_unix_ms = g_channel.start_unix_ms(),
          .executable = RealPath("/proc/thread-self/exe"),
          .directory = GetSettings().starting_directory,
          .late = IsLoadedLate(),
          .forked = forked,
          .exact = g_channel.exact(),
          .allocator = AllocatorFile(),
          .kill_counter = probe.kill_counter()};
}

}  // namespace

Writer::Writer(WriterRequests& requests, bool forked)
    : requests_(requests),
      footprint_(ledger_, forked),
      interval_(ReadClocks(0)),
      frames_(g_channel.exact() ? kExactBacklog : kBacklog,
              [this](const FrameEvent& frame) {
                encoder_.Add(frame);
                FlushIfLarge();
              }),
      worth_tracing_(g_channel.exact() || (IsLoadedLate() && !forked)) {
  encoder_.Add(DescribeProcess(forked, probe_));
  if (IsLoadedLate() && !forked) footprint_.AdoptChildren();
}

const std::string& Writer::Run() {
  while (true) {
    const uint32_t round = g_channel.BeginRound();
    const bool woken = std::exchange(last_round_, round) != round;
    const bool more = RunRound(g_channel.Now(CLOCK_MONOTONIC), woken);
    if (!more) g_channel.Close();
    if (!more || may_exec_) cap_.Abandon();
    g_channel.EndRound(round);
    if (!more) return final_message_;
    if (!may_exec_) cap_.Work(encoder_.bytes());
    const uint64_t now = g_channel.Now(CLOCK_MONOTONIC);
    if (now < next_tick_) g_channel.WaitForWakeup(round, next_tick_ - now);
  }
}

bool Writer::RunRound(uint64_t now, bool woken) {
  // Read before the ring is drained, so that the trace has all that came before the request.
  bool finish = requests_.finish;
  const bool checkpoint = may_exec_ = requests_.checkpoint.exchange(false);
  const bool flush = requests_.flush.exchange(false);
  worth_tracing_ |= flush;
  if (now >= next_thread_check_) {
    finish = finish || OnlyOwnThreadsRemain(kOwnThreads);
    next_thread_check_ = now + kThreadCheckMilliseconds;
  }
  const bool due = now >= next_tick_;
  const bool walked = keepers_.has_result();
  Drain();
  AdaptInterval(now);
  FindKeepers(now, walked);
  const bool urgent =
      std::exchange(urgent_, false) && (ledger_.has_new_peak() || now >= next_urgent_tick_);
  if (urgent && !ledger_.has_new_peak()) next_urgent_tick_ = now + kUrgentTickMilliseconds;
  if (finish || checkpoint) {
    footprint_.Finish(now, finish && !requests_.detach);
    probe_.Hurry();
  }
  const bool is_awaited = flush || urgent || finish || checkpoint;
  if (is_awaited || due) CutTick(now, is_awaited || woken ? Cut::kNow : Cut::kRoutine);
  if (worth_tracing_ && (finish || checkpoint)) {
    encoder_.Add(!finish            ? EndReason::kExec
                 : requests_.detach ? EndReason::kDetached
                                    : EndReason::kExit);
  }
  // A tick after an End tells readers that the exec failed, so hold the next one back.
  if (checkpoint) next_tick_ = now + kTickMilliseconds;
  // The early ticks share a write.
  if (woken || is_awaited || next_tick_ > flush_by_) {
    Flush();
    if (worth_tracing_) flush_by_ = last_tick_ + kTickMilliseconds;
  }
  if (finish && !stopped_ && file_.is_open()) final_message_ = ClaimExitLine();
  return !finish && !stopped_;
}

void Writer::Drain() {
  const uint64_t lost_unmaps = g_channel.losses.unmaps.load();
  const bool whole = g_channel.ring.Drain([this](const void* record) { Consume(record); });
  g_channel.addresses.SweepUnsent(g_channel.ring.consumed(), [this](uint32_t slot) {
    if (IsTickFull()) CutTick(last_tick_, Cut::kPast);
    Free(slot);
  });
  // Until the ring is drained, it may still hold a mapping whose end was lost.
  if (lost_unmaps == 0 || !whole) return;
  ledger_.ForgetMappings();
  footprint_.ForgetMappings();
  g_channel.losses.unmaps -= lost_unmaps;
  tick_.lost_other += lost_unmaps;
}

void Writer::Consume(const void* record) {
  const auto& header = *static_cast<const EventHeader*>(record);
  // Events carry their own time, so a writer that ran late still cuts ticks in the right places.
  if (header.time > next_tick_ + kLateMilliseconds) CutTick(header.time - 1, Cut::kPast);
  ledger_.SetTime(header.time);
  switch (header.type) {
    case EventType::kAllocation:
      ledger_.Allocate(As<AllocationEvent>(record));
      interval_.CountSample();
      if (As<AllocationEvent>(record).event.origin.in_framework_import) last_import_ = header.time;
      urgent_ |= As<AllocationEvent>(record).event.size >= kUrgentBytes;
      break;
    case EventType::kFree:
      Free(As<FreeEvent>(record).event.slot);
      break;
    case EventType::kHandOff:
      ledger_.HandOff(As<HandOffEvent>(record).event, header.time);
      break;
    case EventType::kUse:
      ledger_.Use(As<UseEvent>(record).event, header.time);
      break;
    case EventType::kMap:
      ledger_.Map(As<MapEvent>(record));
      urgent_ |= As<MapEvent>(record).event.size >= kUrgentBytes;
      break;
    case EventType::kUnmap:
      ledger_.Unmap(As<UnmapEvent>(record).event);
      break;
    case EventType::kFailure:
      Fail(As<FailureEvent>(record));
      break;
    case EventType::kText:
      encoder_.Add(As<TextEvent>(record));
      break;
    case EventType::kFrame:
      frames_.Add(As<FrameEvent>(record).event);
      if (IsImport(As<FrameEvent>(record).event)) last_import_ = header.time;
      break;
    case EventType::kOp:
      encoder_.Add(As<OpEvent>(record));
      break;
    case EventType::kStage:
      frames_.Require(As<StageEvent>(record).event.built_at);
      encoder_.Add(As<StageEvent>(record));
      break;
    case EventType::kNode:
      encoder_.Add(As<NodeEvent>(record));
      break;
    case EventType::kGraph:
      encoder_.Add(As<GraphEvent>(record));
      break;
    case EventType::kCount: {
      const CountEvent& count = As<CountEvent>(record).event;
      frames_.Require(count.frame);
      tick_.counts[{count.counter, count.frame, count.stage}] += count.change;
      break;
    }
    case EventType::kNote:
      encoder_.Add(As<NoteEvent>(record));
      worth_tracing_ |= ForcesTrace(As<NoteEvent>(record));
      break;
    case EventType::kSegment:
    case EventType::kChild:
    case EventType::kThread:
    case EventType::kThreadStart:
      break;
  }
  footprint_.Consume(record);
  keepers_.Observe(ledger_.keepable_bytes());
  if (IsTickFull()) CutTick(header.time, Cut::kPast);
  FlushIfLarge();
}

void Writer::Free(uint32_t slot) {
  ledger_.Free(slot);
  footprint_.Free(slot);
}

void Writer::Fail(const Record<FailureEvent>& record) {
  Site& site = ledger_.Intern(record.event.origin, record.stack());
  RefreshDefinitions();
  Define(site);
  tick_.failure = record.event.failure;
  tick_.failure_site = site.id;
  CutTick(record.header.time, Cut::kNow);
}

void Writer::AdaptInterval(uint64_t now) {
  if (GetSettings().sample_interval) return;
  const SystemSample& system = probe_.last();
  IntervalControl::Usage usage{.live = static_cast<uint64_t>(ledger_.live_bytes()),
                               .old = old_bytes_,
                               .resident = job_resident_,
                               .heap = system.heap.in_use,
                               .phase_age = now - std::min(now, requests_.phase_start.load()),
                               .is_starting = IsStarting(now),
                               .is_ending = system.python_finalizing};
  for (const Totals& totals : written_totals_) usage.pools += totals.in_use;
  g_channel.interval.store(interval_.Adapt(ReadClocks(now), usage), std::memory_order_relaxed);
}

void Writer::FindKeepers(uint64_t now, bool walked) {
  if (walked) {
    const std::optional<FinishedWalk> walk = keepers_.Finish(ledger_, now);
    if (walk) encoder_.Add(*walk);
    FlushIfLarge();
  }
  const SystemSample& system = probe_.last();
  if (!worth_tracing_ || system.python_finalizing) return;
  const uint64_t room = system.limit.limit - std::min(system.limit.limit, system.limit.usage);
  const uint64_t since = IsStarting(now) ? now : last_import_.value_or(0);
  keepers_.Consider(ledger_, now, since, system.limit.limit != 0 ? room : UINT64_MAX);
}

// A process may import TensorFlow, or inherit it, and never run an op.
bool Writer::IsStarting(uint64_t now) const {
  return g_tensorflow.IsStarting() && last_import_ &&
         now < *last_import_ + kImportPauseMilliseconds;
}

bool Writer::IsTickFull() const {
  return ledger_.changed_sites() + tick_.counts.size() >= kEntriesPerTick;
}

void Writer::CutTick(uint64_t time, Cut cut) {
  tick_.time = last_tick_ = std::max(time, last_tick_);
  const uint64_t early_for = interval_.is_level() ? kEarlyLevelMilliseconds : kEarlyMilliseconds;
  const bool early = time < requests_.phase_start + early_for && !IsStarting(time);
  next_tick_ = last_tick_ + (early ? kEarlyTickMilliseconds : kTickMilliseconds);
  ledger_.SetTime(tick_.time);
  if (cut != Cut::kPast) footprint_.Survey(tick_.time, worth_tracing_);
  worth_tracing_ = worth_tracing_ || ledger_.host_peak() >= kWorthTracingBytes ||
                   DescribeMemory(1) || footprint_.IsWorthTracing(kWorthTracingBytes) ||
                   IsUsersScript(time);
  // A helper's changes stay in the ledger, in case it turns out to be more.
  if (!worth_tracing_ && !IsTickFull()) return;

  const bool is_high = (cut != Cut::kPast && ReadSystem()) || ledger_.has_new_peak();
  // Ticks are most of a long trace, so every other one is only a pulse. But a job is killed at a
  // new high, and a longer gap would pass for a notebook's pause.
  was_pulse_ = !was_pulse_ && cut == Cut::kRoutine && !is_high &&
               time >= requests_.phase_start + kEarlyMilliseconds;
  if (was_pulse_) {
    encoder_.AddPulse(tick_.time, *std::exchange(tick_.system, std::nullopt));
  } else {
    WriteTick(cut);
  }
  FlushIfLarge();
}

// Returns whether RSS or the limit's usage is at a new high.
bool Writer::ReadSystem() {
  SystemSample& system =
      tick_.system.emplace(probe_.Sample(tick_.time, OwnHeapBytes(), job_resident_));
  system.children = footprint_.children_bytes();
  // A walk's pages would pass for a swing, and for a record that a slow leak has yet to break.
  if (!keepers_.is_walking()) job_resident_ = JobResident(system);
  const bool is_high = system.rss > peak_rss_ || system.limit.usage > peak_usage_;
  peak_rss_ = std::max(peak_rss_, system.rss);
  peak_usage_ = std::max(peak_usage_, system.limit.usage);
  return is_high;
}

void Writer::WriteTick(Cut cut) {
  RefreshDefinitions();
  tick_.changes = ledger_.TakeChanges();
  for (const SiteLevel& entry : tick_.changes.levels) Define(*entry.site);
  for (const Peak& peak : tick_.changes.peaks) {
    for (const SiteLevel& entry : peak.levels) Define(*entry.site);
  }
  tick_.untouched = footprint_.TakeUntouched(tick_.time, job_resident_);
  if (cut != Cut::kPast) {
    PollTotals();
    const uint64_t cpu_time = JobCpuTime();
    if (cpu_time > written_cpu_time_) tick_.cpu_time = written_cpu_time_ = cpu_time;
  }
  if (ledger_.IsCensusDue()) tick_.ages = ledger_.TakeAges(footprint_.UntouchedParts());
  if (tick_.ages && !GetSettings().sample_interval) {
    const uint64_t work = tick_.time - std::min(tick_.time, last_import_.value_or(0));
    old_bytes_ = ledger_.BytesOlderThan(work / kWorkPerOldAge);
  }
  const uint64_t interval = g_channel.interval.load(std::memory_order_relaxed);
  if (std::exchange(written_interval_, interval) != interval) tick_.sample_interval = interval;
  tick_.lost_allocations = g_channel.losses.allocations.exchange(0);
  tick_.lost_bytes = g_channel.losses.bytes.exchange(0);
  tick_.lost_other += g_channel.losses.facts.exchange(0);
  encoder_.Add(tick_);
  tick_ = {};
}

void Writer::RefreshDefinitions() {
  if (modules_.Refresh()) {
    ForgetFrameRules();
    ledger_.SeparateNewSites();
  }
  if (modules_.has_cuda_driver()) cuda::StartWatching();
  while (const auto memory = DescribeMemory(written_totals_.size() + 1)) {
    if (IsMeasured(written_totals_.size() + 1)) break;
    written_totals_.push_back({static_cast<MemoryId>(written_totals_.size() + 1)});
    encoder_.Add(written_totals_.back().memory, *memory);
  }
}

void Writer::Define(Site& site) {
  if (site.id != 0) return;
  const Origin& origin = site.origin;
  if (IsMeasured(origin.memory) && !defined_measured_[origin.memory]) {
    defined_measured_[origin.memory] = true;
    if (const auto memory = DescribeMemory(origin.memory)) encoder_.Add(origin.memory, *memory);
  }
  for (const Id frame : {origin.python, origin.thread_origin, origin.launch, site.receiver}) {
    frames_.Require(frame);
  }
  encoder_.Add(site, modules_);
  FlushIfLarge();
}

void Writer::PollTotals() {
  for (Totals& written : written_totals_) {
    const Memory& memory = MemoryTotals(written.memory);
    const Totals now{written.memory,  memory.in_use, memory.peak_in_use,
                     memory.reserved, memory.limit,  memory.device.LoadOr(written.device)};
    if (std::exchange(written, now) != now) tick_.totals.push_back(now);
  }
}

void Writer::FlushIfLarge() {
  if (encoder_.bytes().size() >= kChunkBytes) Flush();
}

void Writer::Flush() {
  if (encoder_.bytes().empty() || (!worth_tracing_ && encoder_.bytes().size() < kChunkBytes))
    return;
  worth_tracing_ = true;
  const Settings& settings = GetSettings();
  if (!stopped_ && file_.is_open() && !cap_.MakeRoom(encoder_.bytes())) {
    encoder_.Clear();
    encoder_.Add(EndReason::kSizeCap);
    file_.Append(encoder_.bytes());
    Stop("the trace reached its size cap; TFMEMTRACE_MAX_SIZE raises it");
  }
  if (!stopped_ && !((file_.is_open() || file_.Create(settings.directory, settings.run)) &&
                     file_.Append(encoder_.bytes()))) {
    Stop(file_.error());
  }
  if (!stopped_) requests_.path = file_.path().c_str();
  encoder_.Clear();
}

void Writer::Stop(const std::string& reason) {
  stopped_ = true;
  final_message_ = "tracing stopped: " + reason;
}

}  // namespace tfmemtrace
