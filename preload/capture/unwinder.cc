#include "preload/capture/unwinder.h"

#include <algorithm>
#include <atomic>

#include "preload/capture/frame_rule.h"
#include "preload/capture/loaded_code.h"
#include "preload/capture/safe_read.h"

namespace tfmemtrace {
namespace {

// Holds the address XOR the rule, so an entry that is torn between two writers matches nothing.
struct CachedRule {
  std::atomic<uint64_t> check;
  std::atomic<uint64_t> bits;
};

constexpr size_t kWays = 4;
constexpr int kBucketBits = 13;
alignas(64) constinit std::array<CachedRule, kWays << kBucketBits> g_rules{};
constinit CodeRange g_own_code;

[[gnu::noinline]] FrameRule LearnAndCache(uintptr_t address, std::span<CachedRule> bucket) {
  constinit static std::atomic<uint32_t> evictions = 0;
  const FrameRule rule = LearnFrameRule(address);
  if (rule.kind() == FrameRule::kRetry) return rule;
  auto entry = std::ranges::find_if(
      bucket, [](const CachedRule& way) { return way.check.load(std::memory_order_relaxed) == 0; });
  if (entry == bucket.end()) entry = bucket.begin() + evictions++ % kWays;
  entry->bits.store(rule.bits(), std::memory_order_relaxed);
  entry->check.store(address ^ rule.bits(), std::memory_order_relaxed);
  return rule;
}

FrameRule RuleFor(uintptr_t address) {
  const std::span bucket(&g_rules[(address * 0x9e3779b97f4a7c15 >> (64 - kBucketBits)) * kWays],
                         kWays);
  for (const CachedRule& way : bucket) {
    const uint64_t bits = way.bits.load(std::memory_order_relaxed);
    if ((way.check.load(std::memory_order_relaxed) ^ bits) == address) return FrameRule(bits);
  }
  return LearnAndCache(address, bucket);
}

// The pages around this thread's stack pointer that are known to be readable. Asking glibc for
// the bounds would allocate and lock, and would be wrong on a coroutine's or signal's stack.
class KnownStack {
 public:
  bool Read(uintptr_t address, uintptr_t& value) {
    if (address - low_ >= size_ && !Extend(address & -kPage)) return false;
    value = *reinterpret_cast<const uintptr_t*>(address & -sizeof(uintptr_t));
    return true;
  }

 private:
  static constexpr uintptr_t kPage = 4096;
  static constexpr uintptr_t kLargestGap = 256 << 10;

  [[gnu::noinline]] bool Extend(uintptr_t page) {
    const uintptr_t high = low_ + size_;
    if (page - high < kLargestGap && IsReadable(high, page + kPage - high)) {
      size_ = page + kPage - low_;
    } else if (low_ - page < kLargestGap && IsReadable(page, low_ - page)) {
      low_ = page;
      size_ = high - page;
    } else if (IsReadable(page, kPage)) {
      low_ = page;
      size_ = kPage;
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

[[gnu::always_inline]] inline bool Follow(Recipe recipe, const Registers& from, uintptr_t& value) {
  value = (recipe.from_frame_pointer ? from.frame_pointer : from.stack_pointer) +
          recipe.words * sizeof(uintptr_t);
  return !recipe.load || t_stack.Read(value, value);
}

}  // namespace

[[gnu::noinline]] void NativeStack::Capture() {
  Registers now = {reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa()),
                   *static_cast<uintptr_t*>(__builtin_frame_address(0)),
                   reinterpret_cast<uintptr_t>(__builtin_return_address(0))};
  size_t size = 0;
  // Our own frames take steps but no room, so the steps need a bound of their own.
  for (size_t step = 0; step < 2 * frames_.size() && size < frames_.size(); ++step) {
    if (!g_own_code.Contains(now.return_address)) frames_[size++] = now.return_address;
    const FrameRule rule = RuleFor(now.return_address);
    truncated_ = rule.kind() != FrameRule::kOutermost;
    Registers caller;
    if (rule.kind() != FrameRule::kStep ||
        !Follow(rule.Get(FrameRule::kStackPointer), now, caller.stack_pointer) ||
        !Follow(rule.Get(FrameRule::kFramePointer), now, caller.frame_pointer) ||
        !Follow(rule.Get(FrameRule::kReturnAddress), now, caller.return_address) ||
        caller.return_address == 0) {
      break;
    }
    now = caller;
  }
  size_ = size;
}

bool InitializeUnwinder() {
  UseLockFreeLookup();
  g_own_code = FindCode(&InitializeUnwinder);
  return LoadLibunwind();
}

void ForgetFrameRules() {
  for (CachedRule& entry : g_rules) {
    if (entry.check.load(std::memory_order_relaxed) != 0) {
      entry.check.store(0, std::memory_order_relaxed);
    }
  }
}

}  // namespace tfmemtrace
