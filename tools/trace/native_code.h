// Names native frames: from the symbols packed in a trace, or else from the files on this machine.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/trace/trace.h"

namespace tfmemtrace {

struct NativeCall {
  std::string_view module;  // Its path; empty for generated code.
  uint64_t address = 0;
  SourceLine source;  // Any part of it may be empty.
};

class NativeCode {
 public:
  explicit NativeCode(const Trace& trace) : trace_(&trace) {}

  // Looks up the frames of these sites. Each call reads whole symbol tables, so ask for many.
  void Resolve(std::span<const uint32_t> sites);
  void ResolveAll();

  // Innermost first, with inlined calls. Frames that were never resolved have no names.
  std::vector<NativeCall> Stack(uint32_t site) const;

  // What Resolve found in files, by module and address.
  const std::map<NativeFrame, Symbols>& resolved() const { return resolved_; }

  // A sentence for each module that gave no names.
  std::vector<std::string> Warnings() const;

 private:
  const Symbols& SymbolsOf(NativeFrame frame) const;

  const Trace* trace_;
  std::map<NativeFrame, Symbols> resolved_;
  std::map<std::string, std::string> problems_;
};

// Whether the driver or one of NVIDIA's libraries asked for the site's blocks. It needs no symbols.
bool IsInCudaLibrary(const Catalog& catalog, const Site& site);

// The C and C++ runtimes, and the allocators that stand in for theirs.
bool IsRuntimeLibrary(std::string_view path);

}  // namespace tfmemtrace
