// A bounded lock-free queue of records of any size, for many producers and one consumer. Records
// come out in the order in which they were reserved.
//
// A ring that has been emptied starts again at its front. So only a burst touches its other pages,
// and the part in use stays in the processor's caches.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "preload/base/assert.h"

namespace tfmemtrace {

class Ring {
 public:
  // `storage` is zeroed, and its size is a power of two. Nobody else may be using the ring.
  void Reset(std::span<uint64_t> storage) {
    TFMEMTRACE_ASSERT(std::has_single_bit(storage.size()));
    storage_ = storage;
    head_.store(0, std::memory_order_relaxed);
    tail_.store(0, std::memory_order_relaxed);
    touched_ = 0;
  }

  std::span<uint64_t> storage() const { return storage_; }
  size_t capacity() const { return storage_.size_bytes(); }

  // Positions only rise. A record has been consumed once consumed() reaches a later reserved().
  uint64_t reserved() const { return head_.load(std::memory_order_relaxed) & ~kRewound; }
  uint64_t consumed() const { return tail_.load(std::memory_order_relaxed) & ~kRewound; }

  size_t touched() const { return touched_ * sizeof(uint64_t); }  // For the consumer.

  // Too high, if the consumer has moved on between the two loads.
  size_t used() const {
    const uint64_t tail = tail_.load(std::memory_order_acquire);  // First, so that head >= tail.
    return WordsBetween(tail, head_.load(std::memory_order_relaxed)) * sizeof(uint64_t);
  }

  // Room for `size` bytes, or null if fewer than `spare` would be left. Commit must follow, since
  // the consumer cannot pass a record that is not committed.
  void* Reserve(size_t size, size_t spare) {
    const size_t words = Words(size);
    while (true) {
      // These pair with the releases in Drain and Rewind: the words that we take have been zeroed.
      const uint64_t tail = tail_.load(std::memory_order_acquire);
      uint64_t head = head_.load(std::memory_order_acquire);
      const size_t to_end = storage_.size() - Index(head);
      const size_t padding = words > to_end ? to_end : 0;
      if ((WordsBetween(tail, head) + padding + words) * sizeof(uint64_t) + spare > capacity()) {
        if (tail == tail_.load(std::memory_order_relaxed)) return nullptr;
        continue;  // The tail that we read was stale, maybe by whole laps.
      }
      if (!head_.compare_exchange_weak(head, head + padding + words, std::memory_order_relaxed)) {
        continue;
      }
      TFMEMTRACE_ASSERT(Index(head + padding) + words <= storage_.size());
      if (padding != 0) Publish(storage_[Index(head)], padding | kPadding);
      return &storage_[Index(head + padding) + 1];
    }
  }

  static void Commit(void* record, size_t size) { Publish(HeaderOf(record), Words(size)); }
  static void Cancel(void* record, size_t size) {
    Publish(HeaderOf(record), Words(size) | kPadding);
  }

  // Passes the records that were reserved before the call to `consume`, up to the first that is not
  // committed. Returns whether it reached them all.
  template <typename Consumer>
  bool Drain(Consumer consume) {
    const uint64_t head = head_.load(std::memory_order_relaxed);
    for (uint64_t tail = tail_.load(std::memory_order_relaxed); tail != head;) {
      uint64_t& first = storage_[Index(tail)];
      // Pairs with the release in Publish: the record's contents are visible.
      const uint64_t header = std::atomic_ref(first).load(std::memory_order_acquire);
      if (header == 0) return false;
      const size_t words = header & ~kPadding;
      // A length that fails these was overwritten, or committed with another size than reserved.
      TFMEMTRACE_ASSERT(words != 0 && words <= head - tail);
      TFMEMTRACE_ASSERT(Index(tail) + words <= storage_.size());
      if ((header & kPadding) == 0) consume(static_cast<const void*>(&first + 1));
      std::memset(&first, 0, words * sizeof(uint64_t));  // Any of them may be a header next time.
      touched_ = std::max(touched_, Index(tail) + words);
      tail += words;
      tail_.store(tail, std::memory_order_release);
    }
    Rewind(head);
    return true;
  }

 private:
  // A record's first word is 0 until it is committed, and then its length in words.
  static constexpr uint64_t kPadding = uint64_t{1} << 63;
  // Each rewind flips this bit of the head, and then of the tail.
  static constexpr uint64_t kRewound = uint64_t{1} << 63;

  // Does nothing if a record has been reserved since the ring was empty at `head`.
  void Rewind(uint64_t head) {
    const uint64_t front = NextFront(head) ^ kRewound;
    if (Index(head) != 0 && head_.compare_exchange_strong(head, front, std::memory_order_release,
                                                          std::memory_order_relaxed)) {
      tail_.store(front, std::memory_order_release);
    }
  }

  // A tail that has yet to follow a rewind counts as if it had, or the ring would look full.
  size_t WordsBetween(uint64_t tail, uint64_t head) const {
    return head - (((head ^ tail) & kRewound) != 0 ? NextFront(tail) ^ kRewound : tail);
  }

  uint64_t NextFront(uint64_t position) const { return position + Index(-position); }
  static size_t Words(size_t size) { return 1 + (size + sizeof(uint64_t) - 1) / sizeof(uint64_t); }
  static uint64_t& HeaderOf(void* record) { return static_cast<uint64_t*>(record)[-1]; }
  static void Publish(uint64_t& word, uint64_t header) {
    // Drain zeroed it, and a record is committed or cancelled once.
    TFMEMTRACE_ASSERT(std::atomic_ref(word).load(std::memory_order_relaxed) == 0);
    std::atomic_ref(word).store(header, std::memory_order_release);
  }
  size_t Index(uint64_t position) const { return position & (storage_.size() - 1); }

  std::span<uint64_t> storage_;
  alignas(64) std::atomic<uint64_t> head_ = 0;
  alignas(64) std::atomic<uint64_t> tail_ = 0;
  size_t touched_ = 0;  // In words.
};

}  // namespace tfmemtrace
