// Causes that allocations do not show: shared memory, pages that are touched or copied late, and
// threads and processes that pile up.
#include <algorithm>

#include "tools/analysis/diagnosis/rules.h"

namespace tfmemtrace {
namespace {

MemoryKind MemoryKindOf(const Evidence& evidence) {
  return evidence.process().MemoryOf(evidence.finding().owner).kind;
}

fact::Crowd CrowdOf(MemoryKind kind, const OwnerKey& owner, const Series& series, size_t point) {
  return {kind, series[point].blocks, series[point].bytes, owner.location};
}

fact::Crowd OwnCrowd(const Evidence& evidence) {
  const Finding& finding = evidence.finding();
  return CrowdOf(MemoryKindOf(evidence), finding.owner, finding.series, finding.rise.last);
}

bool OwnBlocksPileUp(const Evidence& evidence) {
  return BlocksPileUp(evidence.finding().series, evidence.process().clock, evidence.finding().rise);
}

std::optional<Diagnosis> CrowdComesAndGoes(const Evidence& evidence) {
  const bool is_measured = evidence.process().MemoryOf(evidence.finding().owner).IsMeasured();
  return is_measured ? PeaksRise(evidence) : std::nullopt;
}

std::optional<Diagnosis> SharedMemory(const Evidence& evidence) {
  if (MemoryKindOf(evidence) != MemoryKind::kShared) return {};
  if (!OwnBlocksPileUp(evidence)) {
    return Diagnosis{"shared-memory-filling",
                     "shared memory, or a file on tmpfs, that keeps filling",
                     {},
                     "What is written to a shared segment, or to a file in /dev/shm or another "
                     "tmpfs, stays in RAM and counts against the job's limit.",
                     "Make it smaller, or put it on a disk."};
  }
  return Diagnosis{
      "shared-memory",
      "shared memory that is never released",
      {OwnCrowd(evidence)},
      "A segment, or a file in /dev/shm or another tmpfs, stays in RAM until it has been unlinked "
      "and every process has closed and unmapped it. It counts against the job's limit.",
      "Call unlink() as well as close() on each segment. Copy what you keep out of a shared batch, "
      "and drop the batch."};
}

std::optional<Diagnosis> CopyOnWrite(const Evidence& evidence) {
  if (MemoryKindOf(evidence) != MemoryKind::kCopied) return {};
  const bool in_python = evidence.Commonest(&Site::python) != 0;
  return Diagnosis{
      "copy-on-write",
      "inherited data that forked workers copy",
      {},
      std::string("This line built the data before the fork. A page is shared only until it is "
                  "written to (copy-on-write)") +
          (in_python ? ", and merely reading a Python object writes to its reference count." : "."),
      in_python ? "Keep the data in a few NumPy arrays, not in many objects, and do not write to "
                  "them. Call gc.freeze() before the fork, so that the collector leaves them alone."
                : "Leave the data unchanged after the fork, or put it in shared memory."};
}

std::optional<Diagnosis> Children(const Evidence& evidence) {
  if (MemoryKindOf(evidence) != MemoryKind::kChildren) return {};
  if (!OwnBlocksPileUp(evidence)) {
    return Diagnosis{"untraced-child",
                     "a child process that grows, and has no trace",
                     {},
                     "This line starts a process whose allocations were not seen. It may be linked "
                     "statically, or run without LD_PRELOAD.",
                     "Trace that program by itself."};
  }
  return Diagnosis{"processes-pile-up",
                   "processes that pile up",
                   {OwnCrowd(evidence)},
                   "This line starts ever more processes, and the earlier ones are still running.",
                   "Close and join each pool or process when its work is done, or reuse one."};
}

Diagnosis ThreadsPileUp(std::string title, const Fact& threads) {
  return {
      "threads-pile-up",
      std::move(title),
      {threads},
      "Ever more threads are started, and the earlier ones never end. Each keeps its stack, and "
      "all that it refers to.",
      "Stop and join each thread when its work is done, or reuse one. A thread that waits on a "
      "full queue has to be woken first.",
      Scope::kAnyLine};
}

std::optional<Diagnosis> Stacks(const Evidence& evidence) {
  if (MemoryKindOf(evidence) != MemoryKind::kStacks) return {};
  // The job cannot join those. They end with their iterator.
  if (evidence.IsThreadsOfPipeline() && evidence.Rising(Counter::kLiveIterators)) return {};
  if (OwnBlocksPileUp(evidence)) return ThreadsPileUp("threads that pile up", OwnCrowd(evidence));
  return Diagnosis{"deep-stacks",
                   "stacks that keep growing",
                   {},
                   "The threads that this line starts use ever more of their stacks.",
                   "Look for a recursion that does not end."};
}

// The threads of v1 writers pile up too, but the job cannot join them.
std::optional<Diagnosis> WritersOpen(const Evidence& evidence) {
  if (evidence.ShareInLibrary({"/event_file_writer.py:__init__", ":create_summary_file_writer"}) <
      0.25) {
    return {};
  }
  return Diagnosis{"writers-not-closed",
                   "summary writers that are never closed",
                   {},
                   "Each writer has a queue and an open file until it is closed.",
                   "Make one writer before the loop, and close it at the end."};
}

// The blocks were made by threads whose number rises with them.
std::optional<Diagnosis> HeldByThreads(const Evidence& evidence) {
  if (evidence.IsKeptAsData()) return {};
  const Process& process = evidence.process();
  const Window rise = evidence.finding().rise;
  for (const Owner& owner : process.owners) {
    if (process.MemoryOf(owner).kind != MemoryKind::kStacks || !owner.location ||
        !BlocksKeepRising(owner.series, process.clock, rise)) {
      continue;
    }
    const double share = evidence.Share([&](const Site& site) {
      return process.python.Of(site.thread_origin).user_line == owner.location;
    });
    if (share < kMost) continue;
    return ThreadsPileUp("what threads that pile up have made",
                         CrowdOf(MemoryKind::kStacks, owner, owner.series, rise.last));
  }
  return {};
}

// The blocks were made elsewhere, and are kept by ever more threads.
std::optional<Diagnosis> KeptByThreads(const Evidence& evidence) {
  const Keeper* keeper = evidence.keeper();
  if (keeper == nullptr) return {};
  const bool in_registry =
      keeper->path[0].name == "threading" && keeper->Stem().back().Is("_active");
  const uint32_t first = evidence.process().trace.walks.front().threads;
  const uint32_t now = evidence.finding().walk->threads;
  // A pool of workers that each leak has many threads too, but no more than before.
  if (!in_registry && (keeper->threads < 3 || now < first + keeper->threads / 2)) return {};
  return ThreadsPileUp("what threads that pile up keep", fact::PythonThreads{now});
}

std::optional<Diagnosis> PagesTouched(const Evidence& evidence) {
  const Finding& finding = evidence.finding();
  if (MemoryKindOf(evidence) == MemoryKind::kReserved) {
    return Diagnosis{
        "pages-touched",
        "reserved memory that is being filled",
        {},
        "This line only reserved the range, and its pages take room as they are written. If an "
        "allocator hands the range out, other lines may be the ones that fill it.",
        "Reserve no more than the job can afford, or look for what keeps that allocator's blocks."};
  }
  if (!finding.room_left) return {};
  return Diagnosis{"pages-touched",
                   "a large array that is being filled",
                   {fact::Capacity{finding.bytes + *finding.room_left}},
                   "It was allocated at once, but its pages take room only as they are written. It "
                   "grows until all of it has been touched.",
                   "Lower its capacity to what the job can afford, or use a smaller type."};
}

}  // namespace

std::vector<Rule> FootprintRules() {
  return {CopyOnWrite, CrowdComesAndGoes, SharedMemory,  Children,    Stacks,
          WritersOpen, HeldByThreads,     KeptByThreads, PagesTouched};
}

}  // namespace tfmemtrace
