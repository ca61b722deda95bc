#include "preload/python/keepers/object_arrays.h"

#include <algorithm>
#include <bit>

#include "preload/base/address.h"
#include "preload/python/keepers/objects.h"

namespace tfmemtrace::python::keepers {

std::span<const Object> SlotsOf(Object array) {
  const auto* const data = Field<const Object*>(array, kArrayData);
  const Object dtype = Field(array, kArrayDtype);
  const auto flags = Field<uint32_t>(array, kArrayFlags);
  if (data == nullptr || dtype == 0 || Field<int>(dtype, kDtypeNumber) != kObjectDtype ||
      (flags & kOwnsDataFlag) == 0 || (flags & kContiguousFlags) == 0) {
    return {};
  }
  return {data, LengthOf(array, Kind::kArray)};
}

std::span<const Object> SlotReader::TakeLast(std::span<const Object>& slots) {
  const std::span<const Object> taken = slots.last(std::min(slots.size(), items_.size()));
  slots = slots.first(slots.size() - taken.size());
  // An array that waits to be filled has None in every slot.
  const size_t count =
      std::unique_copy(taken.rbegin(), taken.rend(), items_.begin()) - items_.begin();

  std::array<std::array<uintptr_t, kObjectHeader / sizeof(uintptr_t)>, Peeker::kMostAtOnce> headers;
  peeker_.Copy(std::span(items_).first(count), kObjectHeader, headers.data());
  size_t live = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto header = reinterpret_cast<Object>(headers[i].data());
    if (ReferenceCount(header) != 0 && IsType(TypeOf(header))) items_[live++] = items_[i];
  }
  return std::span(items_).first(live);
}

// Its type makes classes, and has a type that does too.
bool SlotReader::IsType(uintptr_t word) {
  Object& known = types_[FibonacciHash(word, std::countr_zero(types_.size()))];
  if (word == known) return word != 0;
  Object type = word;
  for (int step = 0; step < 2; ++step) {
    type = peeker_.Word(type + kObjectType);
    if ((peeker_.Word(type + kTypeFlags) & kClassFlag) == 0) return false;
  }
  known = word;
  return true;
}

}  // namespace tfmemtrace::python::keepers
