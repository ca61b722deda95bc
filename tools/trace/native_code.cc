#include "tools/trace/native_code.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <tuple>

#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

// The processes of a job have the same libraries, and opening a debug file can take 0.1 s.
struct KnownModule {
  std::string problem;
  std::map<uint64_t, Symbols> symbols;
};

const KnownModule& LookUp(const ModuleFile& file, const std::set<uint64_t>& addresses) {
  static std::map<std::tuple<std::string, std::string, uint64_t, uint64_t>, KnownModule> modules;
  KnownModule& known = modules[{file.path, file.build_id, file.file_size, file.modified_ns}];
  std::vector<uint64_t> missing;
  std::ranges::copy_if(addresses, std::back_inserter(missing),
                       [&](uint64_t address) { return !known.symbols.contains(address); });
  if (missing.empty() || !known.problem.empty()) return known;
  ModuleSymbolizer symbolizer(file);
  known.problem = symbolizer.problem();
  if (!known.problem.empty()) return known;
  std::vector<Symbols> symbols = symbolizer.Resolve(missing);
  for (size_t i = 0; i < missing.size(); ++i) known.symbols[missing[i]] = std::move(symbols[i]);
  return known;
}

bool NameStartsWithAny(std::string_view path, std::span<const char* const> starts) {
  return std::ranges::any_of(starts,
                             [&](const char* start) { return BaseName(path).starts_with(start); });
}

}  // namespace

void NativeCode::Resolve(std::span<const uint32_t> sites) {
  std::map<uint32_t, std::set<uint64_t>> wanted;
  for (const uint32_t site : sites) {
    for (const NativeFrame frame : trace_->sites[site].native) {
      const Module* module = trace_->catalog.FindModule(frame.module);
      if (module != nullptr && !module->packed.contains(frame.address) &&
          !resolved_.contains(frame)) {
        wanted[frame.module].insert(frame.address);
      }
    }
  }
  for (const auto& [id, set] : wanted) {
    const ModuleFile& file = trace_->catalog.FindModule(id)->file;
    const KnownModule& known = LookUp(file, set);
    if (!known.problem.empty()) {
      problems_[file.path] = known.problem;
      continue;
    }
    for (const uint64_t address : set) resolved_[{id, address}] = known.symbols.at(address);
  }
}

void NativeCode::ResolveAll() {
  std::vector<uint32_t> sites(trace_->sites.size());
  std::iota(sites.begin(), sites.end(), 0);
  Resolve(sites);
}

const Symbols& NativeCode::SymbolsOf(NativeFrame frame) const {
  static const Symbols none;
  if (const Module* module = trace_->catalog.FindModule(frame.module)) {
    const auto packed = module->packed.find(frame.address);
    if (packed != module->packed.end()) return packed->second;
  }
  const auto resolved = resolved_.find(frame);
  return resolved != resolved_.end() ? resolved->second : none;
}

std::vector<NativeCall> NativeCode::Stack(uint32_t site) const {
  std::vector<NativeCall> stack;
  for (const NativeFrame frame : trace_->sites[site].native) {
    const Module* module = trace_->catalog.FindModule(frame.module);
    NativeCall call{module != nullptr ? module->file.path : std::string_view(), frame.address};
    if (BaseName(call.module) == "libtfmemtrace_cupti.so") continue;
    const Symbols& symbols = SymbolsOf(frame);
    if (symbols.empty()) stack.push_back(call);
    for (const Symbol& symbol : symbols) {
      call.source = {symbol.file, symbol.line, symbol.function};
      stack.push_back(call);
    }
  }
  return stack;
}

std::vector<std::string> NativeCode::Warnings() const {
  std::vector<std::string> warnings;
  warnings.reserve(problems_.size());
  for (const auto& [path, problem] : problems_) {
    warnings.push_back(fmt::format("No symbols for {}: {}.", path, problem));
  }
  return warnings;
}

bool IsInCudaLibrary(const Catalog& catalog, const Site& site) {
  constexpr std::array kNames = {"libcuda",  "libcupti",   "libcublas",    "libcudnn",
                                 "libcufft", "libcurand",  "libcusolver",  "libcusparse",
                                 "libnccl",  "libnvidia-", "libnvJitLink", "libnvrtc"};
  for (const NativeFrame frame : site.native) {
    const Module* module = catalog.FindModule(frame.module);
    if (module == nullptr) return false;
    if (NameStartsWithAny(module->file.path, kNames)) return true;
    if (!IsRuntimeLibrary(module->file.path)) return false;
  }
  return false;
}

bool IsRuntimeLibrary(std::string_view path) {
  constexpr std::array kNames = {"libc.so",     "libc-",       "libstdc++",     "libc++",
                                 "libgcc_s",    "libpthread",  "ld-linux",      "libtcmalloc",
                                 "libjemalloc", "libmimalloc", "libtfmemtrace", "libcudart",
                                 "libcuda.so",  "libcupti"};
  return NameStartsWithAny(path, kNames);
}

}  // namespace tfmemtrace
