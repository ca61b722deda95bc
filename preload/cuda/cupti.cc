#include "preload/cuda/cupti.h"

#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "preload/base/loaded_code.h"
#include "preload/base/log.h"
#include "preload/base/settings.h"
#include "preload/channel/facts.h"
#include "preload/channel/thread_state.h"
#include "preload/cuda/cupti_bridge.h"
#include "proto/framing.h"

namespace tfmemtrace::cuda {
namespace {

constexpr std::string_view kCapability = "cupti";
constexpr std::string_view kFileName = "libtfmemtrace_cupti.so";
// cuInit loads the library that this names, and calls its InitializeInjection.
constexpr const char* kInjection = "CUDA_INJECTION64_PATH";

// CUPTI has one subscriber, and a later profiler gets only an error code. So warn the user now.
void Started(const char* version) {
  NoteAvailable(kCapability, version);
  Log("CUPTI is on, so torch.profiler, TensorFlow's profiler and Nsight cannot trace the GPU in "
      "this run");
}

void Failed(const char* why) {
  NoteUnavailable(kCapability, why);
  Log(std::string("CUPTI stays off: ") + why);
}

void Stopped(const char* why) { NoteUnavailable(kCapability, why); }

constexpr Bridge kBridge{Enter, Leave, Started, Failed, Stopped};

// Returns why CUPTI is not on yet.
std::string SetUpInjection() {
  const char* taken = std::getenv(kInjection);
  if (taken != nullptr && *taken != '\0' && !std::string_view(taken).ends_with(kFileName)) {
    return std::string("another tool, such as Nsight, has set ") + kInjection;
  }
  const std::string path = PathBesideUs(kFileName);
  void* library = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* attach = library == nullptr ? nullptr : dlsym(library, kAttachName);
  if (attach == nullptr) {
    dlerror();
    return "libtfmemtrace_cupti.so is not beside libtfmemtrace.so; it is built only where there "
           "are CUPTI headers";
  }
  reinterpret_cast<Attach*>(attach)(&kBridge);
  setenv(kInjection, path.c_str(), /*overwrite=*/1);
  return std::string(framing::kCudaNotInitialised);
}

}  // namespace

// It prints nothing, since it runs in each helper process too. The report gives the reason.
void InitializeCupti() {
  if (!GetSettings().cupti) return;
  const Suspension our_own_work;
  NoteUnavailable(kCapability, SetUpInjection());
}

}  // namespace tfmemtrace::cuda
