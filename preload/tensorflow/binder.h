// Binds the hooks of original.h to TensorFlow as its libraries load.
#pragma once

#include <string_view>

namespace tfmemtrace::tensorflow {

// Binds what is loaded already, and from then on whatever loads. Call once, after LoadSettings.
void Initialize();

// Whether a hook is bound that has `part` in one of its names.
bool IsHooked(std::string_view part);

}  // namespace tfmemtrace::tensorflow
