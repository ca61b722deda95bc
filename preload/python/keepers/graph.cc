#include "preload/python/keepers/graph.h"

#include <algorithm>
#include <utility>

#include "preload/base/safe_read.h"

namespace tfmemtrace::python::keepers {
namespace {

constexpr uint64_t kMostNodes = 4'000'000;
constexpr uint64_t kNewestItems = 1 << 15;
constexpr size_t kMostLongContainers = 4096;
constexpr size_t kMostPassedClasses = 1 << 15;
constexpr size_t kMostScannedBytes = 1024;

uint32_t Saturate(uint64_t position) { return std::min<uint64_t>(position, Node::kLastPosition); }

// For a word that is mapped, but may lie just past its object's block.
[[gnu::no_sanitize_address]] uintptr_t WordAt(uintptr_t address) {
  return *reinterpret_cast<const uintptr_t*>(address);
}

}  // namespace

Graph::Graph(const Request& request, Claims& claims, const Peeker& peeker)
    : claims_(claims),
      native_(request.heap, seen_, claims, peeker,
              [this](uint32_t one, uint32_t other) { return AreAlike(one, other); }),
      slots_(peeker),
      nodes_(std::min(kMostNodes, request.spare_bytes / sizeof(Node))),
      long_containers_(kMostLongContainers),
      passed_classes_(kMostPassedClasses),
      was_passed_(kMostPassedClasses) {}

void Graph::AddRoot(Object object, Via via, uint64_t position, uint32_t parent) {
  const Node root{object, parent, via, 0, Saturate(position)};
  if (!nodes_.Push(root)) {
    complete_ = false;
  } else if (via != Via::kFrame) {
    claims_.Claim(object, nodes_.size() - 1, 0);
  }
}

void Graph::Search(Deadline soon, Deadline& late) {
  deadline_ = soon;
  for (; next_ < nodes_.size() && !deadline_.Poll(); ++next_) {
    Expand(next_, false);
    if (native_.wants_draining()) complete_ &= native_.Drain(late);
  }
  complete_ &= next_ == nodes_.size();
  complete_ &= native_.Drain(late);
  next_ = nodes_.size();
}

void Graph::SearchLongContainers(Deadline soon, Deadline& late) {
  while (has_long_containers() && !soon.Passed()) {
    deadline_ = soon;
    Expand(long_containers_[next_long_++], true);
    Search(soon, late);
  }
}

void Graph::SearchGarbage(Deadline& deadline) {
  only_exclusive_ = true;
  Search(deadline, deadline);
  only_exclusive_ = false;
}

int Graph::VisitOther(Object child, void* graph) {
  return static_cast<Graph*>(graph)->Visit(child, Via::kOther) ? 0 : 1;
}

bool Graph::Visit(Object child, Via via, uint64_t position) {
  if (deadline_.Poll()) return complete_ = false;
  if (child == 0 || (only_exclusive_ && ReferenceCount(child) != 1)) return true;
  // A class is best reached by its name, and through one the search would stray into libraries.
  if (HasFlag(TypeOf(child), kClassFlag) && !any_class_ && nodes_[current_].via != Via::kModule) {
    PassClass(child, via, position);
    return true;
  }
  // Most objects are numbers and strings. They need a node only if they are targets.
  if (!HasFlag(TypeOf(child), kGcFlag) && kinds_.Of(child) == Kind::kPlain &&
      claims_.Find(child, 0) == nullptr) {
    leaves_ += ReferenceCount(child) == 1 ? 1 : 0;
    return true;
  }
  return !seen_.Insert(child) || Push(child, via, position);
}

void Graph::PassClass(Object type, Via via, uint64_t position) {
  uint32_t* const passed = only_exclusive_ ? nullptr : was_passed_.Insert(type);
  if (passed == nullptr || std::exchange(*passed, 1) != 0) return;
  const Node node{type, current_, via, 0, Saturate(position)};
  passed_classes_.Push(node);
}

void Graph::AddPassedClasses() {
  for (const Node& passed : passed_classes_.items()) {
    current_ = passed.parent;
    if (seen_.Insert(passed.object) && !Push(passed.object, passed.via, passed.position)) return;
  }
}

bool Graph::Push(Object child, Via via, uint64_t position) {
  const Node& parent = nodes_[current_];
  Node node{child, current_, via, std::min(parent.depth + 1U, Node::kDeepest), Saturate(position)};
  if (node.depth == Node::kDeepest) node.via = Via::kFar;
  if (parent.via == Via::kFar) node.parent = parent.parent;
  if (!nodes_.Push(node)) return complete_ = false;
  claims_.Claim(child, nodes_.size() - 1, 0);
  return true;
}

void Graph::Expand(uint32_t node, bool whole) {
  current_ = node;
  const Object object = nodes_[node].object;
  if (nodes_[node].via == Via::kFrame) return ExpandFrame(Frame(object));
  const Kind kind = kinds_.Of(object);
  const bool is_own = kind == Kind::kList || kind == Kind::kDict;
  const bool has_items = is_own || (kind == Kind::kArray && !SlotsOf(object).empty());
  const bool defer = has_items && !whole && !only_exclusive_ &&
                     LengthOf(object, kind) > kNewestItems && long_containers_.Push(node);
  const uint64_t newest = defer ? kNewestItems : UINT64_MAX;
  if (kind == Kind::kList) ExpandList(object, newest);
  if (kind == Kind::kDict) ExpandDict(object, newest);
  if (kind == Kind::kArray) ExpandArray(object, newest);
  // A subclass of list or dict may have attributes as well.
  const bool is_subclass = is_own && Field(Field(TypeOf(object), kTypeBase), kTypeBase) != 0;
  if (!is_own || (is_subclass && !defer)) Traverse(object, kind, VisitOther, this);
  ClaimStorage(object, kind);
}

void Graph::ExpandFrame(Frame frame) {
  for (size_t variable = 0, count = frame.variables(); variable < count; ++variable) {
    if (!Visit(frame.Value(variable), Via::kOther)) return;
  }
}

void Graph::ExpandList(Object list, uint64_t newest) {
  const auto* const items = Field<const Object*>(list, kListItems);
  const uint64_t length = LengthOf(list, Kind::kList);
  for (uint64_t back = 1; back <= std::min(length, newest); ++back) {
    if (!Visit(items[length - back], Via::kOther)) return;
  }
}

// The collector leaves out keys that are strings, and does not say what is a key.
void Graph::ExpandDict(Object dict, uint64_t newest) {
  const uint64_t length = LengthOf(dict, Kind::kDict);
  auto position = static_cast<int64_t>(length - std::min(length, newest));
  for (Object key = 0, value = 0; g_api.next_in_dict(dict, &position, &key, &value) != 0;) {
    if (!Visit(value, Via::kValue, position - 1) || !Visit(key, Via::kKey)) return;
  }
}

void Graph::ExpandArray(Object array, uint64_t newest) {
  Visit(Field(array, kArrayBase), Via::kOther);
  std::span<const Object> slots = SlotsOf(array);
  for (slots = slots.last(std::min<size_t>(slots.size(), newest)); !slots.empty();) {
    for (const Object item : slots_.TakeLast(slots)) Visit(item, Via::kOther);
    if (deadline_.Passed()) {
      complete_ = false;
      return;
    }
  }
}

// The blocks that an object has beside its own.
void Graph::ClaimStorage(Object object, Kind kind) {
  const auto claim = [&](size_t offset) { claims_.Claim(Field(object, offset), current_, 0); };
  claims_.Claim(ValuesOf(object), current_, 0);
  switch (kind) {
    case Kind::kList:
      return claim(kListItems);
    case Kind::kSet:
      return claim(kSetTable);
    case Kind::kDict:
      claim(kDictKeys);
      return claim(kDictValues);
    case Kind::kArray:
      // A view's data is its base's.
      if (const Object base = Field(object, kArrayBase); base == 0) {
        claim(kArrayData);
      } else if (kinds_.Of(base) != Kind::kArray) {
        claims_.Claim(Field(object, kArrayData), current_, 1);
      }
      return claim(kArrayShape);
    case Kind::kExtension:
      return AddNativePointers(object);
    default:
      return;
  }
}

// The longest container between a root and the node, or else the node itself. A root is none: each
// of its variables is a keeper of its own.
uint32_t Graph::ContainerOf(uint32_t node) {
  uint32_t container = node;
  uint64_t longest = 0;
  for (; nodes_[node].depth != 0; node = nodes_[node].parent) {
    const Object object = nodes_[node].object;
    const uint64_t length = LengthOf(object, kinds_.Of(object));
    if (length > longest) container = node;
    longest = std::max(longest, length);
  }
  return container;
}

bool Graph::AreAlike(uint32_t one, uint32_t other) {
  return TypeOf(nodes_[one].object) == TypeOf(nodes_[other].object) &&
         ContainerOf(one) == ContainerOf(other);
}

void Graph::AddNativePointers(Object object) {
  const Object type = TypeOf(object);
  const size_t weak_references = Field(type, kTypeWeakListOffset);
  const size_t size = std::min(Field(type, kTypeBasicSize), kMostScannedBytes);
  // Some objects are smaller than their type says, such as a time without a time zone.
  if (object % kSmallestPage + size > kSmallestPage && !IsReadable(object, size)) return;
  for (size_t offset = kObjectHeader; offset + sizeof(Object) <= size; offset += sizeof(Object)) {
    if (offset != weak_references) native_.Add(WordAt(object + offset), current_);
  }
}

}  // namespace tfmemtrace::python::keepers
