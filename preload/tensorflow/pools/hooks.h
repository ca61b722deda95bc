// Hooks on TensorFlow's pools: BFC, PoolAllocator, cuda_malloc_async and cuda_malloc.
#pragma once

namespace tfmemtrace::tensorflow {

// Notes whether this TensorFlow's pools can be seen. Call once it is at work.
void NotePoolCapability();

}  // namespace tfmemtrace::tensorflow
