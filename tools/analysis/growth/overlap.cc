#include "tools/analysis/growth/overlap.h"

#include <cmath>
#include <set>
#include <utility>

namespace tfmemtrace {
namespace {

bool RunsAt(const Process& process, double time) {
  const double start = process.trace.process.start;
  return start == time || (start < time && time < process.trace.EndTime());
}

Sum SumAt(const std::vector<const Finding*>& findings, double time) {
  Sum sum;
  for (const Finding* finding : findings) {
    if (!RunsAt(*finding->process, time)) continue;
    sum.findings.push_back(finding);
    sum.bytes += finding->bytes;
    sum.bytes_error = std::hypot(sum.bytes_error, finding->bytes_error);
    sum.bytes_per_second += finding->sudden ? 0 : finding->bytes_per_second;
  }
  return sum;
}

}  // namespace

Sum SumAtOnce(const std::vector<const Finding*>& findings) {
  std::set<double> starts;
  for (const Finding* finding : findings) starts.insert(finding->process->trace.process.start);
  const auto rank = [](const Sum& sum) { return std::pair(sum.bytes_per_second, sum.bytes); };
  Sum most;
  for (const double start : starts) {
    Sum sum = SumAt(findings, start);
    if (most.findings.empty() || rank(sum) > rank(most)) most = std::move(sum);
  }
  return most;
}

Sum SumInRamOf(std::string_view host, std::vector<const Finding*> findings) {
  std::erase_if(findings, [&](const Finding* finding) {
    const Process& process = *finding->process;
    return process.trace.process.host != host || !process.MemoryOf(finding->owner).IsRam();
  });
  return SumAtOnce(findings);
}

std::vector<const Process*> FullestAtOnce(const Processes& processes) {
  std::vector<const Process*> fullest;
  double most = -1;
  for (const auto& starter : processes) {
    std::vector<const Process*> running;
    double bytes = 0;
    for (const auto& process : processes) {
      if (!RunsAt(*process, starter->trace.process.start)) continue;
      running.push_back(process.get());
      bytes += process->ram[process->last_busy].bytes;
    }
    if (bytes > most) fullest = std::move(running);
    most = std::max(most, bytes);
  }
  return fullest;
}

}  // namespace tfmemtrace
