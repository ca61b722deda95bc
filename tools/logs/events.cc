#include "tools/logs/events.h"

#include <algorithm>

namespace tfmemtrace::logs {

uint64_t Failure::Count() const {
  return allocator_reports != 0 ? allocator_reports : std::max<uint64_t>(kernel_reports, 1);
}

bool Failure::SuggestsAccumulation() const {
  constexpr uint64_t kManyChunks = 100;
  return pool.in_use && !pool.chunks.empty() && pool.chunks[0].count >= kManyChunks &&
         pool.chunks[0].Total() >= pool.in_use->bytes / 3;
}

OomFacts Failure::Facts() const {
  const auto bytes = [](const std::optional<Size>& size) {
    return size ? std::optional(size->bytes) : std::nullopt;
  };
  uint64_t slack = 0;
  for (const auto& size : {requested, pool.in_use, pool.reserved, pool.limit}) {
    if (size) slack += size->slack;
  }
  return {.allocator = allocator.empty() ? implied_allocator : allocator,
          .requested = bytes(requested),
          .in_use = bytes(pool.in_use),
          .reserved = bytes(pool.reserved),
          .limit = bytes(pool.limit),
          .largest_free = bytes(pool.largest_free),
          .device_free = bytes(pool.device_free),
          .device_total = bytes(pool.device_total),
          .device_refused = device_refused,
          .slack = slack};
}

PoolChurn::Trend PoolChurn::GetTrend() const {
  constexpr double kTolerable = 0.002;  // Below this, TensorFlow stops raising the limit.
  if (!first_miss_rate || !last_miss_rate) return Trend::kUnknown;
  if (*last_miss_rate <= std::max(kTolerable, *first_miss_rate / 2)) return Trend::kSettling;
  return rated_reports >= 3 ? Trend::kChurning : Trend::kUnknown;
}

std::optional<double> Allocations::PerSecond() const {
  if (!seconds || count < 2) return std::nullopt;
  return count / *seconds;
}

}  // namespace tfmemtrace::logs
