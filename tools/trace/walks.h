// The walks of Python's objects that a trace holds. See Walk and Reference in trace.proto.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "proto/trace_schema.h"
#include "tools/trace/catalog.h"

namespace tfmemtrace {

namespace proto {
class Walk;
}

using schema::ReferenceKind;
using schema::WalkReach;

struct Reference {
  uint32_t from = 0;  // Always an earlier one, counted from 1; 0 for a root.
  ReferenceKind kind{};
  Id name = 0;
  Id type = 0;
  uint64_t length = 0;
  uint32_t thread = 0;
  uint32_t views = 0;
};

struct KeptBlock {
  uint32_t site = 0;
  double bytes = 0;
  uint32_t holder = 0;      // One of the walk's references, counted from 1; 0 if none was found.
  bool is_certain = false;  // No word was taken for a native pointer on the way.
  bool of_users = false;    // Any walk that covers the user's code comes to its holder.
};

struct Walk {
  double time = 0;
  double pause = 0;
  uint64_t objects = 0;
  uint32_t threads = 0;
  WalkReach reach{};
  std::vector<Reference> references;
  std::vector<KeptBlock> blocks;
};

// Keeps only a few walks, and more of the late ones. `site_of` turns an id into a site's index.
void AddWalk(const proto::Walk& walk, const std::function<uint32_t(uint32_t)>& site_of,
             std::vector<Walk>& walks);

}  // namespace tfmemtrace
