// A breadth-first search of Python's objects. It remembers how it first came to each, and claims
// the targets that it meets. Roots are added in stages, so an earlier root wins over a shorter
// path.
#pragma once

#include <cstdint>

#include "preload/python/keepers/claims.h"
#include "preload/python/keepers/deadline.h"
#include "preload/python/keepers/frames.h"
#include "preload/python/keepers/native.h"
#include "preload/python/keepers/object_arrays.h"
#include "preload/python/keepers/objects.h"
#include "preload/python/keepers/scratch.h"

namespace tfmemtrace::python::keepers {

// How the search came to a node.
enum class Via : uint32_t {
  kModule,   // A root: a module's globals. `position` is the module's in sys.modules.
  kFrame,    // A root: a running frame, which is no object. `position` numbers its thread.
  kOutside,  // A root: an object that something other than an object refers to.
  kGarbage,  // Unreachable. Its parent is one of its referrers, so parents lead into a cycle.
  kValue,    // Of a dict. `position` is the entry's.
  kKey,
  kOther,
  kFar,  // Too deep to spell out: its parent is a distant ancestor.
};

struct Node {
  static constexpr uint32_t kDeepest = 31;
  static constexpr uint32_t kLastPosition = (1 << 24) - 1;  // Also stands for all later ones.

  Object object;
  uint32_t parent;
  Via via : 3;
  uint32_t depth : 5;
  uint32_t position : 24;
};

class Graph {
 public:
  Graph(const Request& request, Claims& claims, const Peeker& peeker);

  // Keeps the search out of an object until it is added as a root. False if it was seen before.
  bool Reserve(Object object) { return seen_.Insert(object); }
  void AddRoot(Object object, Via via, uint64_t position = 0, uint32_t parent = 0);

  // Expands all nodes until `soon`, and follows their native pointers until `late`. Of a long list,
  // dict or array it takes only the newest items, so that one data set cannot use up all the time.
  void Search(Deadline soon, Deadline& late);
  void SearchLongContainers(Deadline soon, Deadline& late);  // The rest of those.
  // Follows only the references that are an object's only one, as garbage may refer to live
  // objects.
  void SearchGarbage(Deadline& deadline);

  // Until this call, the search enters only the classes that are a module's globals.
  void EnterAnyClass() { any_class_ = true; }
  // Adds the classes that it passed before that call, and has not come to since.
  void AddPassedClasses();

  // For a caller that had no time to add all of its roots.
  void NoteGap() { complete_ = false; }

  bool has_seen(Object object) const { return seen_.Contains(object); }
  bool has_long_containers() const { return next_long_ < long_containers_.size(); }
  // Whether nothing has been given up for lack of time or room.
  bool complete() const { return complete_ && !seen_.overflowed(); }
  uint64_t objects() const { return nodes_.size() + leaves_; }
  const PageVector<Node>& nodes() const { return nodes_; }
  Kinds& kinds() { return kinds_; }

 private:
  static int VisitOther(Object child, void* graph);

  bool Visit(Object child, Via via, uint64_t position = 0);  // False to stop.
  void PassClass(Object type, Via via, uint64_t position);
  bool Push(Object child, Via via, uint64_t position);
  void Expand(uint32_t node, bool whole);
  void ExpandFrame(Frame frame);
  void ExpandList(Object list, uint64_t newest);
  void ExpandDict(Object dict, uint64_t newest);
  void ExpandArray(Object array, uint64_t newest);
  void ClaimStorage(Object object, Kind kind);
  uint32_t ContainerOf(uint32_t node);
  bool AreAlike(uint32_t one, uint32_t other);
  void AddNativePointers(Object object);

  Claims& claims_;
  Kinds kinds_;
  AddressBits seen_;
  NativeSearch native_;
  SlotReader slots_;
  PageVector<Node> nodes_;
  PageVector<uint32_t> long_containers_;
  PageVector<Node> passed_classes_;
  PageMap was_passed_;
  size_t next_ = 0;  // Nodes before it are expanded.
  size_t next_long_ = 0;
  uint32_t current_ = 0;
  uint64_t leaves_ = 0;
  Deadline deadline_{0};
  bool any_class_ = false;
  bool only_exclusive_ = false;
  bool complete_ = true;
};

}  // namespace tfmemtrace::python::keepers
