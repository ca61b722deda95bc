// Names the function that a DWARF entry describes.
#pragma once

#include <elfutils/libdw.h>

#include <string>

namespace tfmemtrace {

// As ReadableName would give it. Empty if the entry has no name.
std::string FunctionName(Dwarf_Die function);

}  // namespace tfmemtrace
