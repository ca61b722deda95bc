// Plays a job to the control of the interval. Each line of input is a stretch of it:
//   SECONDS MIB_ALLOCATED_PER_SECOND MIB_KEPT_PER_SECOND IS_STARTING MIB_OF_SWINGS SHOWS_IN
//   IS_PHASE
// What is kept shows in all totals, or only in the "heap" or the "old" bytes.
// Prints the interval at the end of each, and the samples a second in its second half.
#include <cmath>
#include <iostream>
#include <random>
#include <string>

#include "preload/writer/interval_control.h"

int main() {
  constexpr uint64_t kRound = 50;
  constexpr uint64_t kSample = 2 << 20;
  constexpr uint64_t kCensusInterval = 1000;
  constexpr double kBytesPerRound = (1 << 20) * kRound / 1000.0;
  tfmemtrace::IntervalControl control({0, 0});
  tfmemtrace::IntervalControl::Usage usage;
  uint64_t interval = tfmemtrace::IntervalControl::kFirst;
  uint64_t now = 0;
  double due = 0;
  double allocated = 0;
  double kept = 0;
  uint64_t held = 0;
  uint64_t swings = 0;
  std::string shows_in;
  bool is_phase = false;
  std::minstd_rand random;  // NOLINT: the same job each time.
  for (double seconds = 0; std::cin >> seconds >> allocated >> kept >> usage.is_starting >>
                           swings >> shows_in >> is_phase;) {
    if (is_phase) usage.phase_age = 0;
    uint64_t late_samples = 0;
    const uint64_t length = std::llround(1000 * seconds);
    for (const uint64_t end = now + length; now < end;) {
      now += kRound;
      usage.phase_age += kRound;
      due += allocated * kBytesPerRound / static_cast<double>(interval);
      while (due >= 1) {
        control.CountSample();
        due -= 1;
        late_samples += now > end - length / 2 ? 1 : 0;
      }
      held += static_cast<uint64_t>(kept * kBytesPerRound);
      const uint64_t in_use = held + (random() % (swings + 1) << 20);
      if (shows_in == "all") usage.resident = in_use;
      if (shows_in != "old" && now % kCensusInterval == 0) usage.heap = in_use;
      if (shows_in == "old") usage.old = held / kSample * kSample;
      interval = control.Adapt({now, now}, usage);
    }
    std::cout << interval << ' ' << 2000 * late_samples / length << '\n';
  }
}
