#include "preload/tensorflow/context.h"

namespace tfmemtrace::tensorflow {

Context CurrentContext() { return {}; }

}  // namespace tfmemtrace::tensorflow
