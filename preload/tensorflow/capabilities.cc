#include "preload/tensorflow/capabilities.h"

#include <array>

#include "preload/bind/original.h"
#include "preload/bind/redirect.h"
#include "preload/channel/context.h"
#include "preload/channel/facts.h"
#include "preload/record/environment.h"
#include "preload/tensorflow/pools/hooks.h"

namespace tfmemtrace::tensorflow {
namespace {

TFMEMTRACE_IMPORT(g_version, const char*(), "TF_Version");

struct Description {
  std::string_view name;
  std::array<std::string_view, 5> needs;  // Parts of the names of symbols.
};

// In the order of Capability.
constexpr Description kDescriptions[] = {
    {"tensorflow.ops", {"Device7Compute"}},
    {"tensorflow.launch", {"TFE_Execute", "TF_SessionRun"}},
    {"tensorflow.threads", {"ThreadPool8Schedule", "UnboundedWorkQueue8Schedule"}},
    {"tensorflow.stages", {"Iterator7GetNext"}},
    {"tensorflow.stage_lines",
     {"StoreDataset", "RewriteDataset", "AddInputDataset", "Device7Compute"}},
    {"tensorflow.holders", {"Iterator7GetNext"}},
    {"tensorflow.sessions", {"TF_NewSession", "TF_CloseSession", "TF_DeleteSession"}},
    {"tensorflow.graphs",
     {"TF_NewGraph", "TF_DeleteGraph", "TF_NewOperation", "TF_NewSession", "TF_SessionRun"}},
    {"tensorflow.functions", {"TF_GraphToFunction"}},
};

constinit std::atomic<uint32_t> g_failed = 0;

bool SetBit(std::atomic<uint32_t>& bits, Capability capability) {
  const uint32_t bit = 1U << static_cast<uint32_t>(capability);
  return (bits.load(std::memory_order_relaxed) & bit) == 0 && (bits.fetch_or(bit) & bit) == 0;
}

std::string_view NameOf(Capability capability) {
  return kDescriptions[static_cast<size_t>(capability)].name;
}

// By the time that TensorFlow executes something, all of its libraries are loaded, and the script
// has set its variables.
void NoteStart() {
  if (g_tensorflow.started.load(std::memory_order_relaxed) || g_tensorflow.started.exchange(true))
    return;
  NoteAvailable("tensorflow", Version());
  NoteEnvironment();
  NotePoolCapability();
  // Its hook is bound, but only for the few calls that the framework library makes.
  if (Version().starts_with("2.11.")) {
    NoteFails(Capability::kThreads, "TensorFlow 2.11 calls a private copy of its thread pool");
  }
  for (uint32_t index = 0; index < std::size(kDescriptions); ++index) {
    for (const std::string_view part : kDescriptions[index].needs) {
      if (part.empty() || IsHooked(part)) continue;
      NoteFails(Capability{index}, "this TensorFlow lacks a function, or calls it directly");
    }
  }
}

}  // namespace

constinit std::atomic<uint32_t> g_noted = 0;

void NoteWorksSlowly(Capability capability) {
  // Graphs are built and functions traced while TensorFlow is still being imported.
  if (capability != Capability::kGraphs && capability != Capability::kFunctions) NoteStart();
  if (SetBit(g_noted, capability)) NoteAvailable(NameOf(capability));
}

void NoteFails(Capability capability, std::string_view why) {
  if (!SetBit(g_failed, capability)) return;
  SetBit(g_noted, capability);
  NoteUnavailable(NameOf(capability), why);
  NoteStart();
}

bool IsFailed(Capability capability) {
  return (g_failed >> static_cast<uint32_t>(capability) & 1) != 0;
}

void ForgetNotes() {
  g_tensorflow.started = false;
  g_failed = 0;
  g_noted = 0;
}

void NoteLoaded() { g_tensorflow.loaded = g_version.IsBound(); }

std::string_view Version() { return g_version.IsBound() ? g_version.Get()() : ""; }

}  // namespace tfmemtrace::tensorflow
