#include "preload/unwind/unwinder.h"

#include "preload/base/address.h"
#include "preload/base/memo.h"
#include "preload/base/safe_read.h"
#include "preload/unwind/frame_rule.h"

namespace tfmemtrace {
namespace {

constinit Memo<12, 4> g_rules;  // By return address.
constinit CodeRange g_own_code;

[[gnu::noinline]] FrameRule LearnAndCache(uintptr_t address) {
  const FrameRule rule = LearnFrameRule(address);
  if (rule.kind() != FrameRule::kRetry) g_rules.Put(address, rule.bits());
  return rule;
}

FrameRule RuleFor(uintptr_t address) {
  const uint64_t bits = g_rules.Find(address);
  return bits != 0 ? FrameRule(bits) : LearnAndCache(address);
}

// The pages around this thread's stack pointer that are known to be readable. Asking glibc for
// the bounds would allocate and lock, and would be wrong on a coroutine's or signal's stack.
class KnownStack {
 public:
  bool Read(uintptr_t address, uintptr_t& value) {
    if (address - low_ >= size_ && !Extend(address & -kSmallestPage)) return false;
    value = *reinterpret_cast<const uintptr_t*>(address & -sizeof(uintptr_t));
    return true;
  }

 private:
  static constexpr uintptr_t kLargestGap = 256 << 10;

  [[gnu::noinline]] bool Extend(uintptr_t page) {
    const uintptr_t high = low_ + size_;
    if (page - high < kLargestGap && IsReadable(high, page + kSmallestPage - high)) {
      size_ = page + kSmallestPage - low_;
    } else if (low_ - page < kLargestGap && IsReadable(page, low_ - page)) {
      low_ = page;
      size_ = high - page;
    } else if (IsReadable(page, kSmallestPage)) {
      low_ = page;
      size_ = kSmallestPage;
    } else {
      return false;
    }
    return true;
  }

  uintptr_t low_ = 0;
  uintptr_t size_ = 0;
};
constinit thread_local KnownStack t_stack;

struct Registers {
  uintptr_t stack_pointer;
  uintptr_t frame_pointer;
  uintptr_t return_address;
};

[[gnu::always_inline]] inline bool Follow(RegisterRule rule, const Registers& from,
                                          uintptr_t& value) {
  value = (rule.from_frame_pointer ? from.frame_pointer : from.stack_pointer) +
          rule.words * sizeof(uintptr_t);
  return !rule.load || t_stack.Read(value, value);
}

[[gnu::always_inline]] inline bool Step(FrameRule rule, const Registers& from, Registers& caller) {
  return Follow(rule.Get(FrameRule::kStackPointer), from, caller.stack_pointer) &&
         Follow(rule.Get(FrameRule::kFramePointer), from, caller.frame_pointer) &&
         Follow(rule.Get(FrameRule::kReturnAddress), from, caller.return_address);
}

// The rule of a function that keeps a frame pointer, as TensorFlow's do. With a branch of its own,
// the processor can go on to the caller while the rule is still on its way from memory.
constexpr FrameRule kUsualRule = [] {
  FrameRule rule(FrameRule::kStep);
  rule.Set(FrameRule::kStackPointer, {true, false, 2});
  rule.Set(FrameRule::kFramePointer, {true, true, 0});
  rule.Set(FrameRule::kReturnAddress, {true, true, 1});
  return rule;
}();

}  // namespace

[[gnu::noinline]] void NativeStack::Capture(const CodeRange& last) {
  Registers now = {reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa()),
                   *static_cast<uintptr_t*>(__builtin_frame_address(0)),
                   reinterpret_cast<uintptr_t>(__builtin_return_address(0))};
  size_t size = 0;
  // Our own frames are not stored, so a full array alone would not end a cycle among them.
  for (size_t step = 0; step < 2 * frames_.size() && size < frames_.size(); ++step) {
    if (!g_own_code.Contains(now.return_address)) {
      frames_[size++] = now.return_address;
      if (last.Contains(now.return_address)) break;
    }
    const FrameRule rule = RuleFor(now.return_address);
    truncated_ = rule.kind() != FrameRule::kOutermost;
    Registers caller;
    const bool stepped = rule.bits() == kUsualRule.bits()
                             ? Step(kUsualRule, now, caller)
                             : rule.kind() == FrameRule::kStep && Step(rule, now, caller);
    if (!stepped || caller.return_address == 0) break;
    now = caller;
  }
  size_ = size;
}

bool InitializeUnwinder() {
  UseLockFreeLookup();
  g_own_code = FindCode(&InitializeUnwinder);
  return LoadLibunwind();
}

void ForgetFrameRules() { g_rules.Clear(); }

}  // namespace tfmemtrace
