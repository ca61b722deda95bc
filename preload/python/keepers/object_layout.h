// What the walk reads of CPython's objects, beyond python/layout.h, and checked as that is.
#pragma once

#include "preload/python/layout.h"

namespace tfmemtrace::python::keepers {

// Where an instance of a class keeps its attributes until its __dict__ is asked for.
enum ValuesPlace : uint8_t { kNoValues, kOwnPointer, kTaggedPointer, kInline };

struct ObjectLayout {
  uint16_t minor;
  uint16_t frame_locals;
  uint16_t frame_of_object;     // A pointer. If kNone, a frame object is itself the frame.
  uint16_t frame_in_generator;  // If kNone, a generator has a frame object.
  uint16_t code_locals;         // Tuples of names. From 3.11 the first has all three kinds.
  uint16_t code_cells;
  uint16_t code_free;
  uint16_t function_code;
  uint16_t tuple_items;
  uint16_t type_shared_keys;
  ValuesPlace values_place;
};

// clang-format off
inline constexpr std::array<ObjectLayout, 6> kObjectLayouts = {{
//     frame              code
  { 9, 360, kNone, kNone, 72,    88,    80, 16, 24, kNone, kNoValues},
  {10, 352, kNone, kNone, 72,    88,    80, 48, 24, kNone, kNoValues},
  {11,  72,    24,    80, 96, kNone, kNone, 48, 24,   872, kOwnPointer},
  {12,  72,    24,    72, 96, kNone, kNone, 48, 24,   880, kTaggedPointer},
  {13,  72,    24,    72, 96, kNone, kNone, 48, 24,   880, kInline},
  {14,  80,    24,    72, 96, kNone, kNone, 48, 32,   880, kInline},
}};
// clang-format on

// The same in every version above that has them.
inline constexpr size_t kObjectHeader = 16;
inline constexpr size_t kGcHeader = 16;  // Before the object: the next in its list, then the last.
inline constexpr size_t kGenerationSize = 24;
inline constexpr size_t kListItems = 24;
inline constexpr size_t kDictValues = 40;
inline constexpr size_t kSetLength = 24;
inline constexpr size_t kSetTable = 40;
inline constexpr size_t kModuleDict = 16;
inline constexpr size_t kTypeName = 24;
inline constexpr size_t kTypeFlags = 168;
inline constexpr size_t kTypeTraverse = 184;
inline constexpr size_t kTypeWeakListOffset = 208;
inline constexpr size_t kTypeMembers = 240;
inline constexpr size_t kTypeBase = 256;
inline constexpr size_t kTypeDictOffset = 288;
inline constexpr size_t kMemberSize = 40;
inline constexpr size_t kMemberType = 8;
inline constexpr size_t kMemberOffset = 16;
inline constexpr int kObjectMember = 6;
inline constexpr int kRequiredObjectMember = 16;
inline constexpr size_t kKeysLog2IndexBytes = 9;
inline constexpr size_t kKeysCount = 24;
inline constexpr size_t kKeysIndices = 32;
inline constexpr size_t kKeysEntrySize = 16;
inline constexpr size_t kManagedDictBefore = 24;
inline constexpr size_t kValuesPointerBefore = 32;
inline constexpr size_t kInlineValuesValid = 3;
inline constexpr size_t kInlineValuesItems = 8;

inline constexpr uint64_t kInlineValuesFlag = 1U << 2;
inline constexpr uint64_t kManagedDictFlag = 1U << 4;
inline constexpr uint64_t kHeapTypeFlag = 1U << 9;
inline constexpr uint64_t kGcFlag = 1U << 14;
inline constexpr uint64_t kStringFlag = 1U << 28;
inline constexpr uint64_t kClassFlag = 1U << 31;

// NumPy's PyArrayObject_fields and PyArray_Descr, which are part of its ABI in versions 1 and 2.
inline constexpr size_t kArrayData = 16;
inline constexpr size_t kArrayRank = 24;
inline constexpr size_t kArrayShape = 32;
inline constexpr size_t kArrayBase = 48;
inline constexpr size_t kArrayDtype = 56;
inline constexpr size_t kArrayFlags = 64;
inline constexpr size_t kDtypeNumber = 28;
inline constexpr int kObjectDtype = 17;
inline constexpr uint32_t kContiguousFlags = 3;  // In C's order, or in Fortran's.
inline constexpr uint32_t kOwnsDataFlag = 4;

}  // namespace tfmemtrace::python::keepers
