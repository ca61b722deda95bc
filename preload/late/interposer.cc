#include "preload/late/interposer.h"

#include <algorithm>
#include <atomic>
#include <string_view>
#include <utility>
#include <vector>

#include "preload/base/fork_gate.h"
#include "preload/base/loaded_code.h"
#include "preload/base/next.h"
#include "preload/base/system_calls.h"
#include "preload/bind/library.h"
#include "preload/channel/thread_state.h"
#include "preload/hooks/extended_heap.h"

namespace tfmemtrace::late {
namespace {

struct Hook {
  std::string_view name;
  void* next;  // What the hook forwards to. Only a call that goes there may be redirected.
  void* hook;
  bool is_extended = false;  // See extended_heap.h.
};

constinit std::span<const Hook> g_hooks;  // By `next`.
constinit std::atomic<bool> g_interposing = false;
constinit uint64_t g_loads_seen = 0;  // The loader's list lock guards it.

bool IsPublic(std::string_view name) {
  return name.find("tfmemtrace_") != name.npos || name == "__gmon_start__";
}

// Each library may have a CUDA runtime of its own, so one `next` does not say where its calls go.
bool IsCuda(std::string_view name) { return name.starts_with("cu"); }

// Runs `work(loads so far)` under the loader's list lock.
template <typename Work>
void WithListLock(Work work) {
  dl_iterate_phdr(
      [](dl_phdr_info* first, size_t, void* data) {
        (*static_cast<Work*>(data))(first->dlpi_adds);
        return 1;
      },
      &work);
}

class Caller {
 public:
  explicit Caller(const Library& library) : library_(library) {}

  void Redirect() const {
    std::vector<std::pair<void**, void*>> lazy;
    ForEachSlot([&](void** slot, uint32_t symbol, bool is_call) {
      // By value first: TensorFlow has a million slots, and their names are not in memory.
      void* const target = *slot;
      for (auto hook = std::ranges::lower_bound(g_hooks, target, {}, &Hook::next);
           hook != g_hooks.end() && hook->next == target; ++hook) {
        if (hook->name == library_.NameOf(symbol) && Wants(*hook))
          library_.Redirect(slot, hook->hook);
      }
      if (!is_call || !IsLazy(*slot, symbol)) return;
      const auto hook = std::ranges::find(g_hooks, library_.NameOf(symbol), &Hook::name);
      if (hook != g_hooks.end() && Wants(*hook)) lazy.emplace_back(slot, hook->hook);
    });
    if (lazy.empty() || HasOwnHeap()) return;
    for (const auto& [slot, hook] : lazy) library_.Redirect(slot, hook);
  }

 private:
  // An allocator's calls of its own functions would give a block two chances to be sampled.
  bool Wants(const Hook& hook) const {
    return !hook.is_extended || !library_.Contains(reinterpret_cast<uintptr_t>(hook.next));
  }

  template <typename Visit>
  void ForEachSlot(Visit visit) const {
    bool is_call = false;
    for (const auto table : library_.Relocations()) {
      for (const Library::Relocation& relocation : table) {
        const uintptr_t address = library_.base() + relocation.r_offset;
        const uint32_t symbol = ELF64_R_SYM(relocation.r_info);
        if (symbol == 0 || relocation.r_addend != 0 || address % sizeof(void*) != 0) continue;
        visit(reinterpret_cast<void**>(address), symbol, is_call);
      }
      is_call = true;
    }
  }

  // A lazy slot points back into its own library until its first call.
  bool IsLazy(void* value, uint32_t symbol) const {
    return library_.Contains(reinterpret_cast<uintptr_t>(value)) &&
           value != library_.Find(library_.NameOf(symbol));
  }

  // With RTLD_DEEPBIND it may allocate from another malloc than the program's, and its lazy calls
  // of free must go there too.
  bool HasOwnHeap() const {
    const CodeRange us = FindCode(&Interpose);
    bool has_own = false;
    ForEachSlot([&](void** slot, uint32_t symbol, bool is_call) {
      const std::string_view name = is_call ? library_.NameOf(symbol) : "";
      has_own |= (name == "malloc" || name == "calloc" || name == "realloc" || name == "free") &&
                 !us.Contains(*slot) && !IsLazy(*slot, symbol);
    });
    return has_own;
  }

  const Library& library_;
};

// New libraries are last in the list. Some may be gone again, but a second visit changes nothing.
void RedirectNewLibraries() {
  WithListLock([](uint64_t loads) {
    const uint64_t count = loads - std::exchange(g_loads_seen, loads);
    if (count == 0 || !g_interposing) return;
    for (const Library& library : LastLibraries(count)) Caller(library).Redirect();
  });
}

template <typename Function>
Library LibraryOf(Function* function) {
  std::vector<Library> libraries;
  WithSettledLibraries([&] { libraries = LastLibraries(SIZE_MAX); });
  return *std::ranges::find_if(libraries, [function](const Library& library) {
    return library.Contains(reinterpret_cast<uintptr_t>(function));
  });
}

}  // namespace

// A library's start-up code finds our __gmon_start__ only in the global scope. The hooks must not
// be found there: the loader would bind some of them and not others, and for good.
bool PrepareInterposer() {
  const Library us = LibraryOf(&Interpose);
  auto* const hooks = new std::vector<Hook>;
  for (const char* name : us.Exports()) {
    if (IsPublic(name)) continue;
    void* const next = IsCuda(name) ? nullptr : FindNext(name);
    if (next != nullptr) hooks->push_back({name, next, us.Find(name)});
    // The loader passes over a symbol whose value is 0.
    if (!us.Redefine(name, reinterpret_cast<void*>(us.base()))) return false;
  }
  for (const auto& [name, next, hook] : PrepareExtendedHooks(LibraryOf(g_next.malloc))) {
    hooks->push_back({name, next, hook, true});
  }
  std::ranges::sort(*hooks, {}, &Hook::next);
  g_hooks = *hooks;
  return dlopen(us.path().data(), RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL) != nullptr;
}

// A library is in the list before it is relocated. dladdr waits for any dlopen that is under way,
// so if the list has not grown since before that, all of it is ready.
void WithSettledLibraries(const std::function<void()>& work) {
  constexpr uint64_t kForkMilliseconds = 1;
  for (bool done = false; !done;) {
    uint64_t before = 0;
    if (const ForkBlocker no_fork; no_fork) WithListLock([&](uint64_t loads) { before = loads; });
    Dl_info unused{};
    dladdr(&g_hooks, &unused);
    const ForkBlocker no_fork;
    if (!no_fork) {
      SleepOn({}, 0, kForkMilliseconds);
      continue;
    }
    WithListLock([&](uint64_t loads) {
      done = loads == before;
      if (done) work();
    });
  }
}

void Interpose() {
  g_loads_seen = 0;
  g_interposing = true;
  RedirectNewLibraries();
}

void StopInterposing() { g_interposing = false; }

void InterposeInNewLibraries() {
  if (!g_interposing) return;
  const ErrnoGuard errno_guard;
  const Suspension suspension;
  const ForkBlocker blocker;  // Only to hold off a fork: this work cannot be skipped.
  RedirectNewLibraries();
}

}  // namespace tfmemtrace::late
