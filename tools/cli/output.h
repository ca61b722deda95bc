// Where results go: to stdout or a file, and never over a trace.
#pragma once

#include <string>
#include <string_view>

namespace tfmemtrace::cli {

inline bool IsStdout(const std::string& file) { return file.empty() || file == "-"; }

// Throws InputError if it is plain already that WriteResult would.
void CheckWritable(const std::string& file);

// Throws InputError.
void WriteResult(std::string_view result, const std::string& file = {});

}  // namespace tfmemtrace::cli
