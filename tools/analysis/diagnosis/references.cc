// Causes that show in the path of references to the bytes.
#include <fmt/core.h>

#include <algorithm>

#include "tools/analysis/diagnosis/rules.h"
#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

bool Has(const Path& path, const std::function<bool(const Step&)>& matches) {
  return std::ranges::any_of(path, matches);
}

bool HasAttribute(const Evidence& evidence, std::string_view name) {
  return evidence.MostPaths(
      [&](const Path& path) { return Has(path, [&](const Step& step) { return step.Is(name); }); });
}

// Whether a step of that kind lies beyond the container, and so is made anew for each item.
bool EachItemHas(const Evidence& evidence, const std::function<bool(const Step&)>& matches) {
  return evidence.MostPaths([&](const Path& path) {
    return std::any_of(path.begin() + evidence.keeper()->stem, path.end(), matches);
  });
}

// Whether the container is, or directly belongs to, an object of one of those types.
bool IsContainerOf(const Evidence& evidence, Names types) {
  if (evidence.keeper() == nullptr) return false;
  const std::span<const Step> stem = evidence.keeper()->Stem();
  return std::ranges::any_of(stem.last(std::min<size_t>(stem.size(), 2)), [&](const Step& step) {
    return std::ranges::count(types, step.type) != 0;
  });
}

// The user cannot break the cycles of TensorFlow's graphs, but can stop making them.
std::optional<Diagnosis> DroppedGraphs(const Evidence& evidence) {
  const bool are_graphs = evidence.MostPaths([](const Path& path) {
    return Has(path, [](const Step& step) {
      return step.kind == ReferenceKind::kGarbage && step.type.ends_with("FuncGraph");
    });
  });
  return are_graphs ? Retracing(evidence) : std::nullopt;
}

std::optional<Diagnosis> Cycles(const Evidence& evidence) {
  if (evidence.keeper() == nullptr || !evidence.keeper()->IsGarbage()) return {};
  return Diagnosis{
      "reference-cycles",
      "reference cycles that wait for the collector",
      {},
      "Nothing can reach these objects, but they refer to each other, so only the garbage "
      "collector "
      "can free them. It counts objects, not bytes, and seldom looks at old ones.",
      "Break the cycle, as with weakref.proxy() for the reference that points back, or call "
      "gc.collect() now and then."};
}

std::optional<Diagnosis> Exceptions(const Evidence& evidence) {
  if (!EachItemHas(evidence, [](const Step& step) { return step.type == "frame"; }) ||
      !EachItemHas(evidence, [](const Step& step) { return step.type == "traceback"; })) {
    return {};
  }
  return Diagnosis{"exceptions-kept",
                   "exceptions that keep their frames",
                   {},
                   "A stored exception has its traceback, and that has every variable of each call "
                   "that the exception passed through.",
                   "Store str(error) or traceback.format_exc(), not the exception.",
                   Scope::kCall};
}

std::optional<Diagnosis> Figures(const Evidence& evidence) {
  if (!HasAttribute(evidence, "Gcf") || !HasAttribute(evidence, "figs")) return {};
  if (evidence.keeper()->Stem().back().Is("_children")) {
    return Diagnosis{"figures-not-closed",
                     "plots that pile up in one figure",
                     {},
                     "pyplot draws into its current figure, which keeps all that was drawn before.",
                     "Call plt.clf() or plt.close() when you have saved it."};
  }
  return Diagnosis{
      "figures-not-closed",
      "figures that are never closed",
      {},
      "pyplot keeps each figure, with its canvas and its data, until it is closed.",
      "Call plt.close(figure) when you have saved it. A figure is a reference cycle, so "
      "follow that with gc.collect(), or draw into one figure again and again."};
}

// Copies would save nothing if the views show most of it between them, as after list.extend(array).
bool ShowsLittleOf(const Step& view, const Step& base) {
  const double shown = static_cast<double>(view.length) * std::max(base.views, 1U);
  return base.Is("base") && shown > 0 && 2 * shown <= static_cast<double>(base.length);
}

std::optional<Diagnosis> Views(const Evidence& evidence) {
  fact::View view;
  const bool most = evidence.MostPaths([&](const Path& path) {
    const auto found =
        std::adjacent_find(path.begin() + evidence.keeper()->stem - 1, path.end(), ShowsLittleOf);
    if (found != path.end()) view = {found->length, std::next(found)->length};
    return found != path.end();
  });
  if (!most) return {};
  return Diagnosis{
      "views-kept",
      "views that keep their whole arrays",
      {view},
      "An index or a slice of a NumPy array is a view, which keeps all of the array that "
      "it looks into.",
      "Keep a copy of the part that you need: part.copy()."};
}

// functools.lru_cache and functools.cache. Their keys are the arguments of each call.
std::optional<Diagnosis> Memo(const Evidence& evidence) {
  if (evidence.keeper() == nullptr) return {};
  const std::span<const Step> stem = evidence.keeper()->Stem();
  const auto memo = std::ranges::find(stem, "functools._lru_cache_wrapper", &Step::type);
  if (stem.end() - memo < 2) return {};
  const bool in_class = memo != stem.begin() && std::prev(memo)->type.ends_with("type");
  // With a maxsize, the cache refers to each key and result itself, so the paths part at it.
  // A result may be a container too, and is what grows if they fan out more in that.
  const Keeper& keeper = *evidence.keeper();
  const bool is_bounded =
      memo + 1 == stem.begin() + keeper.trunk &&
      (keeper.containers == 0 || keeper.containers * keeper.containers > keeper.paths.size());
  if (!is_bounded && (stem.end() - memo != 2 || memo[1].type != "dict")) return {};
  const bool is_self = is_bounded && in_class && stem.end() - memo > 2 && memo[1].type == "tuple" &&
                       memo[2].type == std::prev(memo)->name;
  const bool by_arguments = is_self || evidence.MostPaths([&](const Path& path) {
    return path.size() > stem.size() && path[stem.size()].kind == ReferenceKind::kKey;
  });
  if (!by_arguments) {
    return Diagnosis{
        "cache-of-results",
        "cache of a function's results that keeps filling",
        {},
        "lru_cache keeps a result for each distinct set of arguments, up to its maxsize. "
        "With maxsize=None, or functools.cache, there is no end to that.",
        "Give lru_cache a maxsize that fits in memory."};
  }
  return Diagnosis{
      "cache-of-arguments",
      in_class ? "lru_cache on a method, which keeps every instance"
               : "lru_cache that keeps its arguments",
      {},
      std::string("lru_cache keeps the arguments of each call as its key.") +
          (in_class ? " The first is self, and the cache belongs to the class." : ""),
      in_class ? "Use functools.cached_property, or a dict in the instance."
               : "Pass a small key in place of the object, or give lru_cache a small maxsize."};
}

// Keras's predict(). A function of the user's may have that name too.
std::optional<Diagnosis> Predictions(const Evidence& evidence) {
  const Keeper* keeper = evidence.keeper();
  if (keeper == nullptr || !evidence.Is(Subsystem::kKeras) ||
      !PathText(keeper->Stem()).starts_with("predict.<locals>.outputs")) {
    return {};
  }
  const auto is_users = [&](const SourceLine& line) {
    return line.function == "predict" && evidence.process().python.IsUsers(line.file);
  };
  const double in_users = evidence.Share([&](const Site& site) {
    return std::ranges::any_of(evidence.catalog().Stack(PythonStackOf(site)), is_users);
  });
  if (in_users >= kMost) return {};
  return Diagnosis{
      "predictions-gathered",
      "outputs that predict() gathers",
      {},
      "predict() keeps the outputs of every batch until its input ends. It then joins them, which "
      "takes at least as much memory again.",
      "Loop over the batches with predict_on_batch(), and reduce or save each result."};
}

// A pipeline that never runs has no stages, but its Python objects form a chain.
std::optional<Diagnosis> DatasetChain(const Evidence& evidence) {
  if (!HasAttribute(evidence, "_input_dataset") || !evidence.keeper()->Stem().back().IsOfChain())
    return {};
  return Diagnosis{"pipeline-extended-in-loop",
                   "tf.data pipeline that is extended in a loop",
                   {},
                   "Each dataset is built on the last, as by concatenate(), and keeps all earlier "
                   "ones with their data.",
                   "Keep the parts that you still need in a deque(maxlen=...), and build a new "
                   "dataset from those."};
}

std::optional<Diagnosis> PoolResults(const Evidence& evidence) {
  if (!IsContainerOf(evidence, {"IMapIterator", "IMapUnorderedIterator"})) return {};
  return Diagnosis{"queue-filling",
                   "results of Pool.imap() that wait to be read",
                   {},
                   "imap() hands all of its input to the workers, and never waits for its reader.",
                   "Call imap() on one slice of the input at a time."};
}

// Those of queue, asyncio and multiprocessing. An executor has one too.
std::optional<Diagnosis> Backlog(const Evidence& evidence) {
  if (!IsContainerOf(evidence, {"Queue", "LifoQueue", "PriorityQueue", "JoinableQueue",
                                "_queue.SimpleQueue"})) {
    return {};
  }
  return Diagnosis{"queue-filling",
                   "items that wait in a queue",
                   {},
                   "They are put in faster than they are taken out, or their reader has stopped.",
                   "Give the queue a small maxsize, so that the writer waits for the reader. An "
                   "executor's has none: wait for earlier futures before you submit more."};
}

std::optional<Diagnosis> Files(const Evidence& evidence) {
  const bool in_file = EachItemHas(evidence, [](const Step& step) {
    return step.type.starts_with("_io.Buffered") || step.type == "_io.TextIOWrapper";
  });
  if (!in_file) return {};
  if (evidence.keeper()->path[0].name == "logging" || HasAttribute(evidence, "handlers")) {
    return Diagnosis{
        "files-not-closed",
        "log handlers that are never removed",
        {},
        "A logger keeps every handler that is added to it, with its open file.",
        "Add the handler once, or call removeHandler() and close() when you are done."};
  }
  return Diagnosis{"files-not-closed",
                   "files that are never closed",
                   {},
                   "Each open file has a buffer, and a descriptor, until it is closed.",
                   "Close each file, best with `with open(...) as file:`."};
}

// The paths begin at the callbacks, or part in a module's native state, as with Python 3.9.
std::optional<Diagnosis> NativeRegistry(const Evidence& evidence) {
  const Keeper* keeper = evidence.keeper();
  if (keeper == nullptr || keeper->trunk >= keeper->path.size()) return {};
  const Step& each = keeper->path[keeper->trunk];
  const bool in_module = keeper->trunk > 0 && keeper->path[keeper->trunk - 1].type == "module" &&
                         each.kind == ReferenceKind::kUnnamed;
  if (!each.IsCallback() || (each.kind != ReferenceKind::kOutside && !in_module)) return {};
  return Diagnosis{"closures-kept",
                   "callbacks that native code keeps",
                   {},
                   "Ever more functions are registered with native code, as by atexit.register(). "
                   "Each keeps the variables that it uses, or the object that it is a method of.",
                   "Remove each when it has done its work, as with atexit.unregister()."};
}

std::optional<Diagnosis> Closures(const Evidence& evidence) {
  const auto is_capture = [](const Step& step) {
    return step.kind == ReferenceKind::kClosure || step.Is("__defaults__") || step.IsBoundCall();
  };
  if (!EachItemHas(evidence, is_capture)) return {};
  return Diagnosis{
      "closures-kept",
      "callbacks that keep what they refer to",
      {},
      "Ever more functions are registered, and none is removed. Each keeps the variables "
      "that it uses from around it, or the object that it is a method of.",
      "Remove each callback when it has done its work, or let it capture only the small "
      "values that it needs."};
}

}  // namespace

std::vector<Rule> ReferenceRules() {
  return {DroppedGraphs, Cycles, Figures, Exceptions, Views, Memo, Predictions};
}

std::vector<Rule> RegistryRules() {
  return {DatasetChain, PoolResults, Backlog, Files, NativeRegistry, Closures};
}

}  // namespace tfmemtrace
