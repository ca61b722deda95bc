// Causes in graphs and sessions.
#include "tools/analysis/diagnosis/rules.h"

namespace tfmemtrace {
namespace {

std::optional<Diagnosis> SessionsOpen(const Evidence& evidence) {
  const std::optional<LineCount> sessions = evidence.Rising(Counter::kLiveSessions);
  if (!sessions || sessions->line != evidence.finding().owner.location || evidence.IsKeptAsData()) {
    return {};
  }
  return Diagnosis{
      "sessions-not-closed",
      "sessions that are never closed",
      {evidence.AsFact(*sessions)},
      "Each open session has its own copy of the graph and of every variable.",
      "Close each one, best with `with tf.Session() as sess:`, or use one session throughout."};
}

std::optional<Diagnosis> GraphGrows(const Evidence& evidence) {
  const std::optional<LineCount> nodes = evidence.Rising(Counter::kLateGraphNodes);
  const bool in_graph =
      evidence.Is(Subsystem::kSession) ||
      evidence.ShareInLibrary({"/client/session.py:", "/framework/ops.py:"}) >= kMost;
  if (!nodes || !in_graph || evidence.IsKeptAsData()) return {};
  return Diagnosis{
      "ops-added-in-loop",
      "ops added to the graph in a loop",
      {evidence.AsFact(*nodes)},
      "A graph never forgets a node, and the session builds another executor to run the new ones. "
      "An array that is passed to an op is copied into the graph.",
      "Build all ops, savers and datasets before the loop, and feed arrays through placeholders. "
      "graph.finalize() then raises an error wherever one is added."};
}

std::optional<Diagnosis> Executors(const Evidence& evidence) {
  if (evidence.ShareInNative({"DirectSession::GetOrCreateExecutors",
                              "DirectSession::CreateExecutors", "DirectSession::MakeCallable"}) <
      kMost) {
    return {};
  }
  return Diagnosis{
      "executor-per-fetch-set",
      "an executor for each set of fetches",
      {fact::MadeIn{"DirectSession::CreateExecutors"}},
      "A session keeps a pruned graph and an executor for every distinct set of feeds and fetches.",
      "Always run the same fetches, and pick what you need from the results."};
}

}  // namespace

std::vector<Rule> SessionRules() { return {SessionsOpen, GraphGrows, Executors}; }

}  // namespace tfmemtrace
