#include "tools/analysis/summary.h"

#include <algorithm>
#include <map>

#include "tools/analysis/overlap.h"

namespace tfmemtrace {

std::vector<SubsystemTotal> TotalsBySubsystem(const Analysis& analysis) {
  std::map<Subsystem, SubsystemTotal> totals;
  for (const auto& process : analysis.processes) {
    for (const Owner& owner : process->owners) {
      totals[owner.subsystem].bytes += owner.series[process->last_busy].bytes;
    }
  }
  std::map<Subsystem, std::vector<const Finding*>> growing;
  for (const Finding& finding : analysis.findings) {
    if (finding.HasRate()) growing[finding.owner.subsystem].push_back(&finding);
  }
  for (const auto& [subsystem, findings] : growing) {
    totals[subsystem].bytes_per_second = SumAtOnce(findings).bytes_per_second;
  }
  std::vector<SubsystemTotal> sorted;
  for (auto [subsystem, total] : totals) {
    total.subsystem = subsystem;
    if (total.bytes > 0 || total.bytes_per_second > 0) sorted.push_back(total);
  }
  std::ranges::stable_sort(sorted, std::greater(), &SubsystemTotal::bytes);
  return sorted;
}

std::vector<PeakHolders> FindPeaks(const Analysis& analysis) {
  std::vector<PeakHolders> peaks;
  for (const auto& process : analysis.processes) {
    for (const auto& [memory, peak] : process->trace.peaks) {
      PeakHolders holders{process.get(), memory, peak};
      for (const Owner& owner : process->owners) {
        if (owner.memory == memory && owner.at_peak.bytes > 0) holders.owners.push_back(&owner);
      }
      std::ranges::stable_sort(holders.owners, std::greater(),
                               [](const Owner* owner) { return owner->at_peak.bytes; });
      if (!holders.owners.empty()) peaks.push_back(std::move(holders));
    }
  }
  std::ranges::stable_sort(peaks, std::greater(),
                           [](const PeakHolders& holders) { return holders.peak.bytes; });
  return peaks;
}

}  // namespace tfmemtrace
