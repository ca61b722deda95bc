#include "preload/writer/ages.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tfmemtrace {
namespace {

// So the number of censuses grows with the logarithm of the run's length.
constexpr uint64_t kCensusShareOfRun = 64;
constexpr uint64_t kYoungestShareOfRun = 128;
// A census visits every block, at about 50 ns each. This keeps it under 1% of the time.
constexpr uint64_t kBlocksPerMillisecond = 200;
// So that a tick fits in a chunk. The sites that are left over differ at the next census too.
constexpr size_t kMostRows = 10'000;

uint32_t ClassOf(uint64_t age) { return std::bit_width(age | 1) - 1; }

Id HashOfLive(const AgeRow& row, uint32_t youngest_class) {
  Id hash = 0;
  for (uint32_t age = youngest_class; const uint64_t bytes : row.live) {
    if (bytes != 0) hash = Mix(Mix(hash, age), bytes);
    ++age;
  }
  return hash;
}

}  // namespace

void AgeCensus::Add(uint32_t site, uint64_t age, uint64_t bytes, bool freed) {
  if (site == 0 || ClassOf(age) < youngest_class_) return;
  const auto age_class = static_cast<uint8_t>(ClassOf(age) - youngest_class_);
  uint32_t& place = places_[Mix(site, 2 * age_class + (freed ? 1 : 0))];
  if (place == IdIndex::kNew) {
    place = entries_.size();
    entries_.push_back({site, age_class, freed, 0});
  }
  entries_[place].bytes += bytes;
}

Ages AgeCensus::Finish(uint64_t now) {
  Ages ages{youngest_class_};
  youngest_class_ = std::max(youngest_class_, ClassOf(now / kYoungestShareOfRun));
  due_ = now + std::max(now / kCensusShareOfRun, std::exchange(blocks_, 0) / kBlocksPerMillisecond);
  std::ranges::sort(entries_, {}, &Entry::site);
  const std::vector<Written> before = std::exchange(written_, {});

  // A merge of the two lists: a site that has lost its old bytes gets an empty row.
  auto entry = entries_.begin();
  auto last = before.begin();
  for (AgeRow row{}; entry != entries_.end() || last != before.end();) {
    row.site = std::min(entry != entries_.end() ? entry->site : UINT32_MAX,
                        last != before.end() ? last->site : UINT32_MAX);
    row.live.clear();
    row.freed.clear();
    for (; entry != entries_.end() && entry->site == row.site; ++entry) {
      std::vector<uint64_t>& classes = entry->freed ? row.freed : row.live;
      if (entry->age_class >= classes.size()) classes.resize(entry->age_class + 1);
      classes[entry->age_class] = entry->bytes;
    }
    Id known = last != before.end() && last->site == row.site ? last++->hash : 0;
    const Id hash = HashOfLive(row, ages.youngest_class);
    if ((hash != known || !row.freed.empty()) && ages.rows.size() < kMostRows) {
      ages.rows.push_back(row);
      known = hash;
    }
    if (known != 0) written_.push_back({row.site, known});
  }
  entries_.clear();
  places_.Clear();
  return ages;
}

}  // namespace tfmemtrace
