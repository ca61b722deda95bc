// The order of the search. It starts from the roots that a user would know best, gives each stage
// a share of the time, and stops as soon as the targets are explained.
#include "preload/python/keepers/walk.h"

#include <algorithm>
#include <array>
#include <optional>

#include "preload/base/system_calls.h"
#include "preload/python/collector_pause.h"
#include "preload/python/interpreter.h"
#include "preload/python/keepers/garbage.h"
#include "preload/python/keepers/gil.h"
#include "preload/python/keepers/graph.h"
#include "preload/python/keepers/paths.h"
#include "preload/python/text.h"

namespace tfmemtrace::python::keepers {
namespace {

using schema::WalkReach;

// When each stage must end, in percent of the pause. The rest is a margin for being preempted.
constexpr uint64_t kUserGlobalsEnd = 30;
constexpr uint64_t kUserFramesEnd = 45;
constexpr uint64_t kLongContainersEnd = 60;
constexpr uint64_t kSearchEnd = 80;
constexpr uint64_t kNamingEnd = 90;

constexpr size_t kMostModules = 1 << 16;
constexpr size_t kNewestObjects = 60'000;
constexpr size_t kMostUnreached = 250'000;

// This only orders the search, so a rough answer will do.
bool IsUsersFile(Object path) {
  if (path == 0 || !HasFlag(TypeOf(path), kStringFlag)) return false;
  const std::string_view text = ReadText(path).units;
  return std::ranges::none_of(
      std::array{"-packages/", "/lib/python3", "/lib64/python3", "<frozen "},
      [&](const char* part) { return text.find(part) != text.npos; });
}

// TensorFlow and Keras wrap their methods in a function that has all arguments, but not by name.
bool IsWrappersFile(Object path) {
  return !IsUsersFile(path) && AsciiOf(path).ends_with("/traceback_utils.py");
}

Object FileOf(Object globals) {
  constexpr int64_t kAmongFirst = 16;  // The import system sets it before the module runs.
  int64_t position = 0;
  for (Object key = 0, value = 0;
       position < kAmongFirst && g_api.next_in_dict(globals, &position, &key, &value) != 0;) {
    if (AsciiOf(key) == "__file__") return value;
  }
  return 0;
}

class Walker {
 public:
  Walker(const Request& request, const Peeker& peeker, uintptr_t thread, uint64_t start)
      : request_(request),
        peeker_(peeker),
        thread_(thread),
        start_(start),
        late_(After(kSearchEnd)),
        claims_(request.targets),
        graph_(request, claims_, peeker) {}

  Outcome Run() {
    const uint32_t threads = CountThreads();
    const WalkReach reach = Search();
    Deadline deadline = After(kNamingEnd);
    for (Target& target : request_.targets) {
      if (target.holder == 0) continue;
      target.of_users = target.holder <= users_nodes_;
      target.holder = deadline.Passed() ? 0 : paths_.Describe(target.holder - 1);
    }
    return {.objects = graph_.objects(),
            .threads = threads,
            .references = paths_.size(),
            .reach = reach};
  }

 private:
  enum class Owner : uint8_t { kUser, kMain, kLibrary };

  struct Module {
    Object globals;
    int64_t position;
    Owner owner;
  };

  Deadline After(uint64_t percent) const {
    return Deadline(start_ + request_.pause_milliseconds * 10 * percent);
  }
  bool IsDone() const { return !request_.exhaustive && claims_.HasNearlyAll(); }

  WalkReach Search() {
    ListModules();
    AddModules(Owner::kUser);
    AddModules(Owner::kMain);  // Last, as it may only have imported a name.
    graph_.Search(After(kUserGlobalsEnd), late_);
    if (IsDone()) return WalkReach::kEnough;
    AddFrames(true, After(kUserFramesEnd));
    graph_.Search(After(kUserFramesEnd), late_);
    if (IsDone()) return WalkReach::kEnough;
    newest_.emplace(graph_, peeker_, kNewestObjects, late_).AddGarbage();
    graph_.SearchGarbage(late_);
    if (!IsDone()) graph_.SearchLongContainers(After(kLongContainersEnd), late_);
    if (IsDone()) return WalkReach::kEnough;

    const bool has_users = graph_.complete() && !graph_.has_long_containers();
    users_nodes_ = graph_.nodes().size();
    const bool has_all = SearchLibraries();
    if (has_all || IsDone()) return WalkReach::kEnough;
    return has_users ? WalkReach::kUsersCode : WalkReach::kPart;
  }

  bool SearchLibraries() {
    AddModules(Owner::kLibrary);
    graph_.EnterAnyClass();
    graph_.Search(late_, late_);
    if (IsDone()) return true;
    graph_.AddPassedClasses();
    AddFrames(false, late_);
    graph_.Search(late_, late_);
    graph_.SearchLongContainers(late_, late_);
    if (IsDone()) return true;
    // After a search with gaps, an object that seems held from outside may only have been missed.
    if (!graph_.complete() || graph_.has_long_containers()) return false;
    Unreached& rest = rest_.emplace(graph_, peeker_, kMostUnreached, late_);
    rest.AddGarbage();
    graph_.SearchGarbage(late_);
    if (!rest.has_all()) return false;
    rest.AddHeldFromOutside();
    graph_.Search(late_, late_);
    graph_.SearchLongContainers(late_, late_);
    return graph_.complete() && !graph_.has_long_containers();
  }

  // sys.modules is in the order in which imports ended, so a name's own module comes before those
  // that import it.
  void ListModules() {
    const Object modules = g_api.modules();
    if (graph_.kinds().Of(modules) != Kind::kDict) return;
    int64_t position = 0;
    for (Object name = 0, module = 0;
         !modules_.full() && !late_.Poll() &&
         g_api.next_in_dict(modules, &position, &name, &module) != 0;) {
      if (graph_.kinds().Of(module) != Kind::kModule) continue;
      const Object globals = Field(module, kModuleDict);
      if (globals == 0 || !graph_.Reserve(globals)) continue;
      const Owner owner = IsUsersFile(FileOf(globals)) ? Owner::kUser : Owner::kLibrary;
      modules_.Push({globals, position - 1, AsciiOf(name) == "__main__" ? Owner::kMain : owner});
    }
  }

  void AddModules(Owner owner) {
    for (const Module& module : modules_.items()) {
      if (module.owner == owner) graph_.AddRoot(module.globals, Via::kModule, module.position);
    }
  }

  // Threads that are newer than ours come before it in the list, and may be half built.
  uint32_t CountThreads() const {
    uint32_t count = 0;
    for (uintptr_t thread = thread_; (thread = g_api.next_thread(thread)) != 0;) ++count;
    return count;
  }

  void AddFrames(bool users, Deadline deadline) {
    uint32_t threads = 0;
    for (uintptr_t thread = g_api.next_thread(thread_); thread != 0 && !deadline.Poll();
         thread = g_api.next_thread(thread)) {
      ++threads;
      const size_t first = graph_.nodes().size();
      for (Frame frame = Frame::InnermostOf(thread); frame && !deadline.Poll();
           frame = frame.Caller()) {
        const Object file = Field(frame.code(), g_interpreter.layout->code_file);
        if (IsUsersFile(file) == users && !IsWrappersFile(file)) {
          graph_.AddRoot(frame.address(), Via::kFrame, threads);
        }
      }
      // Callers first: an inner frame has often only been passed the object.
      std::ranges::reverse(graph_.nodes().items().subspan(first));
    }
    if (deadline.Poll()) graph_.NoteGap();
  }

  const Request& request_;
  const Peeker& peeker_;
  const uintptr_t thread_;
  const uint64_t start_;
  Deadline late_;
  Claims claims_;
  Graph graph_;
  Paths paths_{graph_, request_.references};
  size_t users_nodes_ = SIZE_MAX;  // Later ones were reached from the libraries.
  PageVector<Module> modules_{kMostModules};
  std::optional<Unreached> newest_;
  std::optional<Unreached> rest_;
};

}  // namespace

Outcome Walk(const Request& request) {
  if (Gil::IsAllocatorHooked()) {
    return {.refusal = "tracemalloc, or another hook on Python's allocator, was on"};
  }
  std::optional<Walker> walker;  // Outlives the GIL, so that the job need not wait for its pages.
  const Gil gil;
  if (!gil) return {};
  // A tp_traverse may allocate: from Python 3.11, a tensor's makes the __dict__ that it did not
  // need until then. A collection that began there would free objects under the walk, and would
  // give that tensor a second dict with the same values, which crashes the job later.
  const CollectorPause no_collection;
  const uint64_t start = ClockMicroseconds(CLOCK_MONOTONIC);
  // Where we share the job's descriptors, its Python code cannot close these while we have the GIL.
  const Peeker peeker;
  Outcome outcome = walker.emplace(request, peeker, gil.thread(), start).Run();
  outcome.pause_microseconds = ClockMicroseconds(CLOCK_MONOTONIC) - start;
  return outcome;
}

}  // namespace tfmemtrace::python::keepers
