// Which executable or library an address belongs to.
#pragma once

#include <link.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace tfmemtrace {

struct CodeRange {
  bool Contains(uintptr_t address) const { return address - start < end - start; }
  bool Contains(const void* address) const {
    return Contains(reinterpret_cast<uintptr_t>(address));
  }

  uintptr_t start = 0;
  uintptr_t end = 0;
  uintptr_t unwind_table = 0;  // Its .eh_frame_hdr, if it has one.
};

CodeRange RangeOf(const dl_phdr_info& module);

// Empty if no file is loaded there. Of a program with gaps between its segments, it may be only
// one segment. It takes the loader's lock before glibc 2.35, and before UseLockFreeLookup, so hook
// paths need a ForkBlocker.
CodeRange FindCode(uintptr_t address);

template <typename Function>
CodeRange FindCode(Function* function) {
  return FindCode(reinterpret_cast<uintptr_t>(function));
}

// Of an exported function, without any cold part that the compiler split off. Takes the lock.
CodeRange RangeOfFunction(const void* function);

// The path of the file that is loaded there, or "?". Takes the lock.
std::string FileOf(const void* address);

void UseLockFreeLookup();

// The path that a file has if it was installed with this library. Empty if that is unknown.
std::string PathBesideUs(std::string_view name);

}  // namespace tfmemtrace
