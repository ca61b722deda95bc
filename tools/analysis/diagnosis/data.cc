// Causes within tf.data.
#include <fmt/core.h>

#include "tools/analysis/diagnosis/rules.h"
#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

int64_t Passes(const Evidence& evidence) {
  return PassesOf(evidence.process().trace, evidence.Buffer(), evidence.finding().seen);
}

std::optional<Diagnosis> IteratorsKept(const Evidence& evidence) {
  const std::optional<LineCount> iterators = evidence.Rising(Counter::kLiveIterators);
  const bool is_theirs = evidence.Buffer() != 0 || evidence.IsThreadsOfPipeline();
  if (!iterators || evidence.IsKeptAsData() ||
      !(is_theirs || evidence.IsNear(*iterators, Counter::kLiveIterators))) {
    return {};
  }
  return Diagnosis{
      "iterators-kept",
      "tf.data iterators that are kept alive",
      {evidence.AsFact(*iterators)},
      "Each iterator has buffers and threads of its own, for as long as anything refers to it.",
      "Drop the reference when you are done with an iterator, or make one and keep reading from "
      "it.",
      Scope::kAnyLine};
}

std::optional<Diagnosis> EndlessCache(const Evidence& evidence) {
  if (evidence.BufferName() != "Cache" || Passes(evidence) != 0) return {};
  bool endless = false;
  for (const PipelineStage& stage : evidence.finding().pipeline) {
    if (stage.name == "Cache") break;
    endless |= evidence.catalog().StageKind(stage.id) == "ForeverRepeat";
    // Each of these may end before its input does.
    for (const char* name : {"Take", "Zip", "Interleave", "FlatMap"}) {
      endless &= !Contains(stage.name, name);
    }
  }
  if (!endless) return {};
  return Diagnosis{
      "cache-after-repeat",
      "tf.data cache that never completes",
      {},
      "cache() follows an endless repeat(), so it stores every element and reads none back.",
      "Cache first, then repeat and augment."};
}

std::optional<Diagnosis> DatasetsKept(const Evidence& evidence) {
  if (evidence.BufferName() != "Cache" || Passes(evidence) < 3) return {};
  return Diagnosis{
      "datasets-kept",
      "cached datasets that are kept alive",
      {fact::CachePasses{Passes(evidence)}},
      "One cache stops growing after its first pass. This line builds ever more, and each lives as "
      "long as its dataset.",
      "Build the dataset once, outside the loop, or drop all references to the old ones."};
}

std::optional<Diagnosis> FillingCache(const Evidence& evidence) {
  if (evidence.BufferName() != "Cache" || Passes(evidence) != 0) return {};
  return Diagnosis{
      "cache-filling",
      "tf.data cache that keeps filling",
      {fact::CachePasses{0}},
      "cache() stores every element until its input ends. That is a leak if the input is endless, "
      "or larger than memory.",
      "Cache before the steps that enlarge elements, cache to a file with cache(path), or leave "
      "the cache out."};
}

std::optional<Diagnosis> PipelineExtended(const Evidence& evidence) {
  const Finding& finding = evidence.finding();
  const Process& process = evidence.process();
  const double middle = process.clock[process.clock.PointWithin(finding.rise, 0.5)];
  for (const StageFamily& family : process.growing_families) {
    const Id stage = family.stages.front();
    const auto& line = process.python.Of(evidence.catalog().FindStage(stage)->built_at).user_line;
    if (!family.in_series || family.last_added < middle || !line || line != finding.owner.location)
      continue;
    return Diagnosis{
        "pipeline-extended-in-loop",
        "tf.data pipeline that is extended in a loop",
        {fact::StagesInSeries{StageName(evidence.catalog().StageKind(stage)),
                              family.stages.size()}},
        "This line adds a stage to what it built the last time. Every earlier stage stays, with "
        "its buffer and its function, and still runs.",
        "Build the pipeline once, before the loop: shuffle() gives a new order in each epoch "
        "anyway. Or give the result another name, as in epoch_data = data.map(...)."};
  }
  return {};
}

std::optional<Diagnosis> OversizedBuffer(const Evidence& evidence) {
  const std::string name = evidence.BufferName();
  if (name.starts_with("Shuffle")) {
    return Diagnosis{
        "shuffle-buffer",
        "shuffle buffer that keeps filling",
        {},
        "shuffle() keeps reading until it holds buffer_size elements.",
        "Lower buffer_size, or shuffle file names or indices before you load the data."};
  }
  if (name == "Prefetch" && evidence.catalog().FindStage(evidence.Buffer())->built_at == 0) {
    return Diagnosis{
        "prefetch-buffer",
        "TensorFlow's own prefetch buffer, which keeps filling",
        {},
        "TensorFlow adds a prefetch to the end of a pipeline, and lets it grow to half of the RAM.",
        "End the pipeline with prefetch(2), or set tf.data.Options().autotune.ram_budget."};
  }
  if (name == "Prefetch") {
    return Diagnosis{
        "prefetch-buffer",
        "prefetch buffer that keeps filling",
        {},
        "The pipeline is faster than what reads it, and prefetch() lets it run buffer_size "
        "elements ahead. After batch(), each of those is a whole batch.",
        "Prefetch 1 or 2 elements. With AUTOTUNE, set tf.data.Options().autotune.ram_budget."};
  }
  if (Contains(name, "Interleave")) {
    return Diagnosis{"interleave-buffer",
                     "interleave buffers that keep filling",
                     {},
                     "interleave() reads ahead in each of cycle_length open inputs.",
                     "Lower cycle_length, block_length or num_parallel_calls."};
  }
  if (MakesParallelCalls(name)) {
    return Diagnosis{
        "parallel-buffer",
        "results of parallel calls that pile up",
        {},
        "The stage keeps up to num_parallel_calls results until they are read.",
        "Lower num_parallel_calls. With AUTOTUNE, set tf.data.Options().autotune.ram_budget."};
  }
  return {};
}

std::optional<Diagnosis> OpenGroups(const Evidence& evidence) {
  if (evidence.BufferName() != "GroupByWindow") return {};
  return Diagnosis{
      "open-groups",
      "groups that never fill their window",
      {},
      "group_by_window() keeps the elements of each key until there are window_size of them, or "
      "until its input ends. So does bucket_by_sequence_length(), for each bucket.",
      "Use few keys, which all recur, or a smaller window_size."};
}

std::optional<Diagnosis> CallbackState(const Evidence& evidence) {
  const double share = evidence.Share([&](const Site& site) {
    const StackTraits& stack = evidence.process().python.Of(site.python);
    return site.maker != 0 && site.holder == 0 && site.receiver == 0 && stack.known &&
           site.python != site.launch;
  });
  if (share < kMost || evidence.ShareInLibrary({"/script_ops.py:"}) < kMost) return {};
  return Diagnosis{
      "callback-state",
      "state kept by Python code in a tf.data pipeline",
      {},
      "A generator or mapped Python function makes these, and something in Python keeps them: they "
      "never enter the pipeline's buffers.",
      "Look for a list, dict or cache that the function adds to, and bound it or take it out.",
      Scope::kSomeReference};
}

std::optional<Diagnosis> ElementsKept(const Evidence& evidence) {
  if (evidence.Share([](const Site& site) { return site.receiver != 0; }) < kMost) return {};
  return Diagnosis{
      "elements-kept",
      "dataset elements kept by your code",
      {},
      "These have left the pipeline at this line, and something still refers to them. An array "
      "from .numpy(), or a slice, can keep a whole batch alive.",
      "Keep only the numbers that you need from each element.",
      Scope::kSomeReference};
}

}  // namespace

std::vector<Rule> DataRules() {
  return {EndlessCache,    DatasetsKept, IteratorsKept, FillingCache, PipelineExtended,
          OversizedBuffer, OpenGroups,   CallbackState, ElementsKept};
}

}  // namespace tfmemtrace
