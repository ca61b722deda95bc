// Merges the paths of one walk by their shape, and finds the container in each that the blocks pile
// up in: the one where paths fan out most.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "tools/analysis/model/keeper.h"

namespace tfmemtrace {

class PathTree {
 public:
  // A step, which equals that of another path if both have the same `shape`.
  struct Link {
    Step step;
    uint32_t shape = 0;
    uint32_t object = 0;  // Likewise for the object that it leads to.
  };

  struct Route {
    std::vector<Link> links;  // Empty if the block has no holder.
    size_t stem = 0;          // The links that lead to its container, or else all.
    bool has_container = false;
    uint32_t thread = 0;  // If it starts in a frame.
  };

  PathTree(const Walk& walk, const Catalog& catalog);

  const Walk& walk() const { return walk_; }
  const Route& RouteOf(size_t block) const { return routes_[block]; }

 private:
  struct Shape {
    std::set<uint32_t> objects;
    std::set<uint32_t> items;  // Of those objects.
    std::set<uint32_t> keys;
    bool repeats = false;
  };

  Route Trace(uint32_t holder) const;
  void AssignShapes(Route& route);
  void FindContainer(Route& route) const;

  const Walk& walk_;
  const Catalog& catalog_;
  std::vector<Route> routes_;  // By block.
  std::vector<Shape> shapes_ = {{}};
  std::map<std::tuple<uint32_t, ReferenceKind, std::string_view>, uint32_t> children_;
};

}  // namespace tfmemtrace
