#include "tools/analysis/model/owners.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

// Each owner has a whole series, and is compared with every other that grows.
constexpr size_t kMostOwners = 2000;

// The largest first, if it could matter which sites get an owner of their own.
std::vector<uint32_t> SitesInOrder(const Trace& trace) {
  std::vector<uint32_t> sites(trace.sites.size());
  std::iota(sites.begin(), sites.end(), 0);
  if (sites.size() <= kMostOwners) return sites;
  std::vector<double> most(sites.size());
  for (const uint32_t site : sites) {
    for (const auto& change : trace.sites[site].levels.live().changes()) {
      most[site] = std::max(most[site], change.value.bytes);
    }
  }
  std::ranges::stable_sort(sites, std::greater(), [&](uint32_t site) { return most[site]; });
  return sites;
}

class Attributor : Attribution {
 public:
  explicit Attributor(const Attribution& attribution)
      : Attribution(attribution),
        has_python_(trace.available.contains("python.stacks") || !trace.catalog.frames().empty()),
        runs_graphs_only_(RunsGraphsOnly()) {
    if (!has_python_) native.ResolveAll();
    for (const StageFamily& family : growing_families) {
      for (const Id stage : family.stages) first_of_family_[stage] = family.stages.front();
    }
  }

  OwnerKey KeyOf(uint32_t index) const {
    const Site& site = trace.sites[index];
    OwnerKey key{.memory = site.memory, .subsystem = SubsystemOf(site), .location = LineOf(site)};
    key.holder = HolderOf(site);
    key.importing = python.Of(site.python).importing && key.holder == 0;
    if (key.importing) key.subsystem = Subsystem::kPython;
    const StackTraits& stack = python.Of(PythonStackOf(site));
    if (leaking_sessions && key.subsystem == Subsystem::kSession && stack.session) {
      key.location = leaking_sessions;
    }
    if (!key.location && !stack.known) LocateNatively(index, key);
    return key;
  }

 private:
  // With sessions and without eager ops, every call into TensorFlow is a v1 call.
  bool RunsGraphsOnly() const {
    bool sessions = false;
    for (const Site& site : trace.sites) {
      const StackTraits& stack = python.Of(site.launch != 0 ? site.launch : site.python);
      if (stack.importing) continue;
      if (site.op != 0 && stack.known && !stack.session) return false;
      sessions = sessions || stack.session;
    }
    return sessions;
  }

  Subsystem SubsystemOf(const Site& site) const {
    if (site.maker != 0 || site.holder != 0) return Subsystem::kData;
    const StackTraits& own = python.Of(PythonStackOf(site));
    const StackTraits& stack =
        own.user_line || site.thread_origin == 0 ? own : python.Of(site.thread_origin);
    // A callback's thread has a stack of its own, but works for whoever launched the step.
    const StackTraits& launch = python.Of(site.launch);
    if (stack.keras || launch.keras) return Subsystem::kKeras;
    if (stack.session || launch.session) return Subsystem::kSession;
    if (stack.function || launch.function) return Subsystem::kFunction;
    if (stack.v1 || (stack.tensorflow && runs_graphs_only_)) return Subsystem::kSession;
    if (stack.tensorflow || (stack.known && site.op != 0)) return Subsystem::kEager;
    return stack.known ? Subsystem::kPython : Subsystem::kNative;
  }

  Id HolderOf(const Site& site) const {
    if (trace.catalog.FindStage(site.holder) == nullptr) return 0;
    const auto first = first_of_family_.find(site.holder);
    return first != first_of_family_.end() ? first->second : site.holder;
  }

  Id BuiltAt(Id id) const {
    const Stage* stage = trace.catalog.FindStage(id);
    return stage != nullptr ? stage->built_at : 0;
  }

  std::optional<SourceLine> LineOf(const Site& site) const {
    for (const Id frame : {BuiltAt(site.holder), site.receiver, site.python, BuiltAt(site.maker),
                           site.launch, site.thread_origin}) {
      if (const auto& line = python.Of(frame).user_line) return line;
    }
    return std::nullopt;
  }

  void LocateNatively(uint32_t site, OwnerKey& key) const {
    for (const NativeCall& call : native.Stack(site)) {
      if (IsRuntimeLibrary(call.module)) continue;
      const SourceLine& source = call.source;
      if (has_python_) {
        key.code = BaseName(call.module);
        return;
      }
      if (source.line != 0 && !source.file.empty() && !IsSystemHeader(source.file)) {
        key.location = source;
        key.code = {};
        return;
      }
      const bool is_standard =
          source.function.starts_with("std::") || source.function.starts_with("__gnu_cxx::");
      if (key.code.empty() && !is_standard) {
        key.code = source.function.empty() ? BaseName(call.module) : source.function;
      }
    }
  }

  static bool IsSystemHeader(std::string_view file) {
    return file.starts_with("/usr/include/") || Contains(file, "/include/c++/") ||
           Contains(file, "/lib/gcc/") || IsCudaHeader(file);
  }

  // Wherever the toolkit is: the typed cudaMalloc, Thrust, CUB and libcu++.
  static bool IsCudaHeader(std::string_view file) {
    constexpr std::array kParts = {"/include/cuda_runtime.h", "/include/thrust/", "/include/cub/",
                                   "/include/cuda/std/", "/include/cccl/"};
    return std::ranges::any_of(kParts, [&](const char* part) { return Contains(file, part); });
  }

  bool has_python_;
  bool runs_graphs_only_;
  std::map<Id, Id> first_of_family_;
};

}  // namespace

std::string_view SubsystemName(Subsystem subsystem) {
  constexpr std::array kNames = {"tf.data", "keras",  "session", "tf.function",
                                 "eager",   "python", "native",  "allocator"};
  return kNames[static_cast<size_t>(subsystem)];
}

Id PythonStackOf(const Site& site) { return site.python != 0 ? site.python : site.launch; }

std::vector<Owner> FindOwners(const Attribution& attribution) {
  const Trace& trace = attribution.trace;
  const Attributor attributor(attribution);
  std::map<OwnerKey, size_t> index;
  std::vector<Owner> owners;
  for (const uint32_t site : SitesInOrder(trace)) {
    OwnerKey key = attributor.KeyOf(site);
    if (owners.size() >= kMostOwners && !index.contains(key)) {
      key = {.memory = key.memory, .subsystem = key.subsystem, .importing = key.importing};
    }
    const auto [entry, added] = index.try_emplace(key, owners.size());
    if (added) owners.push_back({entry->first, {}, Series(trace.points.size())});
    Owner& owner = owners[entry->second];
    owner.sites.push_back(site);
    owner.at_peak = owner.at_peak + trace.sites[site].at_peak;
    Accumulate(owner.series, trace.sites[site].levels);
  }
  return owners;
}

}  // namespace tfmemtrace
