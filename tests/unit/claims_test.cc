// When a walk for keepers may stop.
#include "preload/python/keepers/claims.h"

#include <vector>

#include "tests/unit/catch.h"

namespace tfmemtrace::python::keepers {
namespace {

// The first `found` blocks are claimed. Those from `second_site` on are of another site.
bool MayStop(uint32_t blocks, uint32_t found, uint32_t second_site) {
  constexpr uint64_t kSize = 4096;
  std::vector<Target> targets(blocks);
  for (uint32_t index = 0; index < blocks; ++index) {
    targets[index] = {kSize * (index + 1), kSize, index < second_site ? 0U : 1U};
  }
  Claims claims(targets);
  for (uint32_t index = 0; index < found; ++index) claims.Claim(targets[index].start, index, 0);
  return claims.HasNearlyAll();
}

TEST_CASE("A walk does not go on for the tenth of a leak that stale words hide") {
  CHECK(MayStop(40, 36, 40));
}

TEST_CASE("A walk goes on for what may be another keeper, or another leak") {
  CHECK_FALSE(MayStop(40, 34, 40));
  CHECK_FALSE(MayStop(40, 37, 37));
}

}  // namespace
}  // namespace tfmemtrace::python::keepers
