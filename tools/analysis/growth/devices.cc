#include "tools/analysis/growth/devices.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tools/analysis/growth/measure.h"
#include "tools/common/text.h"
#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

// Less than this comes and goes with the driver's own needs, such as kernels that it loads late.
constexpr double kLeastDeviceGrowth = 32 * kMiB;
constexpr double kDevicePage = 2 * kMiB;

bool IsOnDevice(const Memory& memory, uint32_t device) {
  return !memory.IsRam() && memory.device == device;
}

bool KnowsOwnUse(const Track<Totals>& track) {
  return std::ranges::any_of(track.changes(),
                             [](const auto& change) { return change.value.device.own != 0; });
}

// A reading stands until the next, and the first for all before it. With `own`, those that cannot
// tell this process from others are passed over.
Series ReadingsOf(const Process& process, const Track<Totals>& track, bool own,
                  uint64_t DeviceUse::*figure) {
  Series series(process.clock.size());
  std::optional<double> last;
  track.ForEachPoint(series.size(), [&](size_t point, const Totals& totals) {
    if (own ? totals.device.own != 0 : totals.device.IsKnown()) {
      const auto bytes = static_cast<double>(totals.device.*figure);
      if (!last) std::fill_n(series.begin(), point, Level{bytes});
      last = bytes;
    }
    series[point].bytes = last.value_or(0);
  });
  return series;
}

// What the recorded leaks on a device add in a second. A pool's regions are recorded whole, so a
// leak inside them explains nothing more.
Level RateOfRecorded(const Process& process, std::span<const Finding> findings, uint32_t device) {
  Level rate;
  for (const Finding& finding : findings) {
    const auto track = process.trace.totals.find(finding.owner.memory);
    if (track == process.trace.totals.end() || track->second.Last().reserved != 0 ||
        !IsOnDevice(process.MemoryOf(finding.owner), device)) {
      continue;
    }
    rate.bytes += finding.bytes_per_second;
    if (!finding.HasRate()) continue;
    const Level gain = finding.series[finding.rise.last] - finding.series[finding.rise.first];
    rate.blocks += gain.blocks / process.clock.Seconds(finding.rise);
  }
  return rate;
}

Diagnosis DescribePagesKept() {
  return {"unseen-device-memory",
          "device memory around the blocks that leak",
          {},
          "NVML counts more for this process than the recorded blocks explain. A block that stays "
          "keeps its whole page of 2 MiB, so a leak of small blocks looks like this, above all in "
          "a stream-ordered pool.",
          "Stop the recorded growth first. If this goes on, it has a cause of its own."};
}

Diagnosis DescribeUnrecorded(const Process& process) {
  const bool had_cupti = process.trace.available.contains("cupti");
  return {"unseen-device-memory",
          "device memory that no hook saw",
          {},
          had_cupti ? "NVML counts ever more for this process, and CUPTI saw no call that "
                      "allocated it. CUDA's graphs, arrays, modules and streams look like this."
                    : "NVML counts ever more for this process, in no call that a preload sees. "
                      "JAX, cuDNN, cuBLAS, NCCL and a static CUDA runtime allocate like this.",
          had_cupti ? "Look for graphs, kernels or library handles that are made in a loop."
                    : "Run again with tfmemtrace run --cupti, to see the lines."};
}

std::optional<Finding> JudgeDevice(const Process& process, uint32_t memory,
                                   const Track<Totals>& track, const Level& recorded) {
  const bool own = KnowsOwnUse(track);
  const Owner unseen{
      {.memory = memory}, {}, ReadingsOf(process, track, own, &DeviceUse::unrecorded)};
  const Judgement judgement = Judge(process, HistoryOf(process, unseen.series), kLeastDeviceGrowth);
  // The driver rounds blocks up, so recorded growth brings some that is not.
  if (judgement.shape < Trend::kUnproven || judgement.recent < kLeastDeviceGrowth ||
      judgement.rate <= recorded.bytes) {
    return std::nullopt;
  }
  // A block that is freed to the driver's pool becomes unrecorded, though the whole stays level.
  const Series whole = ReadingsOf(process, track, own, own ? &DeviceUse::own : &DeviceUse::used);
  if (Gain(whole, {judgement.onset, judgement.top}) < kLeastDeviceGrowth) return std::nullopt;

  const bool proven = own && judgement.shape == Trend::kGrowing;
  Finding finding =
      Measure(process, unseen, proven ? Verdict::kGrowing : Verdict::kInconclusive, judgement);
  finding.is_side_effect = judgement.rate <= kDevicePage * recorded.blocks;
  finding.diagnosis = finding.is_side_effect ? DescribePagesKept() : DescribeUnrecorded(process);
  if (!proven) {
    finding.diagnosis.title = "the use of " + process.MemoryOf(unseen).name +
                              (own ? " past the hooks" : " by this or another process");
  }
  return finding;
}

// Whether the process took over half of a device in one step, outside TensorFlow's pools.
bool TookMostAtOnce(const Track<Totals>& track) {
  uint64_t before = 0;
  for (const auto& [point, totals] : track.changes()) {
    const uint64_t held = totals.in_use + (totals.device.own != 0 ? totals.device.unrecorded : 0);
    if (held > std::exchange(before, held) + track.Last().limit / 2) return track.Last().limit != 0;
  }
  return false;
}

// Without a reading, only this process's recorded bytes are known to be taken.
double FreeOnDevice(const Trace& trace, const Totals& totals, uint32_t device, size_t point) {
  if (totals.device.IsKnown()) return static_cast<double>(totals.device.free);
  auto free = static_cast<double>(totals.limit);
  for (const auto& [memory, track] : trace.totals) {
    if (!IsOnDevice(trace.catalog.MemoryOf(memory), device)) continue;
    free -= static_cast<double>(std::max(track.At(point).in_use, track.At(point).reserved));
  }
  return free;
}

}  // namespace

std::vector<Finding> JudgeDevices(const Process& process, std::span<const Finding> others) {
  std::vector<Finding> findings;
  if (!process.CanBeJudged()) return findings;
  for (const auto& [id, track] : process.trace.totals) {
    const Memory memory = process.trace.catalog.MemoryOf(id);
    if (memory.kind != MemoryKind::kDevice || !track.Last().device.IsKnown()) continue;
    const Level recorded = RateOfRecorded(process, others, memory.device);
    if (auto finding = JudgeDevice(process, id, track, recorded)) findings.push_back(*finding);
  }
  return findings;
}

std::string DoubtAboutDevices(const Process& process) {
  const Catalog& catalog = process.trace.catalog;
  const bool has_jax = std::ranges::any_of(catalog.modules(), [](const auto& entry) {
    return BaseName(entry.second.file.path) == "xla_cuda_plugin.so";
  });
  if (!has_jax) return {};
  for (const auto& [id, track] : process.trace.totals) {
    if (catalog.MemoryOf(id).kind != MemoryKind::kDevice || !TookMostAtOnce(track)) continue;
    return fmt::format(
        "JAX took most of {} for its pool, and arrays that pile up in there do not show. Run again "
        "with XLA_PYTHON_CLIENT_ALLOCATOR=platform.",
        catalog.MemoryOf(id).name);
  }
  return {};
}

std::optional<DeviceRoom> RoomOnDevice(const Finding& finding) {
  const Trace& trace = finding.process->trace;
  const Memory own = finding.process->MemoryOf(finding.owner);
  const auto device = std::ranges::find_if(trace.totals, [&](const auto& entry) {
    const Memory memory = trace.catalog.MemoryOf(entry.first);
    return memory.kind == MemoryKind::kDevice && memory.device == own.device;
  });
  const auto track = trace.totals.find(finding.owner.memory);
  if (own.IsRam() || device == trace.totals.end() || track == trace.totals.end()) return {};
  const Totals whole = device->second.At(finding.seen);
  if (whole.limit == 0) return {};
  const Totals totals = track->second.At(finding.seen);
  // A step needs its working set again, and a pool has the rest of its regions for it.
  uint64_t held = std::max(totals.reserved, totals.in_use);
  // For a pool that has no regions, the driver keeps what was freed, where no hook sees it.
  if (own.kind == MemoryKind::kDevicePool && totals.reserved == 0) {
    held = std::min(held + whole.device.unrecorded, totals.peak_in_use);
  }
  const double free = FreeOnDevice(trace, whole, own.device, finding.seen) +
                      static_cast<double>(held) - static_cast<double>(totals.peak_in_use);
  return DeviceRoom{trace.catalog.MemoryOf(device->first).name, static_cast<double>(whole.limit),
                    free};
}

}  // namespace tfmemtrace
