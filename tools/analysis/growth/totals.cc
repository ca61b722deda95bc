#include "tools/analysis/growth/totals.h"

#include <algorithm>

#include "tools/analysis/growth/doubts.h"
#include "tools/analysis/growth/heap.h"
#include "tools/analysis/growth/measure.h"
#include "tools/analysis/growth/start_up.h"
#include "tools/analysis/model/resident.h"
#include "tools/analysis/trend/constants.h"

namespace tfmemtrace {
namespace {

// A cgroup is the job's own if others had less than this share of it when the work began.
constexpr double kMostOfOthers = 0.1;
constexpr const char* kResident = "the process's resident memory";

Owner WholeOf(const History& history, uint32_t memory) {
  Owner whole{{.memory = memory}};
  for (const Reading& reading : history.curve) whole.series.push_back({reading.value});
  return whole;
}

std::optional<fact::RisingCount> FindRisingCount(const Process& process) {
  const Window busy{process.work.first, std::max(process.work.first, process.last_busy)};
  for (const Counter counter : {Counter::kLiveSessions, Counter::kLiveIterators,
                                Counter::kLateGraphNodes, Counter::kFunctionTraces}) {
    const std::vector<LineCount> counts =
        RisingCounts(process.trace, process.python, process.clock, counter, busy);
    if (!counts.empty()) return {{counter, counts[0].values[busy.last], counts[0].line}};
  }
  return std::nullopt;
}

// The samples of a leak can fail to come for a while, and make it look like a plateau. The total
// then goes on rising, at something like the pace at which the owner filled.
bool IsBorneOut(const Finding& plateau, const Curve& total, size_t last) {
  const Process& process = *plateau.process;
  const size_t full = std::clamp(plateau.rise.last, process.work.first, last);
  const double filling = process.clock.Seconds({process.work.first, full});
  const double holding = process.clock.Seconds({full, last});
  return (total[last].value - total[full].value) * filling <=
         trend::kMargin * plateau.bytes * holding;
}

class Books {
 public:
  Books(const Process& process, std::vector<Finding>& findings)
      : process_(process), findings_(findings), least_(LeastNotable(process)) {}

  void Balance() {
    JudgeResident();
    for (const auto& [memory, track] : process_.trace.totals) JudgePool(memory, track);
    JudgeCgroup();
  }

 private:
  // One memory, or all of RAM. Memory 0 stands for all that the process has to itself.
  using Where = std::optional<uint32_t>;
  static constexpr Where kAllOfRam = std::nullopt;

  bool IsIn(const Finding& finding, Where memory) const {
    const Memory own = process_.MemoryOf(finding.owner);
    return memory > 0 ? finding.owner.memory == memory
                      : own.IsRam() && !(memory && own.IsOutside());
  }

  bool IsPlateauIn(const Finding& finding, Where memory) const {
    return finding.verdict == Verdict::kPlateau && IsIn(finding, memory);
  }

  // The rate of what has been found.
  double Explained(Where memory) const {
    double rate = 0;
    for (const Finding& finding : findings_)
      rate += IsIn(finding, memory) ? finding.bytes_per_second : 0;
    return rate;
  }

  // A leak brings some overhead with it, so what is found explains up to twice as much. A plateau
  // explains what it gained.
  bool IsUnexplained(const History& total, const Trend& trend, Where memory) const {
    if (trend.shape < Trend::kUnproven || trend.rate <= 2 * Explained(memory)) return false;
    const Window late{process_.clock.PointWithin({process_.work.first, trend.seen}, 0.5),
                      trend.seen};
    double rest = trend.recent;
    for (const Finding& finding : findings_) {
      if (IsPlateauIn(finding, memory) && IsBorneOut(finding, total.curve, trend.seen))
        rest -= std::max(0.0, Gain(finding.series, late));
    }
    return rest >= least_;
  }

  Finding& Suspect(const History& total, const Judgement& judgement, Where memory,
                   std::string title) {
    // A plateau is said to be no leak.
    std::erase_if(findings_, [&](const Finding& finding) {
      return IsPlateauIn(finding, memory) && !IsBorneOut(finding, total.curve, judgement.seen);
    });
    return findings_.emplace_back(
        SuspectTotal(process_, WholeOf(total, memory.value_or(0)), judgement, std::move(title)));
  }

  void JudgeResident() {
    const History history = HistoryOf(process_, &System::Anonymous, &Point::anonymous);
    const Judgement total = Judge(process_, history, least_);
    double grown = 0;
    for (const Finding& finding : findings_)
      grown += finding.verdict == Verdict::kGrowing ? finding.bytes : 0;
    std::optional<Finding> fragmentation = FindFragmentation(process_);
    // A forked process copies its parent's pages as it writes to them. A start-up leaves holes and
    // overhead of its own, and faster than the census of the heap finds them.
    if (total.shape == Trend::kGrowing && total.rate > 2 * Explained(0) &&
        !process_.trace.process.forked && !MayBeStartUp(process_, WholeOf(history, 0), total)) {
      const Series kept = SeriesOf(process_, &Resident::kept_by_malloc);
      Judgement creep = Judge(process_, HistoryOf(process_, kept), least_);
      // What malloc keeps also rises when a buffer is freed, but that adds nothing to the total.
      creep.rate = std::min(creep.rate, total.rate - Explained(0));
      if (creep.shape == Trend::kGrowing) fragmentation = DescribeCreep(process_, kept, creep);
      JudgeUnseen();
    }
    // A large leak leaves holes of its own, but a small one must not hide fragmentation.
    if (fragmentation && fragmentation->bytes > grown)
      findings_.push_back(std::move(*fragmentation));
    if (IsUnexplained(history, total, 0)) {
      Suspect(history, total, 0, kResident);
    } else {
      JudgeBesideCounts(history);
    }
  }

  // Any job's memory creeps a little. That is no excuse while it makes ever more of what holds
  // memory: both figures are exact, and too few samples may be all that hides the owner.
  void JudgeBesideCounts(const History& resident) {
    const std::optional<fact::RisingCount> count = FindRisingCount(process_);
    if (!count) return;
    const Judgement total = Judge(process_, resident, LeastGrowth(process_));
    if (total.shape != Trend::kGrowing || total.rate <= 2 * Explained(0)) return;
    Suspect(resident, total, 0, kResident).diagnosis.facts.emplace_back(*count);
  }

  void JudgeUnseen() {
    const Owner unseen{{}, {}, SeriesOf(process_, &Resident::other)};
    const Judgement judgement = Judge(process_, HistoryOf(process_, unseen.series), least_);
    if (judgement.shape != Trend::kGrowing || judgement.rate < Explained(0)) return;
    const Window late{process_.clock.PointWithin({judgement.onset, judgement.seen}, 0.5),
                      judgement.seen};
    if (Gain(unseen.series, late) <= SlackOfGrowingPools(process_, late)) return;
    findings_.push_back(Measure(process_, unseen, Verdict::kGrowing, judgement));
    findings_.back().diagnosis = {
        "unseen-memory",
        "resident memory that no hook saw",
        {},
        "The kernel counts ever more private pages, and they are in no block that was traced. "
        "Allocators that make their own system calls, or reserve with PROT_NONE, look like this.",
        "Compare /proc/PID/smaps at two times, to see which mappings grow."};
    if (process_.trace.process.late) {
      findings_.back().diagnosis.why +=
          " So does a block from before tracing began that is being filled.";
    }
  }

  void JudgePool(uint32_t memory, const Track<Totals>& track) {
    Series in_use(process_.clock.size());
    track.ForEachPoint(in_use.size(), [&](size_t point, const Totals& totals) {
      in_use[point].bytes = static_cast<double>(totals.in_use);
    });
    History history = HistoryOf(process_, in_use);
    history.has_true_peaks = true;
    const Judgement judgement = Judge(process_, history, least_);
    if (!IsUnexplained(history, judgement, memory)) return;
    Suspect(history, judgement, memory,
            "the use of " + process_.trace.catalog.MemoryOf(memory).name);
  }

  // Another tenant's growth is not the job's leak.
  void JudgeCgroup() {
    const System& start = process_.trace.points[process_.work.first].system;
    if (!start.cgroup_limit || process_.parent != nullptr ||
        start.usage - start.Anonymous() > kMostOfOthers * start.usage) {
      return;
    }
    const History history = HistoryOf(process_, &System::usage, &Point::usage);
    const Judgement judgement = Judge(process_, history, least_);
    if (IsUnexplained(history, judgement, kAllOfRam))
      Suspect(history, judgement, kAllOfRam, "the usage of the job's cgroup");
  }

  const Process& process_;
  std::vector<Finding>& findings_;
  double least_;
};

}  // namespace

void JudgeTotals(const Process& process, std::vector<Finding>& findings) {
  if (process.CanBeJudged()) Books(process, findings).Balance();
}

}  // namespace tfmemtrace
