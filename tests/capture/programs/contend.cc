// contend CASE: many threads on one lock-free structure, under ThreadSanitizer.
#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <vector>

#include "preload/base/address_filter.h"
#include "preload/channel/address_set.h"
#include "preload/channel/ring.h"
#include "preload/hooks/emergency_heap.h"

namespace tfmemtrace {
namespace {

constexpr uint32_t kProducers = 4;
constexpr uint32_t kRounds = 20'000;

void Require(bool condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "not so: %s\n", what);
  _Exit(1);
}

// Runs `consume` over and over until the producers are done, and then once more.
template <typename Producer, typename Consumer>
void Contend(Producer produce, Consumer consume) {
  std::atomic<uint32_t> done = 0;
  std::vector<std::jthread> threads(kProducers);
  for (uint32_t id = 0; id < kProducers; ++id) {
    threads[id] = std::jthread([&, id] {
      produce(id);
      ++done;
    });
  }
  for (; done != kProducers; sched_yield()) consume();
  consume();
}

// Small, so that it wraps and fills all the time.
struct SmallRing : Ring {
  SmallRing() { Reset(words); }

  uint32_t* Await(size_t size, size_t spare = 0) {
    void* room = nullptr;
    while ((room = Reserve(size, spare)) == nullptr) sched_yield();
    return static_cast<uint32_t*>(room);
  }

  std::array<uint64_t, 4096> words{};
};

void RingKeepsOrderAndContents() {
  const auto length = [](uint32_t round) { return 2 + round % 37; };
  SmallRing ring;
  std::array<uint32_t, kProducers> next{};
  const auto produce = [&](uint32_t id) {
    for (uint32_t round = 0; round < kRounds; ++round) {
      if (round % 5 == 0) Ring::Cancel(ring.Await(24), 24);
      const size_t size = length(round) * sizeof(uint32_t);
      uint32_t* const record = ring.Await(size);
      record[0] = id;
      std::fill_n(record + 1, length(round) - 1, round);
      Ring::Commit(record, size);
    }
  };
  const auto check = [&](const void* room) {
    const auto* const record = static_cast<const uint32_t*>(room);
    const uint32_t round = next.at(record[0])++;
    Require(std::count(record + 1, record + length(round), round) == length(round) - 1,
            "records arrive whole and in order");
  };
  Contend(produce, [&] { ring.Drain(check); });
  Require(std::ranges::count(next, kRounds) == kProducers, "every record arrives");
}

// The consumer keeps up, so the ring is never near full, however a rewind and a producer meet.
void RingStartsAgainAtItsFront() {
  SmallRing ring;
  std::array<std::atomic<bool>, kProducers> waiting{};
  const auto produce = [&](uint32_t id) {
    for (uint32_t round = 0; round < kRounds; ++round) {
      auto* const record = static_cast<uint32_t*>(ring.Reserve(8, 0));
      Require(record != nullptr, "a ring with room refuses nothing");
      *record = id;
      waiting.at(id) = true;
      Ring::Commit(record, 8);
      while (waiting.at(id)) sched_yield();
    }
  };
  const auto answer = [&](const void* room) {
    waiting.at(*static_cast<const uint32_t*>(room)) = false;
  };
  Contend(produce, [&] { ring.Drain(answer); });
  Require(ring.Reserve(8, 0) == &ring.words[1], "an emptied ring starts at its front");
}

// Enough keys to make the set grow while others look.
void SetFindsItsKeys() {
  static AddressSet set;
  static AddressFilter filter;
  const auto produce = [&](uint32_t id) {
    const auto key = [id](uint32_t round) { return uintptr_t{16} * (1 + round * kProducers + id); };
    std::vector<AddressSet::Slot> slots;
    for (uint32_t round = 0; round < kRounds; ++round) {
      slots.push_back(set.Insert(key(round)).value_or(-1));
      filter.Add(key(round));
    }
    for (uint32_t round = 0; round < kRounds; ++round) {
      Require(filter.MayContain(reinterpret_cast<void*>(key(round))), "the filter has the key");
      Require(set.Detach(key(round)) == slots[round], "a key stays in its slot");
      Require(!set.Find(key(round)), "a detached key is gone");
      filter.Remove(key(round));
      set.Release(slots[round]);
    }
  };
  Contend(produce, [] {});
}

// The recorder's protocol, with all threads on one address and some frees finding no room. The
// writer must see each slot allocated and freed in turn.
void SlotsAlternate() {
  constexpr uintptr_t kKey = 4096;
  static AddressSet set;
  SmallRing ring;
  std::atomic<bool> address_in_use = false;
  const auto send = [&](uint32_t slot, bool allocated) {
    uint32_t* const record = ring.Await(8);
    record[0] = slot;
    record[1] = allocated;
    Ring::Commit(record, 8);
  };
  const auto produce = [&](uint32_t) {
    for (uint32_t round = 0; round < kRounds; ++round) {
      while (address_in_use.exchange(true, std::memory_order_acquire)) sched_yield();
      const std::optional<AddressSet::Slot> taken = set.Insert(kKey);
      Require(taken && set.Detach(kKey) == taken, "a hot address gets a slot");
      const AddressSet::Slot slot = taken.value_or(0);
      send(slot, true);
      address_in_use.store(false, std::memory_order_release);
      if (round % 2000 == 999) {
        set.MarkUnsent(slot, ring.reserved());
      } else {
        send(slot, false);
        set.Release(slot);
      }
    }
  };
  std::unordered_map<uint32_t, bool> live;
  int64_t balance = 0;
  const auto turn = [&](uint32_t slot, bool allocated) {
    Require(live[slot] != allocated, "allocations and frees alternate");
    live[slot] = allocated;
    balance += allocated ? 1 : -1;
  };
  Contend(produce, [&] {
    ring.Drain([&](const void* room) {
      turn(static_cast<const uint32_t*>(room)[0], static_cast<const uint32_t*>(room)[1] != 0);
    });
    set.SweepUnsent(ring.consumed(), [&](uint32_t slot) { turn(slot, false); });
  });
  Require(balance == 0, "no free is lost");
}

void EmergencyBlocksAreExclusive() {
  static EmergencyHeap heap;
  const auto produce = [](uint32_t id) {
    for (uint32_t round = 0; round < kRounds; ++round) {
      const size_t size = 1 + round * 7 % 5000;
      auto* const block = static_cast<uint8_t*>(heap.Allocate(size));
      Require(block != nullptr, "freed blocks come back");
      block[0] = block[size - 1] = id;
      Require(block[0] == id && heap.Free(block), "a block has one owner");
    }
  };
  Contend(produce, [] {});
  int foreign = 0;
  Require(heap.Allocate(1 << 30) == nullptr && !heap.Free(&foreign), "it knows its bounds");
}

}  // namespace
}  // namespace tfmemtrace

int main(int, char** argv) {
  const std::string_view name = argv[1];
  if (name == "ring") {
    tfmemtrace::RingKeepsOrderAndContents();
  } else if (name == "rewind") {
    tfmemtrace::RingStartsAgainAtItsFront();
  } else if (name == "set") {
    tfmemtrace::SetFindsItsKeys();
  } else if (name == "slots") {
    tfmemtrace::SlotsAlternate();
  } else if (name == "emergency") {
    tfmemtrace::EmergencyBlocksAreExclusive();
  } else {
    return 2;
  }
}
