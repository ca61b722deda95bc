#include "preload/tensorflow/graphs.h"

#include <utility>

#include "preload/base/table.h"
#include "preload/bind/original.h"
#include "preload/channel/facts.h"
#include "preload/python/python.h"
#include "preload/tensorflow/call.h"
#include "preload/tensorflow/capabilities.h"
#include "preload/tensorflow/forgetter.h"
#include "preload/tensorflow/nodes.h"
#include "preload/tensorflow/part_counter.h"
#include "preload/tensorflow/work.h"

namespace tfmemtrace::tensorflow {
namespace {

struct Graph {
  Id scope;
  uint32_t has_run;
  uint32_t has_origins;
};

constinit Table<Graph, 4096> g_graphs;
constinit Table<Origin, 16384> g_origins;  // By scope and op.
constinit Table<Id, 4096> g_functions;     // Scopes by name, of those that have origins.
constinit PartCounter<Counter::kLateGraphNodes> g_late_nodes;
constinit std::atomic<Id> g_last_scope = 0;
constinit thread_local Id t_last_function = 0;
const Forgetter kForgetter([] {
  g_graphs.Clear();
  g_origins.Clear();
  g_functions.Clear();
  g_late_nodes.Clear();
});

Graph Find(Word handle) {
  if (const std::optional<Graph> graph = g_graphs.Find(AddressOf(handle))) return *graph;
  const Graph graph = {++g_last_scope, false, false};
  g_graphs.Put(AddressOf(handle), graph);
  return graph;
}

Word NewGraph(Original<Word()> original) {
  const Word graph = original();
  g_graphs.Take(AddressOf(graph));  // An earlier graph had this address.
  ForgetGraph(graph);
  return graph;
}
TFMEMTRACE_HOOK(NewGraph, "TF_NewGraph");

void DeleteGraph(Original<void(Word)> original, Word graph) {
  g_late_nodes.RemoveAll(graph);
  original(graph);
}
TFMEMTRACE_HOOK(DeleteGraph, "TF_DeleteGraph");

bool NeedsOrigin(std::string_view type) {
  return type.find("Dataset") != type.npos || type == "MakeIterator" || type == "OneShotIterator";
}

Word NewOperation(Original<Word(Word, const char*, const char*)> original, Word handle,
                  const char* type, const char* name) {
  const Word description = original(handle, type, name);
  if (description == nullptr) return description;
  NoteWorks(Capability::kGraphs);
  Graph graph = Find(handle);
  if (graph.has_run) g_late_nodes.Add(handle, 1, python::CaptureStack());
  if (NeedsOrigin(type)) {
    g_origins.Put(Mix(graph.scope, DefineOp(name, type)),
                  {python::CaptureStack(), t_last_function});
    if (!std::exchange(graph.has_origins, true)) g_graphs.Put(AddressOf(handle), graph);
  }
  return description;
}
TFMEMTRACE_HOOK(NewOperation, "TF_NewOperation");

TFMEMTRACE_IMPORT(g_next_operation, Word(Word graph, size_t* position), "TF_GraphNextOperation");

int64_t CountNodes(Word graph) {
  int64_t count = 0;
  for (size_t position = 0; g_next_operation.Get()(graph, &position) != nullptr;) ++count;
  return count;
}

Word ImportGraph(Call& call) {
  const Word graph = call[0];
  if (!g_next_operation.IsBound() || !Find(graph).has_run) return call.Forward();
  const int64_t before = CountNodes(graph);
  const Word result = call.Forward();
  g_late_nodes.Add(graph, CountNodes(graph) - before, python::CaptureStack());
  return result;
}
TFMEMTRACE_UNTYPED_HOOK(ImportGraph, "TF_GraphImportGraphDefWithResults",
                        "TF_GraphImportGraphDefWithResultsNoSerialization");

template <typename... Rest>
Word ToFunction(Original<Word(Word, const char*, Rest...)> original, Word handle, const char* name,
                Rest... rest) {
  const Word function = original(handle, name, rest...);
  if (function == nullptr) return function;
  NoteWorks(Capability::kFunctions);
  if (IsTracedFunction(name)) Count(Counter::kFunctionTraces, 1, python::CaptureStack());
  RecordFunction(handle, name);
  const Graph graph = Find(handle);
  t_last_function = graph.has_origins ? graph.scope : 0;
  if (graph.has_origins) g_functions.Put(HashBytes(name), graph.scope);
  return function;
}
constexpr auto kToFunction =
    &ToFunction<Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word>;
TFMEMTRACE_HOOK(kToFunction, "TF_GraphToFunctionWithControlOutputs");

}  // namespace

Origin OriginOfOp(Id op) {
  if (t_work.eager) return {CurrentLaunch(), t_work.scope};
  if (t_work.scope == 0) return {};
  return g_origins.Find(Mix(t_work.scope, op)).value_or(Origin{});
}

Id MarkAsRun(const void* handle) {
  Graph graph = Find(handle);
  if (!std::exchange(graph.has_run, true)) g_graphs.Put(AddressOf(handle), graph);
  return graph.scope;
}

Id ScopeOfFunction(std::string_view name) { return g_functions.Find(HashBytes(name)).value_or(0); }

Id LastTracedFunction() { return t_last_function; }

bool IsTracedFunction(std::string_view name) {
  return name.starts_with("__inference_") && !name.starts_with("__inference___backward_");
}

}  // namespace tfmemtrace::tensorflow
