// The live CUDA blocks. It takes a lock, which costs little beside a call to the driver.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "preload/channel/memories.h"
#include "preload/cuda/calls.h"

namespace tfmemtrace::cuda {

// Counts as in use, with the stacks of its maker, from construction to destruction.
class Block {
 public:
  // `address` is 0 for virtual memory, which has none of its own.
  Block(uint64_t address, uint64_t size, MemoryId memory);
  ~Block();
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  uint64_t size() const { return size_; }

 private:
  // The walk for keepers looks for this word, so a stand-in must be one that the job cannot have.
  const void* key_;
  uint64_t size_;
  MemoryId memory_;
};

class Ledger {
 public:
  // Never destroyed.
  static Ledger& Get();
  static LogicalTime Now();

  // `context` is null for a block that outlives its context. Call Vacate before making the block.
  void Add(uint64_t address, std::shared_ptr<Block> block, Context context);
  // Drops any block that is still listed at an address that the driver has given out again. That
  // one was freed, by a call that has yet to return or by one that no hook saw.
  void Vacate(uint64_t address) { Remove(address, 1, Now()); }
  void AddHandle(uint64_t handle, std::shared_ptr<Block> block);
  void Map(uint64_t address, uint64_t handle);
  // One more reference to the handle, whose block is mapped over `address`.
  void Retain(uint64_t handle, uint64_t address);

  // These leave alone whatever was added after the call `began`.
  void Remove(uint64_t address, uint64_t size, LogicalTime began);
  void RemoveHandle(uint64_t handle, LogicalTime began);
  void RemoveContext(Context context, LogicalTime began);

 private:
  struct Reference {
    std::shared_ptr<Block> block;
    LogicalTime added;
    Context context = nullptr;
  };

  std::mutex mutex_;
  std::map<uint64_t, Reference> addresses_;
  std::multimap<uint64_t, Reference> handles_;  // Each release takes one, the oldest first.
};

}  // namespace tfmemtrace::cuda
