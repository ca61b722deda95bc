// Where NVIDIA's libcupti may be.
#pragma once

#include <string>
#include <vector>

namespace tfmemtrace::cupti {

// Names for dlopen, best first: a copy that the job has loaded, pip's packages beside the job's
// own, the loader's search path, and the toolkit. Many of them do not exist.
std::vector<std::string> Candidates();

}  // namespace tfmemtrace::cupti
