// Source lines and inlined calls, from a file's DWARF.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "symbolizer/elf_file.h"
#include "symbolizer/symbolizer.h"

namespace tfmemtrace {

class DebugInfo {
 public:
  explicit DebugInfo(const ElfFile& file);  // `file` must outlive this.

  // One entry for each of the sorted `addresses`. A function's name may be empty.
  std::vector<Symbols> Resolve(std::span<const uint64_t> addresses);

 private:
  struct End {
    void operator()(Dwarf* dwarf) const { dwarf_end(dwarf); }
  };

  bool AttachSharedFile(const ElfFile& file);

  std::optional<ElfFile> shared_file_;
  std::unique_ptr<Dwarf, End> shared_;
  std::unique_ptr<Dwarf, End> dwarf_;
};

}  // namespace tfmemtrace
