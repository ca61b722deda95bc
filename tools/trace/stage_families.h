// A stage's id stands for its place in a pipeline. When a loop extends the pipeline, as with
// `ds = ds.shuffle(n)`, one call's stages turn up at ever more places, and each holds little.
#pragma once

#include <vector>

#include "tools/trace/catalog.h"

namespace tfmemtrace {

// The stages that are one, once the loops are erased from their ways to the pipeline's end.
struct StageFamily {
  std::vector<Id> stages;  // The nearest to that end first.
  bool in_series = false;  // They feed each other: their call is in the loop.
  double last_added = 0;
};

// Only those that gained stages time and again. A loop over a fixed list makes all of its at once.
std::vector<StageFamily> FindGrowingFamilies(const Catalog& catalog);

}  // namespace tfmemtrace
