// Turns on the CUPTI library, for the CUDA calls that a preload cannot see.
#pragma once

namespace tfmemtrace::cuda {

// If the settings ask for CUPTI, has the driver start it when, and if, the job initialises CUDA.
// Call once at start-up, after LoadSettings: it sets an environment variable.
void InitializeCupti();

}  // namespace tfmemtrace::cuda
