// The part of a job's footprint that allocations do not show. The writer measures it at each tick,
// and the ledger keeps it as the levels of sites, in memories of their own.
#pragma once

#include "preload/writer/footprint/bequests.h"
#include "preload/writer/footprint/children.h"
#include "preload/writer/footprint/segments.h"
#include "preload/writer/footprint/stacks.h"
#include "preload/writer/footprint/untouched.h"

namespace tfmemtrace {

class Footprint {
 public:
  Footprint(Ledger& ledger, bool forked)
      : untouched_(ledger),
        segments_(ledger),
        stacks_(ledger),
        children_(ledger),
        forked_(forked) {}

  // After a late start.
  void AdoptChildren() { children_.Adopt(); }

  // Takes the events of the ring, but for frees. Each of these follows the same call of the ledger.
  void Consume(const void* record);
  void Free(uint32_t slot) { untouched_.Free(slot); }
  void ForgetMappings();

  // Before a tick. A process that is not `worth_tracing` is spared the costly looks.
  void Survey(uint64_t now, bool worth_tracing);
  // Before the last tick of a process that exits, or calls exec.
  void Finish(uint64_t now, bool exits);

  // Whether this alone makes the process more than a helper.
  bool IsWorthTracing(uint64_t least_bytes) const;

  // Call it once the live sites have their ids.
  BytesBySite TakeUntouched(uint64_t now, uint64_t resident) {
    return untouched_.TakeChanges(now, resident, HasForked());
  }
  std::vector<Extent> UntouchedParts() const { return untouched_.Parts(); }
  uint64_t children_bytes() const { return children_.unrecorded_bytes(); }

 private:
  bool HasForked() const { return forked_ || children_.has_forked(); }
  void Inherit();
  void Bequeath(uint64_t now);

  UntouchedPages untouched_;
  Segments segments_;
  ThreadStacks stacks_;
  Children children_;
  Bequests bequests_;
  bool forked_;
  bool is_needed_by_heir_ = false;
  uint64_t next_inheritance_ = 0;
  uint64_t next_bequest_ = 0;
};

}  // namespace tfmemtrace
