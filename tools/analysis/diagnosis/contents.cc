#include "tools/analysis/diagnosis/contents.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

// The file of the code that asked for the site's blocks. Empty if that is the interpreter.
std::string_view LibraryOf(const Trace& trace, const Site& site) {
  for (const NativeFrame& frame : site.native) {
    const Module* module = trace.catalog.FindModule(frame.module);
    if (module == nullptr) break;
    const std::string& path = module->file.path;
    if (path == trace.process.executable || BaseName(path).starts_with("libpython")) break;
    if (!IsRuntimeLibrary(path)) return path;
  }
  return {};
}

// The one that asked for most of the bytes, if any did.
std::string_view MainLibrary(const Evidence& evidence) {
  const Trace& trace = evidence.process().trace;
  std::map<std::string_view, double> bytes;
  double all = 0;
  for (const Holding& holding : Evidence::Sample(evidence.finding())) {
    bytes[LibraryOf(trace, trace.sites[holding.site])] += holding.bytes;
    all += holding.bytes;
  }
  const auto most =
      std::ranges::find_if(bytes, [&](const auto& entry) { return entry.second > kMost * all; });
  return most != bytes.end() ? most->first : std::string_view();
}

bool IsNumPy(std::string_view library) { return Contains(library, "/numpy/"); }

}  // namespace

bool IsCudasOwn(const Evidence& evidence) {
  return evidence.finding().owner.memory == 0 && evidence.Share([&](const Site& site) {
    return IsInCudaLibrary(evidence.catalog(), site);
  }) >= kMost;
}

Contents ContentsOf(const Evidence& evidence) {
  const OwnerKey& owner = evidence.finding().owner;
  const MemoryKind kind = evidence.process().MemoryOf(owner).kind;
  if (kind == MemoryKind::kShared) return {"shared memory"};
  if (kind == MemoryKind::kCopied) return {"pages that workers copied"};
  if (kind == MemoryKind::kStacks) return {"stacks of threads"};
  if (kind == MemoryKind::kReserved) return {"reserved memory"};
  if (evidence.Buffer() != 0) {
    std::string name = evidence.BufferName();
    if (name == "Cache") return {"tf.data cache"};
    if (name == "Shuffle" || name == "Prefetch") name[0] = std::tolower(name[0]);
    return {name + " buffer"};
  }
  if (IsCudasOwn(evidence)) return {"CUDA's own host memory"};
  const std::string_view library = MainLibrary(evidence);
  if (IsNumPy(library)) return {"NumPy arrays"};
  // That subsystem has all other calls into TensorFlow too, such as TFLite's.
  if (owner.subsystem == Subsystem::kEager && evidence.Commonest(&Site::op) == 0) {
    return {"memory of TensorFlow objects"};
  }
  if (owner.subsystem != Subsystem::kPython) {
    return {fmt::format("{} memory", SubsystemName(owner.subsystem))};
  }
  if (evidence.ShareInNative({"c10::alloc_cpu", "CUDACachingAllocator", "CachingHostAllocator"}) >=
      kMost) {
    return {"PyTorch tensors"};
  }
  if (kind == MemoryKind::kDevice) return {"device memory"};
  if (kind == MemoryKind::kPinned) return {"pinned memory"};
  return {library.empty() ? "Python objects" : "native memory", library};
}

}  // namespace tfmemtrace
