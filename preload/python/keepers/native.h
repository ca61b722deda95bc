// Follows native pointers from Python's objects to the targets, such as from an EagerTensor by its
// handle and its buffer to its data. It knows no library: any word may be a pointer.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <utility>

#include "preload/python/keepers/claims.h"
#include "preload/python/keepers/deadline.h"
#include "preload/python/keepers/peeker.h"
#include "preload/python/keepers/scratch.h"

namespace tfmemtrace::python::keepers {

class NativeSearch {
 public:
  // Whether the objects of two nodes are of one type, and in one container.
  using AreAlike = std::function<bool(uint32_t, uint32_t)>;

  // `objects` are Python's, which the walk follows by their real references.
  NativeSearch(std::span<const AddressRange> heap, const AddressBits& objects, Claims& claims,
               const Peeker& peeker, AreAlike are_alike)
      : heap_(heap),
        objects_(objects),
        claims_(claims),
        peeker_(peeker),
        are_alike_(std::move(are_alike)) {}

  // The object of `node` has this word in it.
  void Add(uintptr_t word, uint32_t node) { Add(word, node, 1); }
  bool wants_draining() const { return next_.size() >= kMostPointers / 8; }

  // Follows all that was added. False if time ran out.
  bool Drain(Deadline& deadline);

 private:
  static constexpr size_t kMostPointers = 1 << 17;  // Few enough to sort in about 10 ms.

  struct Pointer {
    uintptr_t address;
    uint32_t node;
  };

  void Add(uintptr_t word, uint32_t node, uint32_t hops);
  bool IsInHeap(uintptr_t address) const;
  bool IsShared(std::span<const Pointer> to_one_block) const;
  void TakeUnsharedBlocks();
  void Scan(std::span<const Pointer> blocks, uint32_t hops);
  void ClaimOne(std::span<const uintptr_t> words, uint32_t node, uint32_t hops);

  std::span<const AddressRange> heap_;
  const AddressBits& objects_;
  Claims& claims_;
  const Peeker& peeker_;
  AreAlike are_alike_;
  AddressBits visited_;
  PageMap far_claims_{kMostTargets};  // By node, plus 1.
  PageVector<Pointer> blocks_{kMostPointers};
  PageVector<Pointer> next_{kMostPointers};
};

}  // namespace tfmemtrace::python::keepers
