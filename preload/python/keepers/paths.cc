#include "preload/python/keepers/paths.h"

#include <algorithm>
#include <array>

#include "preload/channel/facts.h"
#include "preload/python/interpreter.h"
#include "preload/python/text.h"

namespace tfmemtrace::python::keepers {
namespace {

using schema::ReferenceKind;

// An object with more attributes than this is used as a table, and its attributes are data.
constexpr uint64_t kMostAttributes = 256;
constexpr size_t kLongestCycle = 8;
constexpr int kStepsIntoCycle = 64;

bool IsString(Object object) { return object != 0 && HasFlag(TypeOf(object), kStringFlag); }

Id DefineName(Object name) { return IsString(name) ? DefineAsUtf8(ReadText(name)) : 0; }

// Python interns the names in code, and not the strings that a program reads or builds. So keys
// that were copied into a __dict__, as by SimpleNamespace(**record), are no names.
bool IsIdentifier(Object key) {
  constexpr uint8_t kInterned = 3;
  const auto is_letter = [](char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
  };
  return IsString(key) && (Field<uint8_t>(key, kStringState) & kInterned) != 0 &&
         std::ranges::all_of(AsciiOf(key), is_letter);
}

Object KeyAt(Object dict, uint32_t position) {
  int64_t next = position;
  Object key = 0;
  if (position != Node::kLastPosition) g_api.next_in_dict(dict, &next, &key, nullptr);
  return key;
}

Reference Attribute(std::string_view name) {
  return {.kind = ReferenceKind::kAttribute, .name = DefineText(name)};
}

Reference Base(Object base) {
  Reference reference = Attribute("base");
  reference.views = ReferenceCount(base);
  return reference;
}

bool IsAttribute(const Reference& reference, std::string_view name) {
  return reference.kind == ReferenceKind::kAttribute && reference.name == HashBytes(name);
}

// One of __slots__, or a field that a native type declares, such as a method's __self__.
const char* MemberName(Object object, Object child) {
  for (Object type = TypeOf(object); type != 0; type = Field(type, kTypeBase)) {
    uintptr_t member = Field(type, kTypeMembers);
    for (; member != 0 && Field(member, 0) != 0; member += kMemberSize) {
      const int member_type = Field<int>(member, kMemberType);
      const size_t offset = Field(member, kMemberOffset);
      if ((member_type == kObjectMember || member_type == kRequiredObjectMember) &&
          offset < Field(type, kTypeBasicSize) && Field(object, offset) == child) {
        return Field<const char*>(member, 0);
      }
    }
  }
  return nullptr;
}

// An attribute of an instance that has no __dict__ yet. Its class has the names.
Object ValueName(Object object, Object child) {
  const uintptr_t values = ValuesOf(object);
  if (values == 0 || !HasFlag(TypeOf(object), kHeapTypeFlag)) return 0;
  const uintptr_t keys = Field(TypeOf(object), g_api.layout->type_shared_keys);
  if (keys == 0) return 0;
  const uintptr_t entries =
      keys + kKeysIndices + (size_t{1} << Field<uint8_t>(keys, kKeysLog2IndexBytes));
  for (size_t index = 0; index < Field(keys, kKeysCount); ++index) {
    if (Field(values, index * sizeof(Object)) == child)
      return Field(entries, index * kKeysEntrySize);
  }
  return 0;
}

bool IsThreadLocal(const Node& node) {
  if (node.via == Via::kFrame) return false;  // It is no object, and has no type to read.
  for (Object type = TypeOf(node.object); type != 0; type = Field(type, kTypeBase)) {
    if (TypeName(type) == "_thread._local") return true;
  }
  return false;
}

Reference Variable(Frame frame, Object child) {
  for (size_t variable = 0, count = frame ? frame.variables() : 0; variable < count; ++variable) {
    if (frame.Value(variable) == child) {
      return {.kind = ReferenceKind::kLocal, .name = DefineName(frame.Name(variable))};
    }
  }
  return {};
}

}  // namespace

uint32_t Paths::Describe(uint32_t index) {
  if (const uint32_t known = described_.Find(index + 1)) return known;
  const Node& node = graph_.nodes()[index];
  uint32_t reference = 0;
  if (node.via == Via::kGarbage) {
    reference = DescribeCycle(index);
  } else if (node.depth == 0) {
    reference = DescribeRoot(node);
  } else if (const uint32_t from = Describe(node.parent)) {  // At most Node::kDeepest calls deep.
    const bool in_cycle = room_[from - 1].kind == ReferenceKind::kGarbage;
    reference = in_cycle ? from : Add(Link(node, from), node.object);
  }
  if (uint32_t* const known = described_.Insert(index + 1)) *known = reference;
  return reference;
}

uint32_t Paths::DescribeRoot(const Node& node) {
  if (node.via == Via::kOutside) return Add({.kind = ReferenceKind::kOutside}, node.object);
  if (node.via == Via::kModule) {
    const Id module = DefineName(KeyAt(g_api.modules(), node.position));
    return Add({.kind = ReferenceKind::kModule, .name = module}, 0);
  }
  const Object function = Field(Frame(node.object).code(), g_interpreter.layout->code_name);
  return Add({.kind = ReferenceKind::kFrame, .name = DefineName(function), .thread = node.position},
             0);
}

// The objects of the cycle that keeps a piece of garbage, from referrer to referrer.
uint32_t Paths::DescribeCycle(uint32_t node) {
  const PageVector<Node>& nodes = graph_.nodes();
  const auto referrer = [&](uint32_t index) {
    const uint32_t parent = nodes[index].parent;
    return parent < nodes.size() && nodes[parent].via == Via::kGarbage ? parent : index;
  };
  for (int step = 0; step < kStepsIntoCycle; ++step) node = referrer(node);
  const uint32_t first = node;
  uint32_t from = 0;
  for (size_t length = 0; length < kLongestCycle && (length == 0 || node != first); ++length) {
    from = Add({.from = from, .kind = ReferenceKind::kGarbage}, nodes[node].object);
    node = referrer(node);
  }
  return from;
}

Reference Paths::Link(const Node& node, uint32_t from) {
  const Node& parent = graph_.nodes()[node.parent];
  Reference link;
  if (node.via == Via::kFar) {
    link.kind = ReferenceKind::kFar;
  } else if (node.via == Via::kKey) {
    link.kind = ReferenceKind::kKey;
  } else if (node.via == Via::kValue) {
    link = LinkInDict(node, room_[from - 1]);
  } else if (parent.via == Via::kFrame) {
    link = Variable(Frame(parent.object), node.object);
  } else {
    link = LinkInObject(node, room_[from - 1]);
  }
  link.from = from;
  return link;
}

Reference Paths::LinkInDict(const Node& node, const Reference& dict) {
  const Node& holder = graph_.nodes()[node.parent];
  // A threading.local has a table with a __dict__ for each thread. Its other dict has keywords.
  if (dict.kind == ReferenceKind::kUnnamed && IsThreadLocal(graph_.nodes()[holder.parent]) &&
      !IsString(KeyAt(holder.object, node.position))) {
    return Attribute("__dict__");
  }
  const bool has_names = dict.kind == ReferenceKind::kModule || IsAttribute(dict, "__globals__") ||
                         (IsAttribute(dict, "__dict__") && dict.length <= kMostAttributes);
  const Object key = has_names ? KeyAt(holder.object, node.position) : 0;
  if (!IsIdentifier(key)) return {.kind = ReferenceKind::kItem};
  return {.kind = ReferenceKind::kAttribute, .name = DefineName(key)};
}

Reference Paths::LinkInObject(const Node& node, const Reference& parent) {
  const Node& holder = graph_.nodes()[node.parent];
  const Object object = holder.object;
  const Object child = node.object;
  const Kind kind = graph_.kinds().Of(object);
  if (child == DictOf(object)) return Attribute("__dict__");
  if (child == TypeOf(object)) return Attribute("__class__");
  if (const Object name = ValueName(object, child); IsIdentifier(name)) {
    return {.kind = ReferenceKind::kAttribute, .name = DefineName(name)};
  }
  if (const char* name = MemberName(object, child)) return Attribute(name);
  if (graph_.kinds().Of(child) == Kind::kTraceback && kind != Kind::kFrame &&
      LengthOf(object, kind) == 0) {
    return Attribute(kind == Kind::kTraceback ? "tb_next" : "__traceback__");
  }
  switch (kind) {
    case Kind::kTuple:
      if (const Object function = graph_.nodes()[holder.parent].object;
          IsAttribute(parent, "__closure__") && graph_.kinds().Of(function) == Kind::kFunction) {
        const std::span<const Object> cells = ItemsOf(object);
        const size_t index = std::ranges::find(cells, child) - cells.begin();
        return {.kind = ReferenceKind::kClosure,
                .name = DefineName(FreeVariableName(function, index, cells.size()))};
      }
      [[fallthrough]];
    case Kind::kList:
    case Kind::kSet:
    case Kind::kDeque:
      return {.kind = ReferenceKind::kItem};
    case Kind::kArray:
      if (child == Field(object, kArrayBase)) return Base(child);
      return SlotsOf(object).empty() ? Reference{} : Reference{.kind = ReferenceKind::kItem};
    case Kind::kFunction:
      return graph_.kinds().Of(child) == Kind::kTuple ? Attribute("__defaults__") : Reference{};
    case Kind::kCell:
      return Attribute("cell_contents");
    case Kind::kFrame:
    case Kind::kGenerator:
      return Variable(Frame::Of(object, kind), child);
    default:
      return {};
  }
}

uint32_t Paths::Add(Reference reference, Object object) {
  if (size_ == room_.size()) return 0;
  if (object != 0) {
    reference.type = DefineText(TypeName(TypeOf(object)));
    reference.length = LengthOf(object, graph_.kinds().Of(object));
  }
  room_[size_++] = reference;
  return size_;
}

}  // namespace tfmemtrace::python::keepers
