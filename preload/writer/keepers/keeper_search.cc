#include "preload/writer/keepers/keeper_search.h"

#include <sys/prctl.h>

#include <algorithm>
#include <charconv>

#include "preload/base/own_memory.h"
#include "preload/base/settings.h"
#include "preload/base/system_calls.h"
#include "preload/channel/facts.h"
#include "preload/channel/thread_state.h"
#include "preload/writer/system/files.h"
#include "preload/writer/system/system_probe.h"
#include "preload/writer/thread.h"

namespace tfmemtrace {
namespace {

using python::keepers::AddressRange;

constexpr std::string_view kCapability = "python.keepers";
constexpr size_t kReferencesPerTarget = 8;

// In milliseconds. The span doubles after each walk, so a sawtooth is soon left alone.
constexpr uint64_t kFirstSpan = 1000;
constexpr uint64_t kLongestSpan = 512'000;
constexpr uint64_t kRecordInterval = 100;

// Walks may take 0.2% of the run. They get an advance, or a job would have to leak for four minutes
// before it had earned one.
constexpr uint64_t kRunPerPause = 500;
constexpr uint64_t kAdvanceMilliseconds = 1500;
constexpr uint64_t kShortestPauseMilliseconds = 20;

// A walk's tables must not be what gets the job killed.
constexpr uint64_t kLeastRoom = 64 << 20;
constexpr uint64_t kShareOfRoom = 8;

// A target takes up to about 200 bytes of the trace, and a walk must fit well within a small cap.
size_t MostTargets() {
  return std::min<uint64_t>(python::keepers::kMostTargets, GetSettings().max_trace_bytes >> 10);
}

// Private, writable and anonymous: so no file is read, and no device's memory.
std::vector<AddressRange> HeapRanges() {
  std::vector<AddressRange> ranges;
  // Only glibc says where a block ends. Reading past that would credit an object with its
  // neighbours.
  if (std::string_view(AllocatorFile()).find("/libc.so") == std::string_view::npos) return ranges;
  const std::string maps = ReadFile("/proc/thread-self/maps");
  for (const std::string_view line : Split(maps, '\n')) {
    const bool anonymous = line.find(" 00:00 0") != line.npos && line.find('/') == line.npos;
    if (!anonymous || line.find(" rw-p ") == line.npos) continue;
    AddressRange range;
    const char* dash = std::from_chars(line.begin(), line.end(), range.start, 16).ptr;
    std::from_chars(dash + 1, line.end(), range.end, 16);
    if (!ranges.empty() && ranges.back().end >= range.start) {
      ranges.back().end = std::max(ranges.back().end, range.end);
    } else {
      ranges.push_back(range);
    }
  }
  return ranges;
}

}  // namespace

KeeperSearch::KeeperSearch()
    : enabled_(GetSettings().keepers && python::keepers::HasPython()),
      span_(kFirstSpan),
      looks_(kRunPerPause, kRecordInterval) {}

// A walk may wait for the GIL for any time, so one that is under way keeps its memory.
KeeperSearch::~KeeperSearch() {
  // NOLINTNEXTLINE(bugprone-unused-return-value)
  if (!has_result()) static_cast<void>(job_.release());
}

uint64_t KeeperSearch::AllowedPause(uint64_t now) const {
  const uint64_t earned = kAdvanceMilliseconds + now / kRunPerPause;
  const uint64_t left = earned - std::min(earned, paused_ / 1000);
  return std::min(left, python::keepers::kLongestPauseMilliseconds);
}

void KeeperSearch::Consider(const Ledger& ledger, uint64_t now, uint64_t since, uint64_t room) {
  if (!enabled_ || now < next_record_) return;
  next_record_ = now + kRecordInterval;
  pile_up_.Record(now, ledger.keepable_bytes());
  if (job_ || now < next_look_ || room < kLeastRoom) return;
  if (GetSettings().walk_always) {
    return Start({ledger, 0, now + 1, MostTargets()}, python::keepers::kLongestPauseMilliseconds,
                 room);
  }
  if (AllowedPause(now) < kShortestPauseMilliseconds) return;
  if (std::optional<Survivors> survivors = FindSurvivors(ledger, now, since)) {
    Start(std::move(*survivors), AllowedPause(now), room);
  }
}

// Of the longest rise. Its last quarter is left out, as the working set is among those blocks.
std::optional<Survivors> KeeperSearch::FindSurvivors(const Ledger& ledger, uint64_t now,
                                                     uint64_t since) {
  uint64_t longest = 0;
  for (uint64_t span = span_; since + span <= now; span += span / 2) {
    if (pile_up_.Rises(now, span)) longest = span;
  }
  if (longest == 0) return std::nullopt;
  looks_.BeginTurn();
  Survivors survivors(ledger, now - longest, now - longest / 4, MostTargets());
  next_look_ = now + looks_.EndTurn();
  return survivors.pile_up_steadily() ? std::optional(std::move(survivors)) : std::nullopt;
}

void KeeperSearch::Start(Survivors survivors, uint64_t pause, uint64_t room) {
  if (const char* why = python::keepers::Unsupported()) {
    NoteUnavailable(kCapability, why);
    enabled_ = false;
    return;
  }
  job_.reset(new Job{std::move(survivors), HeapRanges()});
  job_->references.resize(MostTargets() * kReferencesPerTarget);
  job_->request = {.targets = job_->survivors.targets(),
                   .heap = job_->heap,
                   .references = job_->references,
                   .pause_milliseconds = pause,
                   .spare_bytes = room / kShareOfRoom,
                   .exhaustive = GetSettings().walk_always};
  if (SpawnOwnThread(job_->thread, Run, job_.get())) return;
  NoteUnavailable(kCapability, "no thread could be started");
  job_.reset();
  enabled_ = false;
}

void* KeeperSearch::Run(void* job) {
  ++t_thread.suspended;
  t_is_own_thread = true;
  prctl(PR_SET_NAME, "tfmemtrace-walk");
  pthread_detach(pthread_self());
  Job& own = *static_cast<Job*>(job);
  own.outcome = python::keepers::Walk(own.request);
  own.done.store(true, std::memory_order_release);  // Pairs with has_result.
  return nullptr;
}

std::optional<FinishedWalk> KeeperSearch::Finish(const Ledger& ledger, uint64_t now) {
  const std::unique_ptr<Job> job = std::move(job_);
  const python::keepers::Outcome& outcome = job->outcome;
  paused_ += outcome.pause_microseconds;
  next_look_ = now + (GetSettings().walk_always ? kRecordInterval : span_);
  if (outcome.refusal != nullptr) NoteUnavailable(kCapability, outcome.refusal);
  if (outcome.pause_microseconds == 0) return std::nullopt;
  span_ = std::min(2 * span_, kLongestSpan);
  job->references.resize(outcome.references);
  return FinishedWalk{now, outcome, std::move(job->references), job->survivors.Confirm(ledger)};
}

}  // namespace tfmemtrace
