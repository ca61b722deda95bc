// Causes in eager execution, and tensors that Python keeps.
#include "tools/analysis/diagnosis/rules.h"

namespace tfmemtrace {
namespace {

// Keras runs ops both ways.
bool RunsEagerly(const Evidence& evidence) {
  const auto in_function = [&](const Site& site) {
    return evidence.process().python.Of(PythonStackOf(site)).function;
  };
  return evidence.Is(Subsystem::kEager) ||
         (evidence.Is(Subsystem::kKeras) && evidence.Share(in_function) < kMost);
}

// Of the op itself, and not of the code that it calls.
bool IsOfPyFunction(const Evidence& evidence) {
  return evidence.ShareInLibrary({"/script_ops.py:"}) -
             evidence.ShareInLibrary({"/script_ops.py:__call__"}) >=
         kMost;
}

std::optional<Diagnosis> KernelCache(const Evidence& evidence) {
  if (!RunsEagerly(evidence) || ShareInKernels(evidence) < kMost) return {};
  Diagnosis diagnosis{
      "eager-kernel-cache",
      "eager kernel cache",
      {fact::MadeIn{"GetOrCreateKernelAndDevice"}},
      "Eager execution keeps a kernel for every distinct set of an op's attributes.",
      "Keep the op's Python arguments the same from call to call, or pass them as tensors."};
  if (evidence.ShareInLibrary({"random"}) >= kMost) {
    diagnosis.why += " After tf.random.set_seed(), each random op gets a new seed attribute.";
    diagnosis.fix = "Draw from a tf.random.Generator, or call the op inside a tf.function.";
  } else if (IsOfPyFunction(evidence)) {
    diagnosis.why += " Each call of tf.py_function() has a new set.";
    diagnosis.fix =
        "Call the Python function directly, or call tf.py_function() inside a tf.function.";
  }
  return diagnosis;
}

// An op's output, a converted array, or the handle that Python holds either by. Not the copies that
// .numpy() makes of a tensor's strings.
double ShareInTensors(const Evidence& evidence) {
  return evidence.ShareInNative({"OpKernelContext::allocate_", "tensorflow::Tensor::Tensor",
                                 "TF_AllocateTensor", "TensorHandle", "EagerTensor", "AllocateRaw",
                                 "XlaComputationLaunchContext::PopulateOutputs"},
                                {"TF_TensorToPyArray"});
}

std::optional<Diagnosis> Tape(const Evidence& evidence) {
  if (!evidence.Is(Subsystem::kEager) && !evidence.Is(Subsystem::kKeras) &&
      !evidence.Is(Subsystem::kFunction))
    return {};
  // What a tape keeps for each op is small beside the tensors, but it grows in step with them.
  const std::optional<OwnerKey> records =
      evidence.GrowsInNative({"RecordOperation", "RecordGradient"});
  if (!records || evidence.IsKeptAsData() ||
      ShareInTensors(evidence) + evidence.ShareInNative({"RecordGradient"}) < kMost) {
    return {};
  }
  return Diagnosis{
      "gradient-tape",
      "GradientTape that keeps recording",
      {fact::TapeRecords{*records}},
      "A tape keeps the inputs and outputs of every op that it records. One that is persistent, or "
      "is never asked for a gradient, lets go of them only when it is deleted.",
      "Use a new tape for each step, and keep no reference to the old one.",
      Scope::kAnyLine};
}

// A queue is a resource of the runtime, so no path from Python leads to its tensors.
std::optional<Diagnosis> Queue(const Evidence& evidence) {
  const Walk* walk = evidence.finding().walk;
  if (walk == nullptr || walk->reach == WalkReach::kPart || evidence.keeper() != nullptr ||
      ShareInTensors(evidence) < kMost) {
    return {};
  }
  for (const auto& [id, op] : evidence.catalog().ops()) {
    const std::string_view type = evidence.catalog().Text(op.type);
    if (!type.starts_with("QueueEnqueue") && !type.ends_with("MapStage") && type != "Stage")
      continue;
    return Diagnosis{
        "queue-filling",
        "tensors that wait in a TensorFlow queue",
        {fact::Enqueues{type}},
        "A queue keeps up to its capacity, and fills if it is written faster than it is read.",
        "Lower the queue's capacity, so that the writer waits for the reader."};
  }
  return {};
}

std::optional<Diagnosis> TensorsKept(const Evidence& evidence) {
  const bool in_python = evidence.finding().owner.location && !evidence.Is(Subsystem::kData) &&
                         !evidence.Is(Subsystem::kNative);
  const bool in_pool = evidence.finding().owner.memory != 0 &&
                       evidence.Share([](const Site& site) { return site.op != 0; }) >= kMost;
  if (!in_python || !(in_pool || ShareInTensors(evidence) >= kMost)) return {};
  return Diagnosis{
      "tensors-kept",
      "tensors that pile up",
      {},
      evidence.keeper() != nullptr
          ? "This line makes tensors, and each lives for as long as that reference leads to it."
          : "This line makes tensors, and something still refers to them: usually a list or dict, "
            "or a GradientTape that is kept.",
      "Keep only what you need, such as float(loss), or clear the container as you go. A slice, "
      "such as batch[0], can keep all of its tensor.",
      Scope::kSomeReference};
}

}  // namespace

std::vector<Rule> EagerRules() { return {KernelCache, Tape, Queue, TensorsKept}; }

}  // namespace tfmemtrace
