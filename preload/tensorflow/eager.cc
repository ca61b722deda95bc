// The launch of an eager op or a tf.function, at once or on the asynchronous executor.
#include "preload/base/next.h"
#include "preload/base/table.h"
#include "preload/bind/original.h"
#include "preload/channel/facts.h"
#include "preload/tensorflow/call.h"
#include "preload/tensorflow/capabilities.h"
#include "preload/tensorflow/forgetter.h"
#include "preload/tensorflow/graphs.h"
#include "preload/tensorflow/work.h"

namespace tfmemtrace::tensorflow {
namespace {

TFMEMTRACE_IMPORT(g_op_name, const char*(Word op, Word status), "TFE_OpGetName");

// Functions are told from ops by name. Without one, nothing is assumed of what runs.
void Classify(const char* name) {
  if (name[0] != '_' || name[1] != '_') {
    t_work.eager = true;
    t_work.scope = LastTracedFunction();
    if (IsLoadedLate()) DefineOp(name, name);  // Its kernel may have been built unseen.
    return;
  }
  const std::string_view function = name;
  t_work.scope = ScopeOfFunction(function);
  if (IsTracedFunction(function) || function.starts_with("__forward_")) {
    Count(Counter::kSteps, 1, CurrentLaunch());
  }
}

void Execute(Original<void(Word, Word, Word, Word)> original, Word op, Word results, Word count,
             Word status) {
  NoteWorks(Capability::kLaunch);
  const WorkScope scope;
  t_work = {.launch = t_work.launch, .stage = t_work.stage, .launch_pending = true};
  if (g_op_name.IsBound()) Classify(g_op_name.Get()(op, status));
  WithUnwindCleanup([=] { original(op, results, count, status); });
}
TFMEMTRACE_HOOK(Execute, "TFE_Execute");

struct Queued {
  Id launch;
  Id scope;
  uint64_t eager;
};

constinit Table<Queued, 16384> g_queued;
constinit ReturnConvention g_convention;
const Forgetter kForgetter([] { g_queued.Clear(); });

// (executor, std::unique_ptr<EagerNode>)
Word Enqueue(Call& call) {
  auto fits = [](Call& tried) { return ProbeIsA(ProbePointer(tried[1]), "9EagerNodeE"); };
  if (g_convention.Accept(call, fits)) {
    g_queued.Put(AddressOf(Read(call[1])), {CurrentLaunch(), t_work.scope, t_work.eager});
  }
  return call.Forward();
}
TFMEMTRACE_UNTYPED_HOOK(Enqueue,
                        "_ZN10tensorflow13EagerExecutor12AddOrExecuteESt10unique_ptrINS_9EagerNode"
                        "ESt14default_deleteIS2_EE");

Word RunQueued(Call& call) {
  const auto queued = g_convention.Accept(call) ? g_queued.Take(AddressOf(call[0])) : std::nullopt;
  if (!queued) return call.Forward();
  const WorkScope scope;
  t_work = {.launch = queued->launch, .scope = queued->scope, .eager = queued->eager != 0};
  return WithUnwindCleanup([&] { return call.Forward(); });
}
TFMEMTRACE_UNTYPED_HOOK(RunQueued, "_ZN10tensorflow16AsyncExecuteNode3RunEv");

}  // namespace
}  // namespace tfmemtrace::tensorflow
