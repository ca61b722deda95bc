#include "preload/writer/interval_control.h"

#include <algorithm>
#include <cmath>

namespace tfmemtrace {
namespace {

// Samples are paid for mostly out of the job's CPU time. An idle job can afford a few all the same.
constexpr double kSamplesPerCpuSecond = 600;
constexpr double kSamplesPerSecond = 200;
constexpr double kThriftWhileLevel = 6;
constexpr uint64_t kLeastRise = 256 << 10;
constexpr uint64_t kRiseMilliseconds = 1500;
constexpr uint64_t kLongestStart = 20'000;
constexpr uint64_t kWindowMilliseconds = 200;
constexpr uint64_t kBurstSamples = 1000;

// Beyond kCoarse a small leak takes long to show, so only a far higher cost justifies it.
constexpr double kFinest = 16 << 10;
constexpr double kCoarse = 512 << 10;
constexpr double kCoarsest = 8 << 20;
constexpr double kOverspend = 4;

// Bounds the number of live samples, and with it our own memory.
constexpr double kLiveSamples = 50'000;

}  // namespace

bool IntervalControl::IsGrowing(uint64_t now, const Usage& usage) {
  const bool rose = usage.resident >= compared_.resident + kLeastRise ||
                    usage.heap >= compared_.heap + kLeastRise ||
                    usage.pools >= compared_.pools + kLeastRise;
  if (rose) rose_at_ = now;
  if (rose || now - compared_at_ >= kRiseMilliseconds) {
    compared_ = usage;
    compared_at_ = now;
  }
  return now - rose_at_ < kRiseMilliseconds && !(usage.is_starting && now < kLongestStart);
}

uint64_t IntervalControl::Adapt(Clocks now, const Usage& usage) {
  if (now.wall - start_.wall < kWindowMilliseconds && samples_ < kBurstSamples) return interval_;
  const double budget = (static_cast<double>(now.cpu - start_.cpu) * kSamplesPerCpuSecond +
                         static_cast<double>(now.wall - start_.wall + 1) * kSamplesPerSecond) /
                        1000;
  const double thrift = IsGrowing(now.wall, usage) ? 1 : kThriftWhileLevel;
  const auto interval = static_cast<double>(interval_);
  const double coarse = thrift == 1 ? kCoarse : 2 * kCoarse;
  double wanted = interval * std::max(thrift * static_cast<double>(samples_) / budget, 0.25);
  if (wanted > coarse) wanted = std::max({coarse, interval / 2, wanted / kOverspend});
  wanted = std::max(wanted, static_cast<double>(usage.live) / kLiveSamples);
  interval_ = uint64_t{1} << std::lround(std::log2(std::clamp(wanted, kFinest, kCoarsest)));
  samples_ = 0;
  start_ = now;
  return interval_;
}

}  // namespace tfmemtrace
