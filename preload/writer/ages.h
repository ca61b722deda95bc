// Counts each site's live bytes by age. A leak is old bytes that pile up, and a working set is
// young: so the analysis can see one through the other. See Ages in trace.proto.
#pragma once

#include <cstdint>
#include <vector>

#include "preload/writer/id_index.h"

namespace tfmemtrace {

// Bytes by class of age, from the census's youngest class on. Neither list ends in 0.
struct AgeRow {
  uint32_t site;
  std::vector<uint64_t> live;
  std::vector<uint64_t> freed;
};

struct Ages {
  uint32_t youngest_class = 0;
  std::vector<AgeRow> rows;  // In the order of their sites.
};

// Times and ages are in milliseconds. Site 0 is not in the trace yet, and is left out.
class AgeCensus {
 public:
  bool IsDue(uint64_t now) const { return now >= due_; }

  void AddFreed(uint32_t site, uint64_t age, uint64_t bytes) { Add(site, age, bytes, true); }

  // A census is a call of this for each live block, and then one of Finish.
  void AddLive(uint32_t site, uint64_t age, uint64_t bytes) {
    ++blocks_;
    Add(site, age, bytes, false);
  }

  // Returns the rows that differ from the last census.
  Ages Finish(uint64_t now);

 private:
  // Flat lists, which are sorted once: most sites do not differ, and should cost no allocation.
  struct Entry {
    uint32_t site;
    uint8_t age_class;  // Above the youngest.
    bool freed;
    uint64_t bytes;
  };

  struct Written {
    uint32_t site;
    Id hash;  // Of its live bytes.
  };

  void Add(uint32_t site, uint64_t age, uint64_t bytes, bool freed);

  uint32_t youngest_class_ = 6;
  std::vector<Entry> entries_;
  IdIndex places_;                // In `entries_`.
  std::vector<Written> written_;  // In the order of their sites.
  uint64_t blocks_ = 0;
  uint64_t due_ = 0;
};

}  // namespace tfmemtrace
