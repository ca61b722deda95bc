#include "preload/writer/system/glibc_heap.h"

#include <elf.h>
#include <gnu/libc-version.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <utility>

#include "preload/base/system_calls.h"

namespace tfmemtrace {
namespace {

// glibc's malloc_chunk, while it is free.
struct Chunk {
  uint64_t size() const { return size_and_flags & ~uint64_t{7}; }

  uint64_t previous_size;
  uint64_t size_and_flags;
  uintptr_t forward;
  uintptr_t back;
};

// A bin is the two links of a chunk that is otherwise not there.
struct Bin {
  uintptr_t forward;
  uintptr_t back;
};

// glibc's malloc_state, from after its lock and flags.
struct Arena {
  std::array<uintptr_t, 10> fast_bins;  // Singly linked, for sizes of 32, 48 and so on.
  uintptr_t top;
  uintptr_t last_remainder;
  Bin unsorted;
  std::array<Bin, 62> small_bins;
  std::array<Bin, 63> large_bins;
  Bin unused;
  std::array<uint32_t, 4> bin_map;
  uintptr_t next;  // All arenas form a ring.
  uintptr_t next_free;
  uint64_t threads;
  uint64_t size;
  uint64_t largest_size;
};

// The end of glibc's malloc_par.
struct Statistics {
  uint64_t mapped;
  uint64_t most_mapped;
  uintptr_t heap_start;
};

constexpr uint64_t kSmallestChunk = 32;
constexpr uint64_t kChunkGrain = 16;
constexpr uintptr_t kLockAndFlags = 16;
constexpr int kAttemptsPerList = 8;
constexpr int kSearches = 20;
constexpr int kChunksPerRead = 4096;  // Some milliseconds, so that the ring does not wait long.
// A smaller free chunk is taken to be resident, which saves a system call.
constexpr uint64_t kProbedChunk = 64 << 10;

// glibc's static data is always there.
template <typename T>
T Load(uintptr_t address) {
  T value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

// The heap may shrink at any time.
std::optional<Chunk> LoadChunk(uintptr_t address) {
  static thread_local const long thread = syscall(SYS_gettid);
  Chunk chunk;
  const iovec to{&chunk, sizeof chunk};
  const iovec from{reinterpret_cast<void*>(address), sizeof chunk};
  const bool read = address % kChunkGrain == 0 &&
                    syscall(SYS_process_vm_readv, thread, &to, 1, &from, 1, 0) == sizeof chunk;
  return read ? std::optional(chunk) : std::nullopt;
}

uintptr_t ChunkOfBin(uintptr_t bin) { return bin - offsetof(Chunk, forward); }

// From glibc 2.32, a fast bin's links are mixed with their own addresses.
uintptr_t NextFastChunk(uintptr_t address, const Chunk& chunk) {
  static const bool mixed = strverscmp(gnu_get_libc_version(), "2.32") >= 0;
  return chunk.forward ^ (mixed ? (address + offsetof(Chunk, forward)) >> 12 : 0);
}

// The bytes of the range's whole pages that are not in memory.
uint64_t AbsentBytes(uintptr_t start, uintptr_t end) {
  const uintptr_t page = getpagesize();
  std::array<unsigned char, 4096> states;
  uint64_t absent = 0;
  for (start = (start + page - 1) & -page; start + page <= end; start += states.size() * page) {
    const size_t pages = std::min(states.size(), (end - start) / page);
    if (mincore(reinterpret_cast<void*>(start), pages * page, states.data()) != 0) break;
    absent += std::ranges::count_if(std::span(states).first(pages),
                                    [](unsigned char state) { return (state & 1) == 0; });
  }
  return absent * page;
}

// The initialised data of the library that is loaded at `start`.
std::span<const uintptr_t> DataOf(uintptr_t start) {
  const auto header = Load<Elf64_Ehdr>(start);
  for (size_t index = header.e_phnum; index-- > 0;) {
    const auto segment = Load<Elf64_Phdr>(start + header.e_phoff + index * sizeof(Elf64_Phdr));
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0) {
      return {reinterpret_cast<const uintptr_t*>((start + segment.p_vaddr) & -sizeof(uintptr_t)),
              segment.p_filesz / sizeof(uintptr_t)};
    }
  }
  return {};
}

bool IsEmptyBin(const Bin& bin, uintptr_t address) {
  return bin.forward == ChunkOfBin(address) && bin.back == bin.forward;
}

// Whether the ring that starts at `first` closes, through arenas only.
bool IsRingOfArenas(uintptr_t first) {
  constexpr int kMostArenas = 1 << 16;
  uintptr_t arena = first;
  for (int count = 0; count < kMostArenas; ++count) {
    const uintptr_t unused = arena + offsetof(Arena, unused);
    const std::optional<Chunk> bin = LoadChunk(ChunkOfBin(unused));
    if (!bin || !IsEmptyBin({bin->forward, bin->back}, unused)) return false;
    arena = Load<uintptr_t>(arena + offsetof(Arena, next)) + kLockAndFlags;
    if (arena == first) return true;
  }
  return false;
}

// glibc exports no symbol for it. But its last bin is never used, and so points to itself.
uintptr_t FindMainArena(std::span<const uintptr_t> data) {
  const auto start = reinterpret_cast<uintptr_t>(data.data());
  for (uintptr_t at = start; at + sizeof(Arena) <= start + data.size_bytes(); at += sizeof at) {
    const uintptr_t unused = at + offsetof(Arena, unused);
    if (IsEmptyBin(Load<Bin>(unused), unused) && IsRingOfArenas(at)) {
      const auto arena = Load<Arena>(at);
      if (arena.size != 0 && arena.size <= arena.largest_size) return at;
    }
  }
  return 0;
}

// glibc's statistics are known by where they say that the main arena starts.
uintptr_t FindMappedTotal(std::span<const uintptr_t> data, uintptr_t main_arena) {
  const auto arena = Load<Arena>(main_arena);
  const std::optional<Chunk> top = LoadChunk(arena.top);
  if (!top) return 0;
  const auto start = reinterpret_cast<uintptr_t>(data.data());
  for (uintptr_t at = start; at + sizeof(Statistics) <= start + data.size_bytes();
       at += sizeof at) {
    const auto found = Load<Statistics>(at);
    if (found.heap_start == arena.top + top->size() - arena.size &&
        found.mapped <= found.most_mapped &&
        (found.mapped | found.most_mapped) % getpagesize() == 0 &&
        at - main_arena >= sizeof arena) {
      return at + offsetof(Statistics, mapped);
    }
  }
  return 0;
}

}  // namespace

std::optional<FreeChunkCensus::Result> FreeChunkCensus::Advance(uintptr_t main_arena, int chunks) {
  if (arena_ == 0) arena_ = main_arena;
  while (chunks > 0) {
    if (chunk_ != 0) {
      Step();
      --chunks;
    } else if (!NextList() && FinishArena() == main_arena) {
      return std::exchange(total_, {});
    }
  }
  return std::nullopt;
}

// The lists that change fastest come last, next in time to the arena's size.
bool FreeChunkCensus::NextList() {
  total_.free += best_attempt_.free;
  total_.resident += best_attempt_.resident;
  best_attempt_ = {};
  attempts_ = 0;
  constexpr size_t kUnsorted = offsetof(Arena, unsorted);
  constexpr size_t kLastFast = offsetof(Arena, top) - sizeof(uintptr_t);
  constexpr size_t kLastSmall = offsetof(Arena, large_bins) - sizeof(Bin);
  constexpr size_t kLastLarge = offsetof(Arena, unused) - sizeof(Bin);
  const size_t done = list_ - arena_;
  if (list_ == 0) {
    list_ = arena_ + (lists_ == Lists::kSmall ? 0 : offsetof(Arena, large_bins));
  } else if (done == kLastSmall || done == kUnsorted) {
    list_ = 0;
    return false;
  } else if (done == kLastFast) {
    list_ = arena_ + offsetof(Arena, small_bins);
  } else if (done == kLastLarge) {
    list_ = arena_ + kUnsorted;
  } else {
    list_ += done < kLastFast ? sizeof(uintptr_t) : sizeof(Bin);
  }
  StartList();
  return true;
}

// An arena is never freed, so its own fields can be read directly.
void FreeChunkCensus::StartList() {
  attempt_ = {};
  arena_size_ = Load<uint64_t>(arena_ + offsetof(Arena, size));
  previous_ = ChunkOfBin(list_);
  chunk_ = Load<uintptr_t>(list_);
  if (chunk_ == previous_) chunk_ = 0;
}

void FreeChunkCensus::Step() {
  const std::optional<Chunk> chunk = LoadChunk(chunk_);
  const bool fast = list_ - arena_ < offsetof(Arena, top);
  const uint64_t fast_size = kSmallestChunk + (list_ - arena_) / sizeof(uintptr_t) * kChunkGrain;
  // The bound on the size also ends a walk that has been led into a cycle.
  if (!chunk || (fast ? chunk->size() != fast_size : chunk->back != previous_) ||
      chunk->size() < kSmallestChunk || chunk->size() > arena_size_ - attempt_.free) {
    if (attempt_.free > best_attempt_.free) best_attempt_ = attempt_;
    chunk_ = 0;
    if (++attempts_ < kAttemptsPerList) StartList();
    return;
  }
  Count(chunk_, chunk->size(), attempt_);
  previous_ = std::exchange(chunk_, fast ? NextFastChunk(chunk_, *chunk) : chunk->forward);
  if (chunk_ == ChunkOfBin(list_)) chunk_ = 0;
  if (chunk_ == 0) best_attempt_ = attempt_;
}

void FreeChunkCensus::Count(uintptr_t chunk, uint64_t size, Result& sum) const {
  sum.free += size;
  sum.resident += size - (size >= kProbedChunk ? AbsentBytes(chunk, chunk + size) : 0);
}

// Counts the top chunk, which is on no list, and moves on to the next arena.
uintptr_t FreeChunkCensus::FinishArena() {
  const auto load = [this](size_t offset) { return Load<uintptr_t>(arena_ + offset); };
  for (int attempt = 0; lists_ == Lists::kLarge && attempt < kAttemptsPerList; ++attempt) {
    const uintptr_t address = load(offsetof(Arena, top));
    const std::optional<Chunk> top = LoadChunk(address);
    if (top && address == load(offsetof(Arena, top)) &&
        top->size() <= load(offsetof(Arena, size))) {
      Count(address, top->size(), total_);
      break;
    }
  }
  total_.arenas += load(offsetof(Arena, size));
  return arena_ = load(offsetof(Arena, next)) + kLockAndFlags;
}

bool GlibcHeap::PacedCensus::Advance(uintptr_t main_arena, uint64_t now, uint64_t resident) {
  if (!pace.IsDue(now, resident)) return false;
  const uint64_t before = ClockMicroseconds(CLOCK_THREAD_CPUTIME_ID);
  const auto result = census.Advance(main_arena, kChunksPerRead);
  cpu_microseconds += ClockMicroseconds(CLOCK_THREAD_CPUTIME_ID) - before;
  if (!result) return false;
  last = result;
  pace.Rest(now, std::exchange(cpu_microseconds, 0), resident);
  return true;
}

HeapTotals GlibcHeap::Read(uint64_t now, uint64_t resident) {
  // A search can miss while the heap changes.
  if (mapped_total_ == 0 && searches_ < kSearches) {
    ++searches_;
    const std::span<const uintptr_t> data = DataOf(libc_.start);
    if (main_arena_ == 0) main_arena_ = FindMainArena(data);
    if (main_arena_ != 0) mapped_total_ = FindMappedTotal(data, main_arena_);
  }
  if (main_arena_ == 0) return {};
  small_.Advance(main_arena_, now, resident);
  const bool has_new_size = large_.Advance(main_arena_, now, resident);
  if (large_.last && small_.last) {
    const uint64_t arenas = large_.last->arenas;
    const uint64_t free = large_.last->free + small_.last->free;
    if (has_new_size) totals_.in_use = arenas - std::min(arenas, free);
    totals_.free = std::min(arenas, large_.last->resident + small_.last->resident);
  }
  const bool known = mapped_total_ != 0 && totals_.in_use != 0;
  return {totals_.in_use + (known ? Load<uint64_t>(mapped_total_) : 0), totals_.free};
}

}  // namespace tfmemtrace
