// Warnings, kills and PoolAllocator's counts in words.
#include <fmt/core.h>

#include "tools/common/units.h"
#include "tools/logs/section.h"
#include "tools/logs/wording.h"

namespace tfmemtrace::logs {
namespace {

// "2.1 GiB", or "3 requests of up to 2.1 GiB".
std::string Requests(const Notice& notice) {
  if (!notice.largest) return FormatCount(notice.count, "request");
  const std::string size = FormatBytes(notice.largest->bytes);
  return notice.count == 1 ? size : fmt::format("{} requests of up to {}", notice.count, size);
}

Section DescribeWarning(const Notice& notice) {
  return {.title = "NOT A FAILURE",
          .style = Style::kGreen,
          .headline =
              fmt::format("{} did without {}",
                          notice.subject.empty() ? "TensorFlow" : notice.subject, Requests(notice)),
          .why =
              "The caller said that it could go on without this memory. It is usually scratch "
              "space for a faster algorithm, so the op may run more slowly.",
          .fixes = {"Nothing is needed. A smaller batch would leave room for it."}};
}

Section DescribeRefusal(const Notice& notice) {
  return {.title = "GPU IS SHORT",
          .style = Style::kYellow,
          .headline = "the driver refused " + Requests(notice),
          .why =
              "TensorFlow asked for a region larger than the GPU had free. It then tries "
              "smaller ones, so this alone is not a failure.",
          .fixes = {"Look for other processes on the GPU with nvidia-smi."}};
}

Section DescribeLargeAllocation(const Notice& notice) {
  return {.title = "LARGE TENSOR",
          .style = Style::kYellow,
          .headline = "more than 10% of the host's free memory at once: " + Requests(notice),
          .why =
              "This is a warning, not a failure, and TensorFlow prints only the first few. "
              "Often a whole dataset is being made into one tensor.",
          .fixes = {"Feed the data in batches, or use smaller ones.",
                    fmt::format("To see which line asks for it: {}", kTraceCommand)}};
}

Section DescribeKill(const Notice& notice) {
  const std::string victim = notice.process.empty() ? "the job" : notice.process;
  Section section{.title = "KILLED", .style = Style::kRed};
  section.fixes = {fmt::format("To see what grew, trace the job: {}", kTraceCommand)};
  if (notice.subject == "kernel") {
    section.headline = fmt::format("the kernel killed {} for lack of memory", victim);
    section.fixes.emplace_back("If nothing grows, it needs more memory or a smaller batch.");
  } else {
    section.headline = fmt::format("{} went over its {} memory limit", victim,
                                   notice.subject == "slurm" ? "Slurm" : notice.subject + "'s");
    section.fixes.push_back(fmt::format("If nothing grows, raise the limit{}.",
                                        notice.subject == "slurm" ? " with --mem" : ""));
  }
  if (notice.largest) {
    section.AddFigure("held", FormatBytes(notice.largest->bytes) + " of anonymous memory");
  }
  section.why = "Host memory ran out, not the GPU's. SIGKILL leaves no Python error or traceback.";
  return section;
}

std::string TrendRow(const PoolChurn& churn) {
  if (churn.rated_reports < 2 && churn.GetTrend() == PoolChurn::Trend::kUnknown) {
    return "too few reports to tell; if no more follow, the pool has settled";
  }
  const bool settling = churn.GetTrend() == PoolChurn::Trend::kSettling;
  return fmt::format("{}: misses went from {} to {} of requests over {}",
                     settling                                          ? "settling"
                     : churn.GetTrend() == PoolChurn::Trend::kChurning ? "keeps churning"
                                                                       : "too early to tell",
                     Percent(churn.first_miss_rate.value_or(0)),
                     Percent(churn.last_miss_rate.value_or(0)),
                     FormatCount(churn.reports, "report"));
}

}  // namespace

Section Describe(const Notice& notice) {
  Section section = notice.kind == Notice::Kind::kOomWarning      ? DescribeWarning(notice)
                    : notice.kind == Notice::Kind::kDriverRefusal ? DescribeRefusal(notice)
                    : notice.kind == Notice::Kind::kKill          ? DescribeKill(notice)
                                                                  : DescribeLargeAllocation(notice);
  section.origin = notice.origin;
  return section;
}

Section Describe(const PoolChurn& churn) {
  const bool churning = churn.GetTrend() == PoolChurn::Trend::kChurning;
  Section section{"POOL CHURN", churning ? Style::kYellow : Style::kGreen,
                  "PoolAllocator is evicting buffers that it kept for reuse", churn.origin};
  if (churn.last) {
    const PoolChurn::Report& last = *churn.last;
    std::string row = FormatCount(last.gets, "request");
    if (last.miss_rate) row += fmt::format(" ({} found no buffer)", Percent(*last.miss_rate));
    row +=
        fmt::format(", {} handed back, {} evicted", FormatCount(last.puts, "buffer"), last.evicted);
    section.AddFigure("latest", row);
  }
  if (churn.first_limit && churn.last_limit) {
    section.AddFigure(
        "limit",
        fmt::format("raised from {} to {} buffers (not bytes); each raise resets the counts",
                    *churn.first_limit, *churn.last_limit));
  }
  section.AddFigure("trend", TrendRow(churn));
  section.why =
      "The pool reuses a host buffer only for a request of the same size, and the sizes vary. "
      "This is not a leak, and not an error: a miss costs only time.";
  section.fixes = {churning ? "If steps are slow, pad or bucket the inputs to a few shapes."
                            : "Nothing is needed."};
  return section;
}

}  // namespace tfmemtrace::logs
