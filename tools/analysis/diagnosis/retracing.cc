// Functions that are traced again and again. The fix depends on whose functions they are.
#include "tools/analysis/diagnosis/rules.h"
#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

// Allocated in a tf.function that was called from a file whose path contains one of `names`.
double ShareCalledFrom(const Evidence& evidence, Names names) {
  return evidence.Share([&](const Site& site) {
    return ContainsAny(evidence.process().python.Of(PythonStackOf(site)).calling_file, names);
  });
}

Diagnosis WhoseFunctions(const Evidence& evidence) {
  if (evidence.ShareInLibrary({"adapter.py:get_tf_dataset", "/data_adapter.py:__init__"}) >=
      kMost) {
    return {.title = "Keras's input traced again for each call",
            .why =
                "Each call of predict(), evaluate() or fit() builds a tf.data pipeline, and "
                "traces its functions anew.",
            .fix = "In a loop, call predict_on_batch(), test_on_batch() or train_on_batch()."};
  }
  if (evidence.ShareInLibrary({"/python/distribute/input_lib.py:"}) >= kMost) {
    return {.title = "distributed input traced again for each pass",
            .why =
                "Each iterator of a distributed dataset traces functions for each device, and "
                "fit() makes one for each epoch.",
            .fix =
                "Keep reading one iterator of dataset.repeat(). With fit(), pass that and "
                "steps_per_epoch."};
  }
  if (ShareCalledFrom(evidence, {"/ops/parallel_for/"}) >= kMost) {
    return {.title = "vectorized loops traced again for each call",
            .why =
                "Each eager call of jacobian(), batch_jacobian() or vectorized_map() traces its "
                "loop anew.",
            .fix = "Call it in a tf.function that is defined once, outside the loop."};
  }
  if (ShareCalledFrom(evidence, {"/python/data/ops/"}) >= kMost) {
    return {.title = "tf.data functions traced again and again",
            .why = "Each call of map(), filter() and the like traces its function anew.",
            .fix = "Build the dataset once, outside the loop. Keep what changes in a tf.Variable."};
  }
  if (ShareCalledFrom(evidence, {"/backend/tensorflow/trainer.py", "/engine/training.py"}) >=
      kMost) {
    return {.title = "Keras's step traced again and again",
            .why =
                "Keras traces its step anew for each model, after each compile(), and for "
                "inputs of a new type or structure.",
            .fix =
                "Build and compile once, outside the loop, and keep to one form of input. To "
                "change the learning rate, set model.optimizer.learning_rate."};
  }
  return {.title = "tf.function traced again and again",
          .why =
              "Every new Python value, shape or function object gets a graph of its own, which is "
              "kept.",
          .fix =
              "Pass tensors instead of Python numbers, give an input_signature or "
              "reduce_retracing=True, and define functions and models outside the loop."};
}

}  // namespace

std::optional<Diagnosis> Retracing(const Evidence& evidence) {
  const std::optional<LineCount> traces = evidence.Rising(Counter::kFunctionTraces);
  const bool runs_functions = evidence.Is(Subsystem::kFunction) || evidence.Is(Subsystem::kKeras);
  if (!traces || !runs_functions || !evidence.IsNear(*traces, Counter::kFunctionTraces)) return {};
  // Each call of fit() traces something, beside whatever its callbacks keep. And a function that is
  // traced again and again may also return tensors that someone keeps.
  const double in_graphs = evidence.Share([&](const Site& site) {
    return site.op != 0 || evidence.process().python.Of(PythonStackOf(site)).function;
  });
  if (in_graphs < kMost || evidence.IsKeptAsData() ||
      evidence.ShareInNative({"OpKernelContext::allocate_"}) >= kMost) {
    return {};
  }
  Diagnosis diagnosis = WhoseFunctions(evidence);
  diagnosis.cause = "retracing";
  diagnosis.facts = {evidence.AsFact(*traces)};
  if (evidence.keeper() != nullptr && evidence.keeper()->IsGarbage()) {
    diagnosis.why +=
        " Even a graph that is dropped is a reference cycle, and waits for the collector.";
    diagnosis.fix += " Until then, gc.collect() frees most of it.";
  }
  return diagnosis;
}

}  // namespace tfmemtrace
