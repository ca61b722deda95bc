// The live blocks and mappings, summed by site. Short-lived blocks cancel out: a tick mentions only
// the sites that hold or held something, however many blocks came and went since the last one.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <span>
#include <unordered_set>
#include <vector>

#include "preload/channel/address_set.h"
#include "preload/channel/events.h"
#include "preload/writer/ages.h"
#include "preload/writer/id_index.h"
#include "preload/writer/slot_map.h"
#include "proto/framing.h"

namespace tfmemtrace {

// A sum of sample weights (see channel/sampler.h). It is in fixed point, so that a free subtracts
// exactly what its allocation added.
struct Level {
  static constexpr int64_t kOneBlock = 256;
  bool operator==(const Level&) const = default;

  int64_t bytes = 0;
  int64_t blocks = 0;  // In units of 1 / kOneBlock.
  int64_t variance = 0;
};

// In exact mode, TensorFlow's import alone leaves half a million of these.
struct Site {
  Id key = 0;  // 0 if the site has been forgotten.
  Id origin_key = 0;
  Origin origin;
  std::vector<uintptr_t> stack;
  Id holder = 0;
  Id receiver = 0;
  TensorUse use;

  uint32_t id = 0;        // Given when the site is first written.
  uint32_t movement = 0;  // Its place in the ledger's list plus 1, or 0 if it has not moved.
  Level live;
};

struct SiteLevel {
  Site* site;
  Level level;
  uint64_t allocated;
  uint64_t below = 0;  // See Levels in trace.proto.
  uint64_t above = 0;
};

struct Peak {
  MemoryId memory;
  uint64_t time;
  std::vector<SiteLevel> levels;
};

// What changed since the last tick.
struct Changes {
  std::vector<SiteLevel> levels;
  std::vector<Peak> peaks;
  uint64_t allocated = 0;
};

// A live block or mapping.
struct Extent {
  const Site* site;
  uintptr_t start;  // 0 for a block: its slot has the address.
  uint64_t size;
  uint64_t bytes;  // What it stands for, as a sample.
  uint64_t born;
};

class Ledger {
 public:
  struct Measured {
    Site* site;
    Level level;
    uint64_t born;
    uintptr_t start = 0;  // Of one of its mappings, if it has any.
    uint64_t size = 0;
  };
  using MeasuredList = std::list<Measured>;

  Site& Intern(const Origin& origin, std::span<const uintptr_t> stack);

  // Blocks are born and freed at the latest time that was passed.
  void SetTime(uint64_t time) { now_ = std::max(now_, time); }

  void Allocate(const Record<AllocationEvent>& record);
  void Free(uint32_t slot);
  void HandOff(const HandOffEvent& event, uint64_t time);
  void Use(const UseEvent& event, uint64_t time);
  void Map(const Record<MapEvent>& record);
  void Unmap(const UnmapEvent& event);

  // For Gauge.
  MeasuredList::iterator AddMeasured(Site& site);
  void Resize(MeasuredList::iterator entry, uint64_t bytes, uint64_t variance);
  void RemoveMeasured(MeasuredList::iterator entry);

  Extent ExtentAt(uint32_t slot) const;  // Of a live block.
  void ForEachSlot(const std::function<void(uint32_t)>& visit) const;
  // Those that start from `from` until before `to`.
  void ForEachMapping(const std::function<void(const Extent&)>& visit, uintptr_t from = 0,
                      uintptr_t to = UINTPTR_MAX) const;

  // For when an unmapping was lost: better to miss a leak than to invent one.
  void ForgetMappings();
  // For when a library was unloaded: equal addresses no longer mean equal code.
  void SeparateNewSites() { ++code_generation_; }

  // The sites stay valid until the next call.
  Changes TakeChanges();
  bool IsCensusDue() const { return census_.IsDue(now_); }
  // Call it once the changed sites have their ids. It leaves out the `untouched` parts of blocks.
  Ages TakeAges(std::span<const Extent> untouched);
  // It visits every block, as a census does.
  uint64_t BytesOlderThan(uint64_t age) const;

  // Blocks, mappings and mapped shared memory that were born from `from` until before `to`, in no
  // order.
  void ForEachBornIn(uint64_t from, uint64_t to, const AddressSet& addresses,
                     const std::function<void(const Extent&)>& visit) const;

  // So that the trace need not keep their definitions. Call it between ticks.
  void UndefineIdleSites();

  const std::deque<Site>& sites() const { return sites_; }
  size_t changed_sites() const { return movements_.size(); }
  uint64_t live_bytes() const;  // Of what was allocated, and not measured.
  // What an object can keep: that, and shared memory.
  uint64_t keepable_bytes() const { return live_bytes() + memories_[kSharedMemory].live; }
  uint64_t host_peak() const { return memories_[kHostMemory].peak; }
  bool has_new_peak() const { return has_new_peak_; }

 private:
  // A time in 32 bits, which wraps after two years.
  using Birth = uint32_t;
  static constexpr uint64_t kMillisecondsPerBirth = 16;

  struct Block {
    Site* site;
    uint64_t size : 63;
    bool holder_is_permanent : 1;
    uint32_t interval;
    Birth born;
  };

  // What a site has done since the last tick.
  struct Movement {
    Site* site;
    Level before;
    Level at_peak;  // Only if peak_number is its memory's; otherwise the site has not moved since.
    uint64_t peak_number;
    int64_t lowest;  // Of its bytes.
    int64_t highest;
    uint64_t allocated = 0;
  };

  struct Mapping {
    uintptr_t end;
    Site* site;
    Birth born;
  };

  struct MemoryLevel {
    int64_t live = 0;
    int64_t peak = 0;
    int64_t reported_peak = 0;
    uint64_t peak_number = 1;
    uint64_t peak_time = 0;
  };

  Site& FindSite(Id key);  // A new one has no key yet.
  void Move(Block& block, Id holder, Id receiver, const TensorUse& use, uint64_t time);
  Movement& MovementOf(Site& site);
  Movement& Change(Site& site, const Level& level, int sign);
  void Add(Site& site, const Level& level, uint64_t time);
  void Remove(Site& site, const Level& level, Birth born);
  Birth Now() const { return now_ / kMillisecondsPerBirth; }
  uint64_t AgeOf(Birth born) const { return Birth{Now() - born} * kMillisecondsPerBirth; }
  bool RemoveRange(uintptr_t start, uintptr_t end);
  Peak DescribePeak(MemoryId id) const;
  void ForgetIdleSites();

  std::deque<Site> sites_;
  std::vector<uint32_t> forgotten_;  // Places in `sites_` to use again.
  IdIndex index_;
  std::vector<Movement> movements_;
  SlotMap<Block> blocks_;
  std::map<uintptr_t, Mapping> mappings_;
  MeasuredList measured_;
  std::unordered_set<uintptr_t> movers_;  // Threads that are moving a range that counts.
  std::array<MemoryLevel, framing::kMaxMemories> memories_;
  AgeCensus census_;
  uint64_t now_ = 0;
  int64_t live_bytes_ = 0;
  uint64_t allocated_ = 0;
  uint64_t code_generation_ = 0;
  size_t sweep_at_ = 0;
  bool has_new_peak_ = false;
};

}  // namespace tfmemtrace
