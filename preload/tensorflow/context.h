// What TensorFlow is doing on the calling thread.
#pragma once

#include "preload/capture/hash.h"

namespace tfmemtrace::tensorflow {

struct Context {
  Id launch = 0;  // The Python stack that launched the step.
  Id op = 0;
  Id stage = 0;
};

// Called for each recorded block, inside malloc: no lock, no allocation.
Context CurrentContext();

}  // namespace tfmemtrace::tensorflow
