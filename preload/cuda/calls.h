// Records what CUDA calls do. Only the outermost of nested calls allocates: a pool's region, the
// runtime's call, the driver's call under it and the pages under that are one block.
#pragma once

#include <cstdint>

#include "preload/cuda/effect.h"

namespace tfmemtrace::cuda {

// Tells what existed when a call began from what reused its address before the call returned.
using Ticket = uint64_t;

// Bracket the real call, on its thread. A call that fails has no effect, so a block that was given
// to the wrong kind of free stays on the books, as it stays in memory.
Ticket Enter();
void Leave(Ticket ticket, int status, const Effect& effect);

}  // namespace tfmemtrace::cuda
