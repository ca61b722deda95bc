// Finds how much of each large block and of each mapping is not resident. An array of zeros takes
// no room until it is written, and none after its pages were given back. Small mappings matter too:
// oneDNN maps 256 KiB for each kernel that it generates, and fills little of it.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "preload/writer/footprint/paced_map.h"
#include "preload/writer/ledger.h"
#include "preload/writer/system/pages.h"
#include "preload/writer/system/resident_high.h"

namespace tfmemtrace {

using BytesBySite = std::map<uint32_t, uint64_t>;  // By site id.

class UntouchedPages {
 public:
  explicit UntouchedPages(const Ledger& ledger) : ledger_(ledger) {}

  // Call each right after the ledger has taken the same event.
  void Allocate(const AllocationEvent& event);
  void Free(uint32_t slot);
  void Move(uint32_t slot);  // It may have another site now.
  void Remap(uintptr_t start, uintptr_t end);

  // The sites whose untouched bytes have changed. Call it once the live sites have their ids.
  BytesBySite TakeChanges(uint64_t now, uint64_t resident, bool has_forked);
  // As of that call: the blocks that are not all resident, each with the `bytes` that are not.
  std::vector<Extent> Parts() const;

 private:
  struct Block {
    Extent extent;
    ResidentRange range;
    uint64_t untouched = 0;  // Of the extent's `bytes`.
    Backoff backoff;
  };

  void Count(Block& block, uint64_t untouched);

  const Ledger& ledger_;
  PacedMap<Block> blocks_{Pacer::FirstLook::kAtOnce};    // By slot.
  PacedMap<Block> mappings_{Pacer::FirstLook::kAtOnce};  // By address.
  ResidentHigh high_;
  BytesBySite sums_;
  BytesBySite written_;  // The sums at the last TakeChanges, of the sites that have changed since.
};

}  // namespace tfmemtrace
