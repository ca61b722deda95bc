// Paces the counts of free chunks for ten minutes of a job, from its first hour on.
#include "preload/writer/system/census_pace.h"

#include <functional>
#include <vector>

#include "tests/unit/catch.h"
#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

constexpr uint64_t kStart = 3'600'000;
constexpr uint64_t kLength = 600'000;
constexpr uint64_t kWorkMicroseconds = 50'000;

// What was resident at each count.
std::vector<uint64_t> Counts(const std::function<double(uint64_t seconds)>& resident_at) {
  CensusPace pace;
  std::vector<uint64_t> counts;
  for (uint64_t now = kStart; now < kStart + kLength; now += 200) {
    const auto resident = static_cast<uint64_t>(resident_at((now - kStart) / 1000));
    if (!pace.IsDue(now, resident)) continue;
    counts.push_back(resident);
    pace.Rest(now, kWorkMicroseconds, resident);
  }
  return counts;
}

TEST_CASE("a level job spends a 2000th of its time on counts, however it swings") {
  CHECK(Counts([](uint64_t) { return 300 * kMiB; }).size() == 6);
  CHECK(Counts([](uint64_t seconds) { return (300 - seconds % 7 * 30) * kMiB; }).size() == 6);
}

TEST_CASE("RSS does not rise far beyond the last count") {
  const auto counts = Counts([](uint64_t seconds) { return 300 * kMiB + seconds * kMiB / 2; });
  CHECK(counts.back() >= 584 * kMiB);
  for (size_t next = 1; next < counts.size(); ++next) {
    CHECK(counts[next] - counts[next - 1] <= 16 * kMiB);
  }
}

TEST_CASE("a job that grows fast spends at most a 100th of its time on counts") {
  const auto counts = Counts([](uint64_t seconds) { return seconds * 100 * kMiB; });
  CHECK(counts.size() * kWorkMicroseconds / 1000 <= kLength / 100);
}

}  // namespace
}  // namespace tfmemtrace
