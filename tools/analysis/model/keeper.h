// A reference that keeps some of a finding's bytes alive.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/trace/walks.h"

namespace tfmemtrace {

// One step of a path, as a user would think of it: an instance's __dict__ or a cell is none.
struct Step {
  bool IsItem() const { return kind == ReferenceKind::kItem || kind == ReferenceKind::kKey; }
  bool IsOfChain() const { return repeated || kind == ReferenceKind::kFar; }
  bool IsBoundCall() const { return type == "method" || type == "functools.partial"; }
  bool IsCallback() const { return IsBoundCall() || type == "function"; }
  bool Is(std::string_view attribute) const {
    return kind == ReferenceKind::kAttribute && name == attribute;
  }

  ReferenceKind kind{};
  std::string_view name;
  std::string_view type;  // Of the object that it leads to.
  uint64_t length = 0;    // Likewise.
  bool repeated = false;  // As along a linked list.
  uint32_t views = 0;     // Of a view's base: how many look into it, or 0 if that is not known.
};

using Path = std::vector<Step>;  // From a root.

struct KeptPath {
  Path path;
  double share = 0;  // Of its keeper's bytes.
};

struct Keeper {
  bool IsGarbage() const { return path[0].kind == ReferenceKind::kGarbage; }
  bool HasName() const { return !IsGarbage() && path[0].kind != ReferenceKind::kOutside; }
  // The steps to the container, or else all.
  std::span<const Step> Stem() const { return std::span(path).first(stem); }

  Path path;  // As far as most of the bytes go the same way. Of garbage, the objects of its cycle.
  size_t stem = 0;
  size_t trunk = 0;  // The steps that lead to one and the same object for all of the bytes.
  double share = 0;  // Of the finding's bytes.
  double time = 0;   // Of the walk that saw it.
  // The container that the bytes pile up in, which may stand for several. 0 if there is none.
  uint64_t containers = 0;
  uint64_t length = 0;
  size_t threads = 0;           // In how many threads' frames the paths start.
  std::vector<KeptPath> paths;  // To each sampled block.
};

// As the user would write it: "drift.MONITOR._probes[…][…].base", or "<unreachable cycle>".
std::string PathText(std::span<const Step> path);

// "ndarray" for "numpy.ndarray".
inline std::string_view ShortType(std::string_view type) {
  return type.substr(type.rfind('.') + 1);
}

}  // namespace tfmemtrace
