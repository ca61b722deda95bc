// Binds the hooks of original.h to TensorFlow as its libraries load.
#pragma once

namespace tfmemtrace::tensorflow {

// Binds what is loaded already, and from then on whatever loads. Call once, after LoadSettings.
void Initialize();

}  // namespace tfmemtrace::tensorflow
