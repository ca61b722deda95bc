// Where this command is: its machine, and the library that was installed with it.
#pragma once

#include <string>

#include "tools/common/environment.h"

namespace tfmemtrace {

std::string HostName();

// The absolute path of libtfmemtrace.so. Throws InputError.
std::string LibraryPath();

// LD_PRELOAD has no way to quote its separators.
bool FitsInPreloadList(const std::string& path);

// The variables that preload it, ahead of any allocator that is preloaded already, and have it
// trace quietly into `folder`. Throws InputError.
Environment PreloadEnvironment(const std::string& folder);

}  // namespace tfmemtrace
