#include "preload/python/keepers/native.h"

#include <algorithm>
#include <array>

namespace tfmemtrace::python::keepers {
namespace {

constexpr uint32_t kOpenHops = 5;         // Up to here, every word is followed.
constexpr size_t kMostWordsOfBuffer = 7;  // TensorFlow's Buffer<T> has 5.
constexpr size_t kWord = sizeof(uintptr_t);
constexpr size_t kAlignment = 16;
constexpr size_t kSmallestChunk = 32;
constexpr size_t kLargestChunk = 4096;  // Larger blocks are data, or tables that many share.

// glibc's size field, and then the start of the block.
using Chunk = std::array<uintptr_t, 66>;

// The words that belong to the block. None unless it looks like one that is in use.
std::span<const uintptr_t> ContentOf(const Chunk& chunk) {
  constexpr uintptr_t kFlags = 7;
  constexpr uintptr_t kPreviousInUse = 1;
  const size_t size = chunk[0] & ~kFlags;
  if (size < kSmallestChunk || size > kLargestChunk || size % kAlignment != 0) return {};
  const size_t next_header = size / kWord;
  if (next_header < chunk.size() && (chunk[next_header] & kPreviousInUse) == 0) return {};
  return std::span(chunk).subspan(1, std::min(next_header, chunk.size()) - 1);
}

}  // namespace

void NativeSearch::Add(uintptr_t word, uint32_t node, uint32_t hops) {
  if (word < kSmallestPage || word % kWord != 0) return;
  claims_.Claim(word, node, hops);
  if (hops <= kOpenHops && word % kAlignment == 0 && IsInHeap(word) && !visited_.Contains(word)) {
    next_.Push({word, node});
  }
}

bool NativeSearch::IsInHeap(uintptr_t address) const {
  const auto range = std::ranges::upper_bound(heap_, address, {}, &AddressRange::end);
  return range != heap_.end() && range->start < address && address + sizeof(Chunk) <= range->end;
}

// A block that several objects lead to, such as TensorFlow's context, belongs to none. But two like
// items of a container have the same keeper, whether they share the block or one has a stale word.
bool NativeSearch::IsShared(std::span<const Pointer> to_one_block) const {
  const uint32_t one = to_one_block.front().node;
  uint32_t other = one;
  for (const Pointer& pointer : to_one_block) {
    if (other == one) other = pointer.node;
    if (pointer.node != one && pointer.node != other) return true;
  }
  return other != one && !are_alike_(one, other);
}

void NativeSearch::TakeUnsharedBlocks() {
  const std::span<Pointer> pointers = next_.items();
  std::ranges::sort(pointers, {}, &Pointer::address);
  blocks_.Clear();
  for (size_t first = 0, end = 0; first < pointers.size(); first = end) {
    const Pointer& pointer = pointers[first];
    while (end < pointers.size() && pointers[end].address == pointer.address) ++end;
    if (!objects_.Contains(pointer.address) && visited_.Insert(pointer.address) &&
        !IsShared(pointers.subspan(first, end - first))) {
      blocks_.Push(pointer);
    }
  }
  next_.Clear();
}

void NativeSearch::Scan(std::span<const Pointer> blocks, uint32_t hops) {
  std::array<uintptr_t, Peeker::kMostAtOnce> headers;
  std::array<Chunk, Peeker::kMostAtOnce> chunks;
  for (size_t i = 0; i < blocks.size(); ++i) headers[i] = blocks[i].address - kWord;
  peeker_.Copy(std::span(headers).first(blocks.size()), sizeof(Chunk), chunks.data());
  for (size_t i = 0; i < blocks.size(); ++i) {
    const std::span<const uintptr_t> words = ContentOf(chunks[i]);
    if (hops <= kOpenHops) {
      for (const uintptr_t word : words) Add(word, blocks[i].node, hops);
    } else if (words.size() <= kMostWordsOfBuffer) {
      ClaimOne(words, blocks[i].node, hops);
    }
  }
}

// A variable's data is one hop beyond the usual limit. So far out, one stale word may lead
// to a whole table of others' buffers. A variable has only one, so that is all an object gets.
void NativeSearch::ClaimOne(std::span<const uintptr_t> words, uint32_t node, uint32_t hops) {
  for (const uintptr_t word : words) {
    if (claims_.Find(word, hops) == nullptr) continue;
    uint32_t* const claims = far_claims_.Insert(node + 1);
    if (claims != nullptr && (*claims)++ == 0) claims_.Claim(word, node, hops);
  }
}

bool NativeSearch::Drain(Deadline& deadline) {
  for (uint32_t hops = 2; next_.size() != 0; ++hops) {
    if (!deadline.Passed()) TakeUnsharedBlocks();
    std::span<const Pointer> blocks = blocks_.items();
    do {
      if (deadline.Passed()) {
        next_.Clear();
        return false;
      }
      const size_t count = std::min(blocks.size(), Peeker::kMostAtOnce);
      Scan(blocks.first(count), hops);
      blocks = blocks.subspan(count);
    } while (!blocks.empty());
  }
  return true;
}

}  // namespace tfmemtrace::python::keepers
