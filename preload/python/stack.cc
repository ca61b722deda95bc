// Walks the calling thread's Python frames, and defines those that the trace lacks.
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "preload/base/memo.h"
#include "preload/channel/facts.h"
#include "preload/python/code.h"
#include "preload/python/interpreter.h"
#include "preload/python/python.h"
#include "preload/python/readers.h"
#include "proto/framing.h"

namespace tfmemtrace::python {
namespace {

// A stack's id comes from a polynomial rolling hash modulo 2^64: sum = hash of the innermost frame
// + kBase * the caller's sum. kBase is odd and so has an inverse, which lets a frame be taken off
// as well as added. Both are needed: frames link outwards, but callers must be defined first.
constexpr uint64_t kBase = 0x9fb21c651e98df25;

constexpr uint64_t kInverseOfBase = 0x2ab9c720d1024ad;
static_assert(kBase * kInverseOfBase == 1);

constexpr int kMostLinks = 4 * framing::kMaxPythonDepth;  // Ends a cycle of frames.

// The ids of the stacks that are defined, by Fingerprint. Ids are odd, so one that is 1 less marks
// a framework's import.
constinit Memo<11, 4> g_stacks;

// A Bloom filter of the stacks whose ids a hook may keep for any length of time.
constinit std::array<std::atomic<uint64_t>, 4096> g_held{};

std::atomic<uint64_t>& HeldWord(Id stack) { return g_held[(stack >> 16) % g_held.size()]; }
uint64_t HeldBit(Id stack) { return uint64_t{1} << (stack >> 58); }

Id IdOf(uint64_t sum) { return Mix(0, sum); }

// Steps outwards through the frames that a traceback would show.
class Frames {
 public:
  explicit Frames(uintptr_t innermost) : layout_(*g_interpreter.layout), next_(innermost) {}

  bool Next() {
    while (next_ != 0 && links_left_-- > 0) {
      frame_ = next_;
      next_ = Field(frame_, layout_.frame_caller);
      if (!Read()) {
        continue;
      }
      code_id_ = CodeId(code_);
      if (code_id_ != kImportDetail) {
        return true;
      }
    }
    return false;
  }

  uintptr_t frame() const { return frame_; }
  uintptr_t code() const { return code_; }
  int64_t offset() const { return offset_; }
  bool imports_framework() const { return ImportsFramework(code_id_); }
  uint64_t Hash() const { return Mix(code_id_, offset_); }

 private:
  // False for a frame that is a shim, half built or being torn down.
  bool Read() {
    const bool has_owner = layout_.frame_owner != kNone;
    const uint8_t owner = has_owner ? Field<uint8_t>(frame_, layout_.frame_owner) : 0;
    if (owner >= kFirstShimOwner) {
      return false;
    }
    code_ = Field(frame_, layout_.frame_code) & ~kReferenceTags;
    if (code_ == 0 || Field(code_, kObjectType) != g_interpreter.code_type ||
        Field(code_, kObjectReferences) == 0) {
      return false;
    }
    if (!has_owner) {
      const int64_t unit = layout_.line_format == LineFormat::kLnotab ? 1 : kInstructionSize;
      offset_ = Field<int32_t>(frame_, layout_.frame_instruction) * unit;
      return true;
    }
    offset_ = Field(frame_, layout_.frame_instruction) - (code_ + layout_.code_size);
    const int64_t first = Field<int32_t>(code_, layout_.code_first_traceable);
    return owner == kOwnerGenerator || offset_ >= first * int64_t{kInstructionSize};
  }

  const Layout& layout_;
  uintptr_t next_;
  int links_left_ = kMostLinks;
  uintptr_t frame_ = 0;
  uintptr_t code_ = 0;
  Id code_id_ = 0;
  int64_t offset_ = 0;
};

// Finalisation frees a daemon thread's state, so a pointer from it holds only if this is false.
bool FinalizingSinceRead() {
  std::atomic_thread_fence(std::memory_order_acquire);
  return g_interpreter.is_finalizing() != 0;
}

uintptr_t ThisThread() {
  if (g_interpreter.layout == nullptr) return 0;
  return reinterpret_cast<uintptr_t>(g_interpreter.this_thread_state());
}

uintptr_t InnermostFrame(uintptr_t thread) {
  const Layout& layout = *g_interpreter.layout;
  // Another id means that some other thread deleted this state, and its memory was reused.
  if (FinalizingSinceRead() || Field<pthread_t>(thread, layout.thread_id) != pthread_self()) {
    return 0;
  }
  uintptr_t frame = Field(thread, layout.thread_frame);
  if (layout.cframe_frame != kNone && frame != 0 && !FinalizingSinceRead()) {
    frame = Field(frame, layout.cframe_frame);
  }
  return FinalizingSinceRead() ? 0 : frame;
}

// Tells stacks apart within an epoch, from the frames alone: several times faster than Frames,
// which reads each one's code too.
uint64_t Fingerprint(uintptr_t frame) {
  const Layout layout = *g_interpreter.layout;
  uint64_t hash = CodeEpoch();
  for (int links = 0; frame != 0 && links < kMostLinks; ++links) {
    const uint64_t place = layout.frame_owner == kNone
                               ? Field<uint32_t>(frame, layout.frame_instruction)
                               : Field(frame, layout.frame_instruction) << 8 |
                                     Field<uint8_t>(frame, layout.frame_owner);
    hash = Mix(hash, Mix(Field(frame, layout.frame_code), place));
    frame = Field(frame, layout.frame_caller);
  }
  return hash;
}

// Defines the `depth` innermost frames, callers first, on top of the stack whose sum is `sum`. A
// small thread's stack has no room for them all, so it walks the chain again for each batch.
void DefineFrames(uintptr_t innermost, size_t depth, uint64_t sum) {
  std::array<uintptr_t, 32> batch;
  Id caller = sum != 0 ? IdOf(sum) : 0;
  while (depth > 0) {
    const size_t first = depth - std::min(depth, batch.size());
    Frames frames(innermost);
    for (size_t index = 0; index < depth; ++index) {
      if (!frames.Next()) {
        return;
      }
      batch[index % batch.size()] = frames.frame();
    }
    for (; depth > first; --depth) {
      Frames frame(batch[(depth - 1) % batch.size()]);
      frame.Next();
      sum = frame.Hash() + kBase * sum;
      const Id id = IdOf(sum);
      DefineCodeFrame(id, caller, frame.code(), frame.offset());
      if (!IsDefined(id)) {
        return;  // The ring was full. Defining its callees would hide the gap from later samples.
      }
      caller = id;
    }
  }
}

[[gnu::noinline]] EventStack DefineStack(uintptr_t innermost) {
  uint64_t sum = 0;
  uint64_t power = 1;
  size_t depth = 0;
  bool in_framework_import = false;
  for (Frames frames(innermost); depth < framing::kMaxPythonDepth && frames.Next(); ++depth) {
    if (frames.imports_framework()) {
      in_framework_import = true;
      innermost = frames.frame();
      sum = depth = 0;
      power = 1;
    }
    sum += frames.Hash() * power;
    power *= kBase;
  }
  const Id id = depth != 0 ? IdOf(sum) : 0;
  // Takes frames off until what is left is defined, and so are its callers.
  size_t missing = 0;
  for (Frames frames(innermost); missing < depth && !IsDefined(IdOf(sum)) && frames.Next();) {
    sum = (sum - frames.Hash()) * kInverseOfBase;
    ++missing;
  }
  DefineFrames(innermost, missing, sum);
  return {id, in_framework_import};
}

}  // namespace

EventStack CaptureStackForEvent() {
  const uintptr_t thread = ThisThread();
  if (thread == 0) {
    return {};
  }
  const Reader reader;
  const uintptr_t innermost = InnermostFrame(thread);
  if (innermost == 0) {
    return {};
  }
  const uint64_t fingerprint = Fingerprint(innermost);
  if (const Id known = g_stacks.Find(fingerprint)) {
    return {known | 1, known % 2 == 0};
  }
  const EventStack stack = DefineStack(innermost);
  if (stack.id != 0 && IsDefined(stack.id)) {
    g_stacks.Put(fingerprint, stack.in_framework_import ? stack.id - 1 : stack.id);
  }
  return stack;
}

Id CaptureStack() {
  const Id stack = CaptureStackForEvent().id;
  if (!MayBeHeld(stack)) HeldWord(stack).fetch_or(HeldBit(stack), std::memory_order_relaxed);
  return stack;
}

bool IsInFrameworkImport() {
  const uintptr_t thread = ThisThread();
  if (thread == 0) return false;
  const Reader reader;
  for (Frames frames(InnermostFrame(thread)); frames.Next();) {
    if (frames.imports_framework()) return true;
  }
  return false;
}

bool MayBeHeld(Id stack) {
  return (HeldWord(stack).load(std::memory_order_relaxed) & HeldBit(stack)) != 0;
}

bool IsPythonThread() { return ThisThread() != 0; }

}  // namespace tfmemtrace::python
