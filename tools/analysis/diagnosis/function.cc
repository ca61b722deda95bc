// Causes in tf.function, XLA and Keras.
#include <algorithm>

#include "tools/analysis/diagnosis/rules.h"

namespace tfmemtrace {
namespace {

// The name of a variable is an attribute of the op that makes it.
double ShareInKernelsOfVariables(const Evidence& evidence) {
  return std::min(evidence.ShareInLibrary({":var_handle_op"}), ShareInKernels(evidence));
}

// Keras means to cache what that function returns, but looks it up under another key.
std::optional<Diagnosis> VariablesOfSaving(const Evidence& evidence) {
  if (evidence.ShareInLibrary({"/saving_lib.py:get_attr_skipset"}) < kMost) return {};
  return Diagnosis{
      "eager-kernel-cache",
      "eager kernel cache, filled by Keras's saving and loading",
      {fact::MadeIn{"get_attr_skipset"}},
      "Each time that it saves or loads, this Keras builds an optimizer and metrics just to list "
      "their attributes. Eager execution keeps the kernels of their variables.",
      "Save less often, or with tf.train.Checkpoint. Or import saving_lib from keras.src.saving, "
      "and set saving_lib.get_attr_skipset = functools.cache(saving_lib.get_attr_skipset)."};
}

std::optional<Diagnosis> VariableNames(const Evidence& evidence) {
  if (ShareInKernelsOfVariables(evidence) < kMost) return {};
  return Diagnosis{
      "eager-kernel-cache",
      "eager kernel cache, filled by new variables",
      {fact::MadeIn{"GetOrCreateKernelAndDevice"}},
      "Eager execution keeps a kernel for each name and shape of variable, even when the variable "
      "is gone. Keras gives every new layer, metric and optimizer a new name.",
      "Make variables once, outside the loop, or under the same names each time. With Keras, call "
      "keras.backend.clear_session() before you build the next model."};
}

std::optional<Diagnosis> ModelsLoaded(const Evidence& evidence) {
  if (evidence.ShareInLibrary({"/saved_model/load.py:load", ":load_model"}) < kMost) return {};
  return Diagnosis{
      "models-loaded-in-loop",
      "models loaded in a loop",
      {},
      "Each load makes new variables and functions, and the earlier ones are still alive.",
      "Load once, and change weights with load_weights() or a checkpoint. Otherwise drop every "
      "reference to the old model, or load each in a process of its own."};
}

bool MakesWeights(const Evidence& evidence) {
  if (!evidence.Is(Subsystem::kKeras)) return false;
  const double adding = evidence.ShareInLibrary({":add_weight", ":add_variable"});
  return adding - ShareInKernelsOfVariables(evidence) >= 0.25;
}

// Layers call add_weight, and optimizers add_variable.
bool OnlyOptimizersGrow(const Evidence& evidence) {
  const auto under = [&](std::string_view name) {
    return evidence.FindGrowing(
        [&](const Evidence& each) { return each.ShareInLibrary({name}) > 0; });
  };
  return under("optimizer.py:add_variable") != nullptr && under(":add_weight") == nullptr;
}

std::optional<Diagnosis> ModelsBuilt(const Evidence& evidence) {
  const Finding* weights =
      evidence.Is(Subsystem::kKeras) ? evidence.FindGrowing(MakesWeights) : nullptr;
  if (weights == nullptr || evidence.IsKeptAsData()) return {};
  if (OnlyOptimizersGrow(evidence)) {
    return Diagnosis{
        "models-built-in-loop",
        "Keras optimizers built in a loop",
        {fact::NewWeights{weights->owner}},
        "Each optimizer has variables of its own for the model's weights, and the earlier ones are "
        "still alive.",
        "Make one optimizer, and change its learning_rate as you go. Otherwise drop every "
        "reference to the old one."};
  }
  return Diagnosis{
      "models-built-in-loop",
      "Keras models built in a loop",
      {fact::NewWeights{weights->owner}},
      "Earlier models are still alive, with their weights, optimizers and traced functions. "
      "TensorFlow's own registries can keep them, even after clear_session().",
      "Build and compile once, and start each trial with set_weights(). Otherwise drop every "
      "reference to the old model, or run each trial in a process of its own."};
}

std::optional<Diagnosis> XlaCompiles(const Evidence& evidence) {
  const Names compilers = {
      "XlaCompiler::", "DeviceCompiler", "XlaCompilationCache::", "CompileToLocalExecutable",
      "CompileToPjRt", "CpuCompiler::",  "GpuCompiler::"};
  // An executable prepares more when it first runs. Its outputs, though, are the caller's.
  const double in_executables =
      evidence.ShareInNative({"xla::", "Xla", "llvm::"}) -
      evidence.ShareInNative({"AllocatorAdapter::Allocate", "PopulateOutputs"});
  if (in_executables < kMost ||
      (evidence.ShareInNative(compilers) < kMost && !evidence.GrowsInNative(compilers))) {
    return {};
  }
  return Diagnosis{
      "xla-recompiles",
      "XLA compiles again and again",
      {fact::MadeIn{"XLA's compiler"}},
      "XLA keeps an executable, with its constants, for every input shape. An input_signature does "
      "not prevent that.",
      "Pad or bucket the inputs to a few fixed shapes, or set jit_compile=False."};
}

}  // namespace

std::vector<Rule> FunctionRules() {
  return {VariablesOfSaving, VariableNames, ModelsLoaded, ModelsBuilt, Retracing, XlaCompiles};
}

}  // namespace tfmemtrace
