// The items of NumPy's arrays of objects, such as pandas' columns. The collector does not see them.
//
// Unlike a list, such an array is not always whole when the GIL changes hands. NumPy destroys an
// item before it stores the next, and extensions write to the data directly. So an item is read
// only after a copy of its header has shown a live object.
#pragma once

#include <array>
#include <span>

#include "preload/python/keepers/api.h"
#include "preload/python/keepers/peeker.h"

namespace tfmemtrace::python::keepers {

// Empty unless the array has objects, and owns them. A view's are its base's.
std::span<const Object> SlotsOf(Object array);

class SlotReader {
 public:
  explicit SlotReader(const Peeker& peeker) : peeker_(peeker) {}

  // Takes some slots off the end, and returns their live objects, which hold until the next call.
  std::span<const Object> TakeLast(std::span<const Object>& slots);

 private:
  bool IsType(uintptr_t word);

  const Peeker& peeker_;
  std::array<Object, Peeker::kMostAtOnce> items_{};
  std::array<Object, 64> types_{};  // A cache, by hash.
};

}  // namespace tfmemtrace::python::keepers
