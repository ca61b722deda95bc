// One process's trace, with its bytes attributed. It holds views into itself, so it never moves.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tools/analysis/model/owners.h"
#include "tools/analysis/model/work.h"

namespace tfmemtrace {

struct Process {
  // See PythonCode for `user_code`.
  Process(Trace loaded, const std::vector<std::string>& user_code);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  double WorkSeconds() const { return clock.Seconds(work); }

  // Whether the work is long enough for a verdict.
  bool CanBeJudged() const { return CanJudge(work); }
  bool CanJudge(Window window) const;

  // Whether the end of its trace may show the script freeing its memory.
  bool TearsDown() const { return trace.ending == Ending::kExited && trace.reaches_end; }

  // The last point of `busy` before the teardown of `held`. It is a later one if the `resident`
  // bytes of the points go on rising.
  size_t EndOfWork(const Series& held, Window busy,
                   const std::function<double(size_t)>& resident) const;

  Memory MemoryOf(const OwnerKey& owner) const { return trace.catalog.MemoryOf(owner.memory); }

  // For the total of memory 0, that is all of RAM.
  bool IsPartOfTotal(const OwnerKey& owner, uint32_t memory) const {
    return memory != 0 ? owner.memory == memory : MemoryOf(owner).IsRam();
  }

  Trace trace;  // It has at least one point.
  Clock clock;
  PythonCode python;
  mutable NativeCode native;  // A cache.
  Window work;
  Effort effort;
  size_t last_busy = 0;  // The point that stands for "at the end": before any teardown.
  std::vector<StageFamily> growing_families;
  std::vector<Owner> owners;
  Series ram;  // Live bytes in its own RAM: neither on a device, nor Memory::IsOutside.

  // See LabelProcesses.
  std::string label;  // Tells it from the other processes of the run.
  std::string role;   // "worker 1", "rank 3" or nothing. The same in every run of a job.
  const Process* parent = nullptr;  // If that was traced, and has the same role.

  bool was_killed = false;     // For memory, as the kernel's own count shows.
  bool death_matters = false;  // It died, and was not just a steady worker that its parent ended.
};

using Processes = std::vector<std::unique_ptr<Process>>;

}  // namespace tfmemtrace
