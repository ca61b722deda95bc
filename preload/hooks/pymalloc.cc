// Python picks its allocators after our constructor has run, and that would drop our wrappers. So
// the constructor hooks only the arena allocator, and the first arena wraps whatever was picked.
#include "preload/hooks/pymalloc.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "preload/base/next.h"
#include "preload/base/settings.h"
#include "preload/base/system_calls.h"
#include "preload/channel/context.h"
#include "preload/channel/facts.h"
#include "preload/python/free_lists.h"
#include "preload/python/interpreter.h"
#include "preload/python/object_growth.h"
#include "preload/python/python.h"
#include "preload/python/readers.h"
#include "preload/python/spares.h"
#include "preload/record/recorder.h"

namespace tfmemtrace::python {
namespace {

constexpr std::string_view kCapability = "python.objects";
constexpr size_t kSmallestArena = 256 << 10;  // Smaller requests are for stacks of frames.

// As PyMemAllocatorDomain, PyMemAllocatorEx and PyObjectArenaAllocator.
enum Domain : int { kMem = 1, kObject = 2 };

struct Allocator {
  void* context;
  void* (*malloc)(void* context, size_t size);
  void* (*calloc)(void* context, size_t count, size_t size);
  void* (*realloc)(void* context, void* block, size_t size);
  void (*free)(void* context, void* block);
};

struct ArenaAllocator {
  void* context;
  void* (*allocate)(void* context, size_t size);
  void (*free)(void* context, void* arena, size_t size);
};

struct Api {
  void (*get_allocator)(Domain, Allocator*);
  void (*set_allocator)(Domain, Allocator*);
  void (*get_arena_allocator)(ArenaAllocator*);
  void (*set_arena_allocator)(ArenaAllocator*);
  const char* (*allocator_name)();  // Null if anything wraps or replaces Python's own.
};

constinit Api g_api{};
constinit std::array<Allocator, 3> g_next{};  // By domain. Its context is passed on unchanged.
constinit ArenaAllocator g_next_arenas{};
constinit size_t g_largest_small = 0;
// The GIL guards it. Interpreters with a GIL each may lose counts, which costs only time or detail.
constinit ObjectGrowth g_growth;
constinit CodeRange g_mimalloc;
constinit std::atomic<bool> g_chosen{false};
constinit std::atomic<bool> g_wrapped{false};
constinit std::atomic<bool> g_finalized{false};
constinit std::atomic<bool> g_watching{false};
constinit bool g_arenas_hooked = false;
constinit thread_local size_t t_frame_chunks = 0;

// pymalloc hands the rest, empty blocks included, to malloc, whose hook records them.
bool IsSmall(size_t size) { return size - 1 < g_largest_small; }

// Which line allocated an object matters once objects pile up, but not in a framework's import.
// There the bypass would also add some twenty collections, and so move all the job's later ones.
// Whoever fixes the interval wants every detail.
void UpdateBypass() {
  BypassFreeLists(g_watching && (GetSettings().sample_interval.has_value() ||
                                 (g_growth.growing() && !IsInFrameworkImport())));
}

[[gnu::noinline]] void RaiseHigh() {
  g_growth.RaiseHigh();
  UpdateBypass();
}

void UpdateTime() {
  static constinit bool was_importing = false;
  const bool importing = g_tensorflow.IsStarting();
  if (std::exchange(was_importing, importing) && !importing) g_growth.ForgetPauses();
  g_growth.SetTime(ClockMilliseconds(CLOCK_MONOTONIC_COARSE));
  UpdateBypass();
}

template <Domain kDomain>
bool IsNewHigh() {
  return kDomain == kObject && g_growth.CountAllocation();
}

template <Domain kDomain>
[[gnu::noinline]] void* MallocAndRecord(void* context, size_t size) {
  UpdateTime();
  void* block = g_next[kDomain].malloc(context, size);
  RecordObjectIfDue(block, size);
  return block;
}

template <Domain kDomain>
[[gnu::always_inline]] inline void* MallocCounted(void* context, size_t size) {
  if (IsSmall(size) && !SkipSample(size)) [[unlikely]] {
    return MallocAndRecord<kDomain>(context, size);
  }
  return g_next[kDomain].malloc(context, size);
}

// Apart, so that the usual route saves no registers.
template <Domain kDomain>
[[gnu::noinline]] void* MallocAtNewHigh(void* context, size_t size) {
  RaiseHigh();
  return MallocCounted<kDomain>(context, size);
}

template <Domain kDomain>
void* Malloc(void* context, size_t size) {
  if (IsNewHigh<kDomain>()) [[unlikely]] {
    return MallocAtNewHigh<kDomain>(context, size);
  }
  return MallocCounted<kDomain>(context, size);
}

template <Domain kDomain>
void* Calloc(void* context, size_t count, size_t size) {
  if (IsNewHigh<kDomain>()) RaiseHigh();
  const size_t total = count * size;  // PyObject_Calloc has ruled out overflow.
  if (!IsSmall(total) || SkipSample(total)) [[likely]] {
    return g_next[kDomain].calloc(context, count, size);
  }
  void* block = g_next[kDomain].calloc(context, count, size);
  RecordObjectIfDue(block, total);
  return block;
}

// A block that shrinks from large to small stays with malloc, which must not record it as well.
template <Domain kDomain>
void* ResizeAndRecord(void* context, void* block, size_t size) {
  if (!IsSmall(size)) {
    return g_next[kDomain].realloc(context, block, size);
  }
  {
    const Suspension suspension;
    block = g_next[kDomain].realloc(context, block, size);
  }
  if (!SkipSample(size)) {
    RecordObjectIfDue(block, size);
  }
  return block;
}

template <Domain kDomain>
void* Realloc(void* context, void* block, size_t size) {
  if (block == nullptr && IsNewHigh<kDomain>()) RaiseHigh();
  // Not a PendingFree: the new block is recorded within the call, maybe at the same address.
  // If the call fails, the old block goes uncounted, which cannot look like a leak.
  RecordFree(block);
  return ResizeAndRecord<kDomain>(context, block, size);
}

template <Domain kDomain>
[[gnu::noinline]] void RecordAndFree(void* context, void* block) {
  RecordFreeSlowly(block, Layer::kHeap);
  g_next[kDomain].free(context, block);
}

template <Domain kDomain>
void Free(void* context, void* block) {
  if (kDomain == kObject) g_growth.CountFree(block);
  if (MayBeRecorded(block)) [[unlikely]] {
    return RecordAndFree<kDomain>(context, block);
  }
  g_next[kDomain].free(context, block);
}

template <Domain kDomain>
void Wrap() {
  g_api.get_allocator(kDomain, &g_next[kDomain]);
  Allocator wrapper = {g_next[kDomain].context, Malloc<kDomain>, Calloc<kDomain>, Realloc<kDomain>,
                       Free<kDomain>};
  g_api.set_allocator(kDomain, &wrapper);
}

template <Domain kDomain>
bool IsOutermost() {
  Allocator current;
  g_api.get_allocator(kDomain, &current);
  return current.malloc == Malloc<kDomain>;
}

void WrapIfPymalloc() {
  const char* known = g_api.allocator_name();
  if (known == nullptr && g_wrapped) {
    return;  // Our wrappers have outlived a restart.
  }
  const std::string_view name = known != nullptr ? known : "";
  g_wrapped = name.starts_with("pymalloc") || name.starts_with("mimalloc");
  if (g_wrapped) {
    const size_t padding = name.ends_with("debug") ? g_interpreter.layout->debug_padding : 0;
    g_largest_small = name.starts_with("mimalloc") ? SIZE_MAX : kLargestSmallObject - padding;
    Wrap<kMem>();
    Wrap<kObject>();
  } else if (!name.starts_with("malloc")) {
    NoteUnavailable(kCapability, "Python's allocator is not one of its own");
  }
}

// From 3.11, Python keeps its frames in chunks from the arena allocator. A loop that calls across
// the end of a chunk maps and unmaps the next one each time. Mappings are all recorded, which would
// be slow, so chunks are sampled like heap blocks.
void* AllocateFrames(void* context, size_t size) {
  void* chunk = nullptr;
  {
    const Suspension suspension;
    chunk = g_next_arenas.allocate(context, size);
  }
  // Most threads never get past their first page of frames, and the rest is not resident.
  const size_t counted = t_frame_chunks++ == 0 ? std::min<size_t>(size, getpagesize()) : size;
  if (!SkipSample(counted)) {
    RecordIfDue(chunk, counted);
  }
  return chunk;
}

void* AllocateArena(void* context, size_t size) {
  if (!g_chosen.exchange(true)) {
    WrapIfPymalloc();
  }
  if (size < kSmallestArena) {
    return AllocateFrames(context, size);
  }
  if (!g_wrapped) {
    return g_next_arenas.allocate(context, size);
  }
  const Suspension suspension;  // The objects in it count instead.
  return g_next_arenas.allocate(context, size);
}

void FreeArena(void* context, void* arena, size_t size) {
  if (g_interpreter.is_finalizing() != 0) {
    Reader::AwaitAll();
  }
  if (size < kSmallestArena) {
    RecordFree(arena);
    if (t_frame_chunks != 0) --t_frame_chunks;  // After a fork, it may be another thread's.
  }
  g_next_arenas.free(context, arena, size);
}

void HookArenas() {
  g_api.get_arena_allocator(&g_next_arenas);
  ArenaAllocator hooks = {g_next_arenas.context, AllocateArena, FreeArena};
  g_api.set_arena_allocator(&hooks);
}

}  // namespace

void WatchObjects() {
  const char* name_function = g_interpreter.layout->minor == 7 ? "_PyMem_GetAllocatorsName"
                                                               : "_PyMem_GetCurrentAllocatorName";
  if (FindSymbol("PyMem_GetAllocator", g_api.get_allocator) &&
      FindSymbol("PyMem_SetAllocator", g_api.set_allocator) &&
      FindSymbol("PyObject_GetArenaAllocator", g_api.get_arena_allocator) &&
      FindSymbol("PyObject_SetArenaAllocator", g_api.set_arena_allocator) &&
      FindSymbol(name_function, g_api.allocator_name)) {
    g_watching = true;
    g_growth = {};
    if (!std::exchange(g_arenas_hooked, true)) HookArenas();
    // It maps its first arena before we can ask which allocator Python has picked.
    if (const char* name = std::getenv("PYTHONMALLOC");
        name != nullptr && std::string_view(name).starts_with("mimalloc")) {
      g_mimalloc = FindCode(g_api.get_allocator);
    }
    NoteAvailable(kCapability);
    if (!IsLoadedLate()) return;
    g_chosen = true;
    WrapIfPymalloc();
    UpdateBypass();
  } else {
    NoteUnavailable(kCapability, "this Python does not export its allocator's symbols");
  }
}

void UnwatchObjects() {
  if (!g_watching.exchange(false)) return;
  if (IsOutermost<kMem>() && IsOutermost<kObject>()) {
    for (const Domain domain : {kMem, kObject}) g_api.set_allocator(domain, &g_next[domain]);
    g_wrapped = false;
  }
  ArenaAllocator current;
  g_api.get_arena_allocator(&current);
  g_arenas_hooked = current.allocate != AllocateArena;
  if (!g_arenas_hooked) g_api.set_arena_allocator(&g_next_arenas);
}

bool IsAllocator(const void* caller) { return g_mimalloc.Contains(caller); }

void RewatchObjects() {
  if (g_interpreter.is_finalizing() != 0) {
    ForgetSpares();
    g_finalized = g_api.allocator_name != nullptr;
  } else if (g_finalized) {
    g_finalized = false;
    ArenaAllocator current;
    g_api.get_arena_allocator(&current);
    if (current.allocate == g_next_arenas.allocate) {  // From 3.12, a restart resets it.
      HookArenas();
    }
    WrapIfPymalloc();
  }
}

}  // namespace tfmemtrace::python
