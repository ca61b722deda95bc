// Adapts the sampling interval: as fine as a budget of samples allows. The budget is larger while
// the process is growing, since only then is there something to find.
#pragma once

#include <cstdint>

namespace tfmemtrace {

class IntervalControl {
 public:
  static constexpr uint64_t kFirst = 128 << 10;

  // Both in milliseconds, since any fixed time.
  struct Clocks {
    uint64_t wall;
    uint64_t cpu;
  };

  // Of its bytes, all but the first two are exact, and show a rise long before samples do.
  struct Usage {
    uint64_t live = 0;
    uint64_t old = 0;  // Of `live`. It shows a leak that a working set's swings hide in the others.
    uint64_t resident = 0;
    uint64_t heap = 0;
    uint64_t pools = 0;
    // Milliseconds since the start of the process, or of a notebook's cell.
    uint64_t phase_age = 0;
    // Neither TensorFlow's import nor Python's shutdown is judged.
    bool is_starting = false;
    bool is_ending = false;
  };

  explicit IntervalControl(Clocks start) : start_(start) {}

  void CountSample() { ++samples_; }

  // The interval to use from now on.
  uint64_t Adapt(Clocks now, const Usage& usage);

  // Whether the process has been at work for about a second, and is not growing.
  bool is_level() const { return is_level_; }

 private:
  // A slow leak sets records, only far apart. It is taken to go on until one is overdue.
  struct Records {
    // The value may have been reached up to `lateness` before now.
    void Offer(uint64_t now, uint64_t value, uint64_t lateness = 0);

    uint64_t level = 0;
    uint64_t set_at = 0;
    uint64_t next_by = 0;
  };

  // Follows one of the totals. Its swings are measured over spans that lengthen as a phase goes on.
  class Total {
   public:
    bool IsGrowing(uint64_t now, uint64_t span, uint64_t value);
    void ForgetPauses(uint64_t now);

   private:
    uint64_t rise_start_ = 0;
    uint64_t base_ = 0;  // At `rise_start_`, or at a rise since.
    uint64_t span_start_ = 0;
    uint64_t high_ = 0;
    uint64_t low_ = 0;
    uint64_t fall_ = 0;  // The most that it gave back.
    uint64_t fall_before_ = 0;
    uint64_t rose_at_ = 0;
    uint64_t longest_pause_ = 0;  // Between two rises.
    Records floors_;
  };

  bool IsGrowing(uint64_t now, const Usage& usage);
  uint64_t StartWindow(Clocks now, uint64_t interval);

  uint64_t interval_ = kFirst;
  uint64_t samples_ = 0;
  Clocks start_;
  Total resident_;
  Total heap_;  // Of `heap_less_resident_`.
  Total pools_;
  Total old_;
  Records peaks_;  // Of resident bytes.
  uint64_t heap_reading_ = 0;
  uint64_t heap_less_resident_ = 0;
  uint64_t unjudged_at_ = 0;
  bool was_starting_ = false;
  bool is_level_ = false;
};

}  // namespace tfmemtrace
