// Turns a linker's symbol into a name that fits in a report.
#pragma once

#include <string>
#include <string_view>

namespace tfmemtrace {

// The qualified name alone, such as "ns::Queue<int>::Push::{lambda#1}::operator()": no return type,
// parameters, ABI tags, symbol version or suffix of a clone. Long template arguments become <...>.
std::string ReadableName(std::string_view symbol);

// The same for a name that is already demangled.
std::string ShortName(std::string_view demangled);

}  // namespace tfmemtrace
