// The sampled blocks that a walk looks for: those that were born in a stretch of time, and live.
#pragma once

#include <cstdint>
#include <vector>

#include "preload/python/keepers/walk.h"
#include "preload/writer/ledger.h"

namespace tfmemtrace {

// As in trace.proto.
struct KeptBlock {
  uint32_t site;
  uint64_t bytes;
  uint32_t holder;
  uint32_t hops;
  bool of_users;
};

class Survivors {
 public:
  // Takes at most `most`, and only a few of each site. Each then stands for more bytes.
  Survivors(const Ledger& ledger, uint64_t born_from, uint64_t born_to, size_t most);

  // Whether enough of them come from code that left survivors both early and late in that time.
  // Start-up leaves many too, but runs each line once.
  bool pile_up_steadily() const { return steady_; }

  std::span<python::keepers::Target> targets() { return targets_; }

  // Those that are still alive. The address of any other may have been reused during the walk.
  std::vector<KeptBlock> Confirm(const Ledger& ledger) const;

 private:
  uint64_t born_from_;
  uint64_t born_to_;
  bool steady_ = false;
  std::vector<python::keepers::Target> targets_;  // By address.
  std::vector<uint64_t> bytes_;                   // By target.
};

}  // namespace tfmemtrace
