// Finds the functions that cover a batch of addresses, in one pass over an ELF symbol table.
// TensorFlow has a million symbols, so nothing is sorted, indexed or copied.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "symbolizer/elf_file.h"

namespace tfmemtrace {

// For each of the sorted `addresses`, the mangled name, which lives as long as `file`. It is empty
// if no function's extent holds the address. `table` is a section of `file`.
std::vector<std::string_view> FindFunctions(const ElfFile& file, Elf_Scn* table,
                                            std::span<const uint64_t> addresses);

}  // namespace tfmemtrace
