// FlatMap holds what std::map would.
#include "tools/analysis/trace/flat_map.h"

#include <map>
#include <random>

#include "tests/unit/catch.h"

namespace tfmemtrace {
namespace {

TEST_CASE("a flat map finds every key after any insertions and erasures") {
  std::mt19937_64 random(1);
  // Few keys keep the table small, so that their runs often wrap around its end.
  for (const uint64_t keys : {1, 5, 11, 23, 1000}) {
    for (const int shift : {0, 20, 54}) {
      CAPTURE(keys, shift);
      FlatMap<int> map;
      std::map<uint64_t, int> model;
      for (int step = 1; step <= 20'000; ++step) {
        const uint64_t changed = random() % keys << shift;
        if (random() % 3 == 0) {
          map.Erase(changed);
          model.erase(changed);
        } else {
          map[changed] += step;
          model[changed] += step;
        }
        const uint64_t asked = random() % keys << shift;
        REQUIRE(map.Get(asked) == (model.contains(asked) ? model.at(asked) : 0));
        REQUIRE(map.size() == model.size());
      }
    }
  }
}

}  // namespace
}  // namespace tfmemtrace
