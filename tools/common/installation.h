// Where this command is: its machine, and the library that was installed with it.
#pragma once

#include <string>

#include "tools/common/child.h"

namespace tfmemtrace {

std::string HostName();

// The absolute path of libtfmemtrace.so. Throws InputError.
std::string LibraryPath();

// LD_PRELOAD has no way to quote its separators.
bool FitsInPreloadList(const std::string& path);

// The variables that preload it, ahead of any allocator that is preloaded already.
Environment PreloadEnvironment();

}  // namespace tfmemtrace
