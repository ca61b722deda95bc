#include "preload/tensorflow/binder.h"

#include <algorithm>
#include <bitset>
#include <vector>

#include "preload/capture/facts.h"
#include "preload/capture/fork_gate.h"
#include "preload/capture/system_calls.h"
#include "preload/capture/thread_state.h"
#include "preload/hooks/export.h"
#include "preload/settings.h"
#include "preload/tensorflow/library.h"
#include "preload/tensorflow/original.h"

// The linker brackets the section that TFMEMTRACE_REGISTER fills.
extern "C" {
[[gnu::weak,
  gnu::visibility(
      "hidden")]] extern tfmemtrace::tensorflow::Binding* const __start_tfmemtrace_bindings[];
[[gnu::weak,
  gnu::visibility(
      "hidden")]] extern tfmemtrace::tensorflow::Binding* const __stop_tfmemtrace_bindings[];
}

namespace tfmemtrace::tensorflow {
namespace {

constexpr std::string_view kFamilyName = "tensorflow";

constinit std::atomic<bool> g_watching = false;
// The loader's list lock guards these two.
constinit uint64_t g_loads_seen = 0;
constinit Id g_anchor = 0;  // A hash of the path of the library that makes a TensorFlow ours.

std::span<Binding* const> Bindings() {
  return {__start_tfmemtrace_bindings, __stop_tfmemtrace_bindings};
}

bool HasFamilyName(const Library& library) {
  return library.FileName().find(kFamilyName) != std::string_view::npos;
}

const Library* FindAnchor(std::span<const Library> libraries) {
  auto first = [&](auto wanted) {
    const auto found = std::ranges::find_if(libraries, wanted);
    return found == libraries.end() ? nullptr : &*found;
  };
  if (g_anchor != 0) return first([](auto& each) { return HashBytes(each.path()) == g_anchor; });
  const Library* anchor =
      first([](auto& each) { return each.FileName().starts_with("libtensorflow_framework"); });
  if (anchor == nullptr) {  // A monolithic build.
    anchor = first([](auto& each) { return HasFamilyName(each) && each.Find("TF_Version"); });
  }
  if (anchor != nullptr) g_anchor = HashBytes(anchor->path());
  return anchor;
}

// One TensorFlow only: the hooks learn each layout once, and a second copy may have others.
std::vector<Library> FindFamily(std::span<const Library> libraries) {
  const Library* anchor = FindAnchor(libraries);
  if (anchor == nullptr) return {};
  std::vector<Library> family = {*anchor};
  for (const Library& library : libraries) {
    if (HasFamilyName(library) && library.Needs(anchor->soname())) family.push_back(library);
  }
  return family;
}

void ResolveImport(Binding& import, std::span<const Library> family) {
  for (const Library& library : family) {
    for (const char* name : import.names) {
      if (!import.IsBound()) import.definitions[0] = library.Find(name);
    }
  }
}

// A hooked symbol in the table of one library.
struct Reference {
  uint32_t symbol;
  Binding* hook;
};

bool Matches(std::string_view pattern, std::string_view name) {
  if (!pattern.ends_with('*')) return name == pattern;
  return name.starts_with(pattern.substr(0, pattern.size() - 1));
}

std::vector<Reference> FindReferences(const Library& library) {
  std::vector<std::pair<std::string_view, Binding*>> names;
  std::vector<Reference> references;
  for (Binding* hook : Bindings()) {
    if (hook->entry == nullptr) continue;
    for (const char* name : hook->names) {
      names.emplace_back(name, hook);
      if (const uint32_t symbol = library.FindDefined(name)) references.push_back({symbol, hook});
    }
  }
  std::ranges::sort(names);
  for (uint32_t symbol = 1; symbol < library.EndOfUndefined(); ++symbol) {
    // A '*' sorts before any letter of a symbol, so a pattern comes right before its matches.
    const std::string_view name = library.NameOf(symbol);
    auto found = std::ranges::upper_bound(names, name, {}, [](auto& each) { return each.first; });
    if (found == names.begin()) continue;
    --found;
    if (Matches(found->first, name)) references.push_back({symbol, found->second});
  }
  return references;
}

class Redirector {
 public:
  Redirector(std::span<const Library> all, std::span<const Library> family)
      : all_(all), family_(family) {}

  void Redirect(const Library& library) const {
    const std::vector<Reference> references = FindReferences(library);
    if (references.empty()) return;
    std::bitset<4096> filter;  // TensorFlow has over a million relocations.
    for (const Reference& reference : references) filter[reference.symbol % filter.size()] = true;
    for (const auto table : library.Relocations()) {
      for (const Library::Relocation& relocation : table) {
        const uint32_t symbol = ELF64_R_SYM(relocation.r_info);
        if (!filter[symbol % filter.size()]) continue;
        const auto found = std::ranges::find(references, symbol, &Reference::symbol);
        if (found != references.end()) RedirectSlot(library, relocation, *found);
      }
    }
  }

 private:
  void RedirectSlot(const Library& library, const Library::Relocation& relocation,
                    const Reference& reference) const {
    const uintptr_t address = library.base() + relocation.r_offset;
    if (relocation.r_addend != 0 || address % sizeof(void*) != 0) return;
    void** slot = reinterpret_cast<void**>(address);
    const char* name = library.NameOf(reference.symbol);
    void* target = TargetOf(library, *slot, name);
    auto defines_it = [&](const Library& member) { return member.Find(name) == target; };
    if (target == nullptr || std::ranges::none_of(family_, defines_it)) return;

    Binding& hook = *reference.hook;
    for (size_t index = 0; index < hook.definitions.size(); ++index) {
      void* known = hook.definitions[index];
      if (known != nullptr && known != target) continue;
      hook.definitions[index] = target;
      if (!library.Overwrite(slot, hook.entry(index))) hook.definitions[index] = known;
      return;
    }
  }

  // A lazy slot points back into its own library until its first call. Where it will go is certain
  // only if there is one definition.
  void* TargetOf(const Library& library, void* value, const char* name) const {
    if (!library.Contains(reinterpret_cast<uintptr_t>(value)) || value == library.Find(name)) {
      return value;
    }
    void* only = nullptr;
    for (const Library& other : all_) {
      void* definition = other.Find(name);
      if (definition != nullptr && std::exchange(only, definition) != nullptr) return nullptr;
    }
    return only;
  }

  std::span<const Library> all_;
  std::span<const Library> family_;
};

// New libraries are last in the list. Some may be gone again, but a second visit changes nothing.
void BindLast(size_t count) {
  const Suspension suspension;
  std::vector<Library> callers = LastLibraries(count);
  std::erase_if(callers,
                [](auto& each) { return !HasFamilyName(each) && !each.Needs(kFamilyName); });
  if (callers.empty()) return;
  const std::vector<Library> all = LastLibraries(SIZE_MAX);
  const bool is_first = g_anchor == 0;
  const std::vector<Library> family = FindFamily(all);
  if (family.empty()) return;
  if (!GetSettings().tensorflow) {
    g_watching = false;
    return NoteUnavailable("tensorflow", "TFMEMTRACE_TENSORFLOW=0 turned its hooks off");
  }
  for (Binding* binding : Bindings()) {
    if (binding->entry == nullptr) ResolveImport(*binding, family);
  }
  for (const Library& library : callers) Redirector(all, family).Redirect(library);
  // No hook will run and say so. If a later library does bind one, that one has the last word.
  if (is_first && !IsHooked("")) {
    NoteUnavailable("tensorflow", "none of the functions to hook is in this build");
  }
}

void BindNewLibraries() {
  const ErrnoKeeper keeper;
  const ForkBlocker blocker;  // Only to hold off a fork: this work cannot be skipped.
  dl_iterate_phdr(
      [](dl_phdr_info* first, size_t, void*) {
        const uint64_t loads = first->dlpi_adds - std::exchange(g_loads_seen, first->dlpi_adds);
        if (loads != 0) BindLast(loads);
        return 1;
      },
      nullptr);
}

}  // namespace

void Initialize() {
  g_watching = true;
  BindNewLibraries();
}

bool IsHooked(std::string_view part) {
  auto has_part = [&](std::string_view name) { return name.find(part) != name.npos; };
  return std::ranges::any_of(Bindings(), [&](const Binding* hook) {
    return hook->entry != nullptr && hook->IsBound() && std::ranges::any_of(hook->names, has_part);
  });
}

// The start-up code of every library calls this profiling entry point if anyone defines it: once
// all of its dlopen is relocated, and before its constructors. Wrapping dlopen would tell us as
// much, but would lose the caller's RUNPATH.
extern "C" TFMEMTRACE_EXPORT void __gmon_start__() {
  if (g_watching) BindNewLibraries();
}

}  // namespace tfmemtrace::tensorflow
