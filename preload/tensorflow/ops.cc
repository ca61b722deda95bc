#include "preload/tensorflow/ops.h"

#include <utility>

#include "preload/bind/original.h"
#include "preload/channel/facts.h"
#include "preload/tensorflow/call.h"
#include "preload/tensorflow/capabilities.h"
#include "preload/tensorflow/uses.h"
#include "preload/tensorflow/work.h"

namespace tfmemtrace::tensorflow {
namespace {

using Accessor = Word(Word kernel);  // Returns a const std::string&.
TFMEMTRACE_IMPORT(g_name, Accessor, "_ZNK10tensorflow8OpKernel4nameEv",
                  "_ZNK10tensorflow8OpKernel4nameB5cxx11Ev");
TFMEMTRACE_IMPORT(g_type, Accessor, "_ZNK10tensorflow8OpKernel11type_stringEv",
                  "_ZNK10tensorflow8OpKernel11type_stringB5cxx11Ev");

// Old versions export the accessors. In newer ones an OpKernel has a string_view of its name, and
// right after it one of its type. Abseil's view starts with the text, libstdc++'s with the size.
struct Layout {
  enum : int16_t { kUnknown = -3, kUnsupported = -2, kAccessors = -1 };
  bool IsKnown() const { return text >= kAccessors; }

  int16_t text;  // Or one of the above.
  int16_t size;
};
constexpr int kViewSize = 16;
constexpr int kKernelSize = 400;
constexpr int kPropertiesSize = 256;

alignas(4) constinit std::atomic<Layout> g_layout = Layout{Layout::kUnknown, 0};

// A kernel starts with a pointer to its NodeProperties, whose NodeDef has tagged pointers to the
// strings. Checking that keeps us from taking leftovers in padding for a view.
bool IsOwnText(Word kernel, Word text) {
  const Word properties = ProbePointer(kernel, sizeof(Word));
  for (int offset = 0; properties != nullptr && offset < kPropertiesSize; offset += sizeof(Word)) {
    const uintptr_t string = reinterpret_cast<uintptr_t>(ProbePointer(properties, offset)) & ~7UL;
    if (ProbePointer(reinterpret_cast<Word>(string)) == text) return true;
  }
  return false;
}

bool HasView(Word kernel, int text_offset, int size_offset) {
  const Word text = ProbePointer(kernel, text_offset);
  const auto size = reinterpret_cast<size_t>(ProbePointer(kernel, size_offset));
  return size != 0 && ProbeText(text).size() == size && IsOwnText(kernel, text);
}

Layout ProbeLayout(Word kernel) {
  if (!ProbeIsA(kernel, "10tensorflow8OpKernelE")) return {Layout::kUnsupported, 0};
  if (g_name.IsBound() && g_type.IsBound() && ProbeString(g_name.Get()(kernel)) &&
      ProbeString(g_type.Get()(kernel))) {
    return {Layout::kAccessors, 0};
  }
  for (int16_t text = 16; text < kKernelSize; text += sizeof(Word)) {
    for (const int size : {text - 8, text + 8}) {
      if (HasView(kernel, text, size) && HasView(kernel, text + kViewSize, size + kViewSize)) {
        return {text, static_cast<int16_t>(size)};
      }
    }
  }
  return {Layout::kUnsupported, 0};
}

[[gnu::noinline]] bool CanReadSlowly(Word kernel) {
  Layout layout = g_layout.load(std::memory_order_relaxed);
  if (layout.text == Layout::kUnknown) g_layout = layout = ProbeLayout(kernel);
  if (layout.text == Layout::kUnsupported) {
    constexpr std::string_view kWhy = "this TensorFlow's kernels have an unknown layout";
    NoteFails(Capability::kOps, kWhy);
    NoteFails(Capability::kStageLines, kWhy);
    return false;
  }
  NoteWorks(Capability::kOps);
  return true;
}

bool CanRead(Word kernel) {
  return (g_layout.load(std::memory_order_relaxed).IsKnown() && IsNoted(Capability::kOps)) ||
         CanReadSlowly(kernel);
}

// The kernel's name or, one view further on, its type. The layout is known.
[[gnu::always_inline]] inline std::string_view TextOf(Word kernel, const Import<Accessor>& accessor,
                                                      int shift) {
  const Layout layout = g_layout.load(std::memory_order_relaxed);
  if (layout.text == Layout::kAccessors) return ReadString(accessor.Get()(kernel));
  return {Read<const char*>(kernel, layout.text + shift),
          Read<size_t>(kernel, layout.size + shift)};
}

// Puts a type of op in the trace even if it allocates too little to be sampled, as an enqueue does.
void Construct(Original<void(Word, Word)> original, Word kernel, Word construction) {
  original(kernel, construction);
  if (g_layout.load(std::memory_order_relaxed).text == Layout::kUnknown) {
    // Only a kernel that runs, and so is whole, may give the layout up as unsupported.
    if (const Layout layout = ProbeLayout(kernel); layout.IsKnown()) g_layout = layout;
  }
  if (g_layout.load(std::memory_order_relaxed).IsKnown()) DefineOp(TypeOf(kernel), TypeOf(kernel));
}
TFMEMTRACE_HOOK(Construct, "_ZN10tensorflow8OpKernelC2EPNS_20OpKernelConstructionE");

void Compute(Original<void(Word, Word, Word)> original, Word device, Word kernel, Word context) {
  if (!CanRead(kernel)) return original(device, kernel, context);
  const Word outer_kernel = std::exchange(t_work.kernel, kernel);
  const Id outer_op = std::exchange(t_work.op, 0);
  // A kernel's type is seldom in the cache, so it is fetched while the kernel runs.
  __builtin_prefetch(At(kernel, g_layout.load(std::memory_order_relaxed).size + kViewSize));
  WithUnwindCleanup([=] { original(device, kernel, context); });
  if (TypeOf(kernel) == "AssignVariableOp") NoteAssignment(context);
  t_work.kernel = outer_kernel;
  t_work.op = outer_op;
}
TFMEMTRACE_HOOK(Compute,
                "_ZN10tensorflow16ThreadPoolDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE",
                "_ZN10tensorflow13BaseGPUDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE",
                "_ZN10tensorflow15PluggableDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE",
                "_ZN10tensorflow9XlaDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE",
                "_ZN10tensorflow6Device7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE");

void ComputeAsync(Original<void(Word, Word, Word, std::function<void()>*)> original, Word device,
                  Word kernel, Word context, std::function<void()>* done) {
  if (!CanRead(kernel)) return original(device, kernel, context, done);
  // The rest of this step runs inside `done`, which another step or a GPU's poller may call.
  PropagateWork(*done);
  const NestedWorkScope scope;
  // The op's name is read now, not on first use: once `done` has run, the kernel may be gone.
  t_work.kernel = nullptr;
  t_work.op = DefineKernel(kernel);
  WithUnwindCleanup([=] { original(device, kernel, context, done); });
}
#define ASYNC_TAIL "12ComputeAsyncEPNS_13AsyncOpKernelEPNS_15OpKernelContextESt8functionIFvvEE"
TFMEMTRACE_HOOK(ComputeAsync, "_ZN10tensorflow16ThreadPoolDevice" ASYNC_TAIL,
                "_ZN10tensorflow13BaseGPUDevice" ASYNC_TAIL,
                "_ZN10tensorflow15PluggableDevice" ASYNC_TAIL,
                "_ZN10tensorflow9XlaDevice" ASYNC_TAIL, "_ZN10tensorflow6Device" ASYNC_TAIL);

}  // namespace

std::string_view TypeOf(const void* kernel) { return TextOf(kernel, g_type, kViewSize); }

Id DefineKernel(const void* kernel) {
  if (!g_layout.load(std::memory_order_relaxed).IsKnown()) return 0;
  return DefineOp(TextOf(kernel, g_name, 0), TypeOf(kernel));
}

}  // namespace tfmemtrace::tensorflow
