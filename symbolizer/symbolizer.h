// Turns addresses in an executable or library into functions, files and lines.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace tfmemtrace {

// A file as the traced process saw it.
struct ModuleFile {
  std::string path;
  std::string build_id;  // Raw bytes. If empty, size and time identify the file.
  uint64_t file_size = 0;
  uint64_t modified_ns = 0;
};

struct Symbol {
  std::string function;  // Demangled, without return type and parameters.
  std::string file;      // Empty without debug information.
  uint32_t line = 0;
};

// The calls at one address, innermost inlined call first. Empty if nothing is known.
using Symbols = std::vector<Symbol>;

class ModuleSymbolizer {
 public:
  explicit ModuleSymbolizer(const ModuleFile& module);
  ~ModuleSymbolizer();

  // Why this module gives no names, as a clause ("it has changed since the run"), or empty.
  const std::string& problem() const;

  // One entry for each address, counted as the module's own headers count them. A call may read
  // the whole symbol table, so pass many addresses at once.
  std::vector<Symbols> Resolve(std::span<const uint64_t> addresses);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tfmemtrace
