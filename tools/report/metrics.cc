// An analysis in Prometheus's text format. docs/live.md lists the metrics.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tools/common/text.h"
#include "tools/report/render.h"

namespace tfmemtrace::report {
namespace {

constexpr size_t kMostOwners = 10;
constexpr size_t kLongestLabel = 100;

using Samples = std::map<std::string, double>;  // By their labels, which must not repeat.

std::string MetricLabel(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : Shorten(Printable(value), kLongestLabel)) {
    if (letter == '\\' || letter == '"') text += '\\';
    text += letter;
  }
  return text + '"';
}

class Gauges {
 public:
  explicit Gauges(std::string_view run) : run_(MetricLabel("run", run)) {}

  void Add(std::string_view name, std::string_view help, const Samples& samples) {
    if (samples.empty()) return;
    text_ += fmt::format("# HELP tfmemtrace_{0} {1}\n# TYPE tfmemtrace_{0} gauge\n", name, help);
    for (const auto& [labels, value] : samples) {
      text_ += fmt::format("tfmemtrace_{}{{{}{}{}}} {:.15g}\n", name, run_,
                           labels.empty() ? "" : ",", labels, value);
    }
  }

  void Add(std::string_view name, std::string_view help, double value) {
    Add(name, help, Samples{{"", value}});
  }

  const std::string& text() const { return text_; }

 private:
  std::string run_;
  std::string text_;
};

void AddJobGauges(const Analysis& analysis, Gauges& gauges) {
  Samples verdicts;
  for (const Verdict verdict :
       {Verdict::kGrowing, Verdict::kFragmented, Verdict::kSteady, Verdict::kInconclusive}) {
    verdicts[MetricLabel("verdict", VerdictName(verdict))] = verdict == analysis.verdict ? 1 : 0;
  }
  double running = 0;
  double latest = 0;
  for (const auto& process : analysis.processes) {
    running += process->trace.ending == Ending::kRunning ? 1 : 0;
    latest = std::max(latest, process->trace.EndTime());
  }
  gauges.Add("verdict", "1 for the verdict so far, and 0 for the others.", verdicts);
  gauges.Add("running_processes", "Traced processes that are running.", running);
  gauges.Add("trace_timestamp_seconds", "The moment that these figures are of.", latest);
  gauges.Add("peak_rss_bytes", "The highest RSS of any one process.", analysis.PeakRss());
  gauges.Add("growth_bytes_per_second", "The rate of all findings that grow.",
             analysis.outlook.of_findings);
  if (const auto& forecast = analysis.outlook.forecast) {
    gauges.Add("limit_bytes", "The limit that growth reaches first.", forecast->limit);
    gauges.Add("time_to_limit_seconds", "Until growth reaches that limit.", forecast->seconds);
  }
}

void AddOwnerGauges(const Analysis& analysis, Gauges& gauges) {
  Samples live;
  for (const SubsystemTotal& total : analysis.subsystems) {
    live[MetricLabel("subsystem", SubsystemName(total.subsystem))] = total.bytes;
  }
  Samples bytes;
  Samples rates;
  for (const Entry& entry : analysis.entries) {
    if (!entry.first().HasRate() || bytes.size() == kMostOwners) continue;
    const OwnerKey& owner = entry.first().owner;
    const std::string labels = MetricLabel("subsystem", SubsystemName(owner.subsystem)) + "," +
                               MetricLabel("location", Whereabouts(owner));
    bytes[labels] += entry.sum.bytes;
    rates[labels] += entry.sum.bytes_per_second;
  }
  gauges.Add("live_bytes", "Live bytes of each subsystem.", live);
  gauges.Add("finding_bytes", "What each of the largest growing findings holds.", bytes);
  gauges.Add("finding_bytes_per_second", "The rate of each of those.", rates);
}

}  // namespace

std::string RenderMetrics(const Analysis& analysis) {
  Gauges gauges(analysis.processes.front()->trace.process.run);
  AddJobGauges(analysis, gauges);
  AddOwnerGauges(analysis, gauges);
  return gauges.text();
}

}  // namespace tfmemtrace::report
