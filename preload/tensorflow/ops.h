// Which kernel a thread is running, on any device.
#pragma once

#include <string_view>

#include "preload/base/hash.h"

namespace tfmemtrace::tensorflow {

// The op id and the type of a kernel that the hooks put in t_work. Safe inside malloc.
Id DefineKernel(const void* kernel);
std::string_view TypeOf(const void* kernel);

}  // namespace tfmemtrace::tensorflow
