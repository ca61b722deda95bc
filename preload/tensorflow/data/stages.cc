// Hooks on tf.data's iterators: which stage a thread works for, and where its elements go.
#include <utility>

#include "preload/base/next.h"
#include "preload/bind/original.h"
#include "preload/channel/facts.h"
#include "preload/tensorflow/call.h"
#include "preload/tensorflow/capabilities.h"
#include "preload/tensorflow/data/datasets.h"
#include "preload/tensorflow/data/hand_off.h"
#include "preload/tensorflow/data/object_table.h"
#include "preload/tensorflow/forgetter.h"
#include "preload/tensorflow/work.h"

namespace tfmemtrace::tensorflow {
namespace {

struct Stage {
  Id id = 0;
  Id consumer = 0;
  Origin origin;
  Retention retention = Retention::kNone;
  Retention consumer_retention = Retention::kNone;
  bool is_root = false;
  bool counts_passes = false;
  uint32_t unused = 0;
};

// A DatasetBaseIterator has its dataset and then its prefix, which names the stages from the root
// down to it: "Iterator::Root::Interleave[5]::Range".
constexpr int kIteratorSize = 512;
constinit std::atomic<int> g_prefix_offset = 0;
constinit ReturnConvention g_convention;

constinit ObjectTable<Stage, 16384> g_stages;
constinit Table<uint64_t, 1024> g_is_iterator;  // By vtable.
constinit Table<uint64_t, 1024> g_at_end;       // Iterators that have reported their end.
const Forgetter kForgetter([] {
  g_stages.Clear();
  g_at_end.Clear();
});

Word DatasetOf(Word iterator) { return Read(iterator, g_prefix_offset - 8); }
Id Fingerprint(Word iterator) {
  return Mix(AddressOf(DatasetOf(iterator)), Read<uint64_t>(iterator, g_prefix_offset));
}

bool ProbeIsIterator(Word object) { return ProbeIsA(object, "19DatasetBaseIteratorE"); }

bool IsIterator(Word object) {
  const uint64_t vtable = AddressOf(Read(object));
  if (const std::optional<uint64_t> known = g_is_iterator.Find(vtable)) return *known != 0;
  const bool is_iterator = ProbeIsIterator(object);
  g_is_iterator.Put(vtable, is_iterator);
  return is_iterator;
}

[[gnu::noinline]] bool LearnLayout(Call& call) {
  if (!ProbeIsIterator(call[0])) return false;
  for (int offset = 16; offset < kIteratorSize; offset += sizeof(Word)) {
    const std::string_view prefix = ProbeString(At(call[0], offset)).value_or("");
    if (prefix.find("::") != prefix.npos &&
        ProbeIsA(ProbePointer(call[0], offset - 8), "4data11DatasetBaseE")) {
      g_prefix_offset = offset;
      return true;
    }
  }
  return false;
}

bool Accept(Call& call) {
  if (g_convention.Accept(call, LearnLayout)) [[likely]] {
    NoteWorks(Capability::kStages);
    return true;
  }
  for (const auto lost : {Capability::kStages, Capability::kStageLines, Capability::kHolders}) {
    NoteFails(lost, "this TensorFlow's iterators have an unknown layout");
  }
  return false;
}

Retention RetentionOf(std::string_view kind) {
  if (kind == "MemoryCacheImpl") return Retention::kPermanent;
  return kind.starts_with("Shuffle") || kind == "Prefetch" ? Retention::kTemporary
                                                           : Retention::kNone;
}

std::string_view LastKindIn(std::string_view prefix) {
  const size_t separator = prefix.rfind("::");
  const std::string_view last = separator == prefix.npos ? prefix : prefix.substr(separator + 2);
  return last.substr(0, last.find('['));
}

// Without a `parent`, the consumer is whichever stage this thread works for.
Stage Describe(Word iterator, const std::optional<Stage>& parent) {
  const std::string_view prefix = ReadString(At(iterator, g_prefix_offset));
  const size_t separator = prefix.rfind("::");
  const std::string_view kind = LastKindIn(prefix);

  Stage stage;
  stage.is_root = !parent && prefix.find("::") == separator;
  if (!stage.is_root) {
    stage.consumer = parent ? parent->id : t_work.stage;
    stage.consumer_retention = parent ? parent->retention : t_work.retention;
  }
  stage.origin = OriginOfDataset(DatasetOf(iterator));
  stage.id = DefineStage(stage.consumer, kind, stage.origin.built_at);
  stage.retention = RetentionOf(kind);
  stage.counts_passes =
      stage.is_root || kind.starts_with("Shuffle") || kind.find("Cache") != kind.npos;
  return stage;
}

// The consumer of an iterator from before a late start. Its threads are as old, and do not know
// whom they work for, so the stages are read from its prefix.
std::optional<Stage> EarlierConsumerOf(Word iterator) {
  const std::string_view prefix = ReadString(At(iterator, g_prefix_offset));
  std::optional<Stage> consumer;
  for (size_t end = prefix.find("::"); (end = prefix.find("::", end + 2)) != prefix.npos;) {
    const std::string_view kind = LastKindIn(prefix.substr(0, end));
    consumer = Stage{.id = DefineStage(consumer ? consumer->id : 0, kind, 0),
                     .retention = RetentionOf(kind)};
  }
  return consumer;
}

bool HearsOfNewIterators();

// Old versions never tell us of a new iterator, so theirs are described at every call.
[[gnu::noinline]] Stage StageOfUnknown(Word iterator) {
  if (!IsLoadedLate() || !HearsOfNewIterators()) return Describe(iterator, std::nullopt);
  const Stage stage = Describe(iterator, EarlierConsumerOf(iterator));
  g_stages.Put(iterator, Fingerprint(iterator), stage);
  return stage;
}

Stage StageOf(Word iterator) {
  const std::optional<Stage> stage = g_stages.Find(iterator, Fingerprint(iterator));
  return stage ? *stage : StageOfUnknown(iterator);
}

void Enter(const Stage& stage) {
  t_work = {.launch = t_work.launch,
            .stage = stage.id,
            .scope = stage.origin.function,
            .launch_pending = t_work.launch_pending,
            .retention = stage.retention};
}

Word ForwardAs(const Stage& stage, const Call& call) {
  const NestedWorkScope scope;
  Enter(stage);
  return WithUnwindCleanup([&] { return call.Forward(); });
}

// Set between the two hooks below.
constinit thread_local bool t_making_iterator = false;

// It makes an iterator, calls InitializeBase, and then lets the iterator start its threads.
Word MakeIterator(Call& call) {
  const NestedWorkScope scope;
  t_making_iterator = true;
  const Word result = WithUnwindCleanup([&] { return call.Forward(); });
  t_making_iterator = false;
  return result;
}
#define MAKE_HEAD \
  "_ZNK10tensorflow4data11DatasetBase12MakeIteratorEPNS0_15IteratorContextEPKNS0_12IteratorBaseE"
TFMEMTRACE_UNTYPED_HOOK(MakeIterator,
                        MAKE_HEAD
                        "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
                        "PSt10unique_ptrIS4_St14default_deleteIS4_EE",
                        MAKE_HEAD "RKSsPSt10unique_ptrIS4_St14default_deleteIS4_EE");

// (iterator, context, parent)
Word InitializeBase(Call& call) {
  const bool is_scoped = std::exchange(t_making_iterator, false);
  if (!Accept(call) || !IsIterator(call[0])) return call.Forward();
  std::optional<Stage> parent;
  if (call[2] != nullptr && IsIterator(call[2])) parent = StageOf(call[2]);
  const Stage stage = Describe(call[0], parent);
  g_stages.Put(call[0], Fingerprint(call[0]), stage);
  g_at_end.Take(AddressOf(call[0]));
  if (is_scoped) Enter(stage);
  return call.Forward();
}
TFMEMTRACE_UNTYPED_HOOK(
    InitializeBase,
    "_ZN10tensorflow4data12IteratorBase14InitializeBaseEPNS0_15IteratorContextEPKS1_");

bool HearsOfNewIterators() { return kInitializeBaseHook.IsBound(); }

// A consumer may ask again after the end, which is not another pass.
void CountPass(Word iterator, const Stage& stage, bool at_end) {
  if (!at_end) {
    g_at_end.Take(AddressOf(iterator));
  } else if (g_at_end.Find(AddressOf(iterator)) != stage.id) {
    g_at_end.Put(AddressOf(iterator), stage.id);
    Count(Counter::kStagePasses, 1, stage.origin.built_at, stage.id);
  }
}

// (iterator, context, std::vector<Tensor>*, bool* at_end)
[[gnu::flatten]] Word GetNext(Call& call) {
  if (!Accept(call)) return call.Forward();
  const Stage stage = StageOf(call[0]);
  const Word result = ForwardAs(stage, call);
  if (!call.Succeeded(result)) return result;
  const bool at_end = Read<uint8_t>(call[3]) != 0;
  if (stage.counts_passes) CountPass(call[0], stage, at_end);
  if (!at_end && (stage.is_root || stage.consumer != 0)) {
    HandOff(call[2], stage.consumer, stage.consumer_retention);
  }
  return result;
}
TFMEMTRACE_UNTYPED_HOOK(GetNext,
                        "_ZN10tensorflow4data19DatasetBaseIterator7GetNextEPNS0_15IteratorContext"
                        "EPSt6vectorINS_6TensorESaIS5_EEPb");

Word Skip(Call& call) { return Accept(call) ? ForwardAs(StageOf(call[0]), call) : call.Forward(); }
TFMEMTRACE_UNTYPED_HOOK(
    Skip, "_ZN10tensorflow4data19DatasetBaseIterator4SkipEPNS0_15IteratorContextEiPbPi");

}  // namespace
}  // namespace tfmemtrace::tensorflow
