#include "tools/analysis/compare/alarm.h"

#include <algorithm>

namespace tfmemtrace {
namespace {

constexpr double kLongestFill = 1800;  // Seconds, of nearly all buffers and loads.
constexpr double kTrustedReach = 3;
constexpr double kMuchFaster = 4;

bool GrowsNow(const Finding& finding) {
  return finding.NearsLimit() && finding.process->trace.ending == Ending::kRunning;
}

}  // namespace

// A buffer that fills looks like a leak, and often a fast one, so no fixed time would do. A
// forecast is trusted only as far ahead as it has looked back: by then the growth has taken half of
// the room that there was. Growth that outlasts any buffer is trusted further.
double DefaultNotice(double lasted) { return lasted * (lasted < kLongestFill ? 1 : kTrustedReach); }

// That time passes as it was foretold is no news.
bool Alarm::IsMuchWorse(const Ring& now) const {
  return now.bytes_per_second > kMuchFaster * last_->bytes_per_second ||
         now.time - last_->time + now.seconds_left < last_->seconds_left / kMuchFaster;
}

const Finding* Alarm::Check(const Analysis& analysis) {
  const auto finding = std::ranges::find_if(analysis.findings, GrowsNow);
  if (finding == analysis.findings.end() || !analysis.outlook.forecast) return nullptr;
  const Process& process = *finding->process;
  const double lasted = process.clock.Seconds({finding->onset, finding->seen});
  const Ring now{process.trace.EndTime(), analysis.outlook.forecast->seconds,
                 analysis.outlook.bytes_per_second};
  if (now.seconds_left >= notice_.value_or(DefaultNotice(lasted))) return nullptr;
  if (last_ && !IsMuchWorse(now)) return nullptr;
  last_ = now;
  return &*finding;
}

}  // namespace tfmemtrace
