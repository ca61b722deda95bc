// Causes within TensorFlow's runtime, where no Python object holds the bytes.
#include "tools/analysis/diagnosis/rules.h"

namespace tfmemtrace {
namespace {

std::optional<SourceLine> LineOfRunningProfiler(const Evidence& evidence) {
  for (const auto& [key, count] : evidence.process().trace.counts) {
    if (key.counter == Counter::kLiveProfilers && count.At(evidence.finding().rise.last) > 0) {
      return evidence.process().python.Of(key.frame).user_line;
    }
  }
  return std::nullopt;
}

std::optional<Diagnosis> Profiler(const Evidence& evidence) {
  // The names of its events are built by the code that they describe, and are often more.
  if (evidence.ShareInNative({"tsl::profiler::", "tensorflow::profiler::"}) < 0.25) return {};
  return Diagnosis{
      .cause = "profiler-running",
      .title = "TensorFlow's profiler, which is never stopped",
      .facts = {fact::MadeIn{"TensorFlow's profiler"}},
      .why = "The profiler keeps an event for every op that runs, until it is stopped.",
      .fix =
          "Call tf.profiler.experimental.stop() after a few steps. With the TensorBoard "
          "callback, give profile_batch a short range.",
      .scope = Scope::kAnyLine,
      .source = LineOfRunningProfiler(evidence)};
}

std::optional<Diagnosis> OneDnn(const Evidence& evidence) {
  // The outputs of its kernels are ordinary tensors, and whoever keeps them is to blame.
  if (evidence.ShareInNative({"dnnl::", "dnnl_", "MklPrimitive", "PrimitiveFactory"}) < kMost ||
      evidence.ShareInNative({"OpKernelContext::allocate_output"}) >= kMost) {
    return {};
  }
  return Diagnosis{
      "onednn-primitives",
      "oneDNN primitives, one for each shape",
      {fact::MadeIn{"oneDNN"}},
      "oneDNN generates code for each new shape of an op's inputs, and TensorFlow caches "
      "it. An input_signature does not prevent that.",
      "Pad or bucket the inputs to a few shapes, or set TF_ENABLE_ONEDNN_OPTS=0.",
      Scope::kAnyLine};
}

std::optional<Diagnosis> Table(const Evidence& evidence) {
  if (evidence.ShareInNative({"LookupTableInsertOp", "MutableHashTable", "MutableDenseHashTable"}) <
          kMost ||
      evidence.IsKeptAsData()) {
    return {};
  }
  return Diagnosis{
      "table-growing",
      "TensorFlow table that keeps growing",
      {},
      "A mutable table keeps each key and value that is inserted, until it is removed.",
      "Call remove() for old keys, or hash the keys into a fixed number of buckets."};
}

// One large table grows too, while its strings are loaded. But each table prepares just one array.
std::optional<Diagnosis> StaticTables(const Evidence& evidence) {
  if (evidence.ShareInNative({"InitializableLookupTable::Initialize"}) < kMost ||
      !evidence.GrowsInNative({"DoPrepare", "DoLazyPrepare"})) {
    return {};
  }
  return Diagnosis{
      "tables-built-in-loop",
      "lookup tables built in a loop",
      {},
      "TensorFlow keeps a static table under a name of its own, even when its Python object is "
      "gone. Keras's lookup layers and TextVectorization each have one.",
      "Build each table or layer once. Or pass experimental_is_anonymous=True to StaticHashTable, "
      "and drop the old ones."};
}

}  // namespace

std::vector<Rule> RuntimeRules() { return {Profiler, OneDnn, Table, StaticTables}; }

}  // namespace tfmemtrace
