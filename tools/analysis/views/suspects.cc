#include "tools/analysis/views/suspects.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

template <typename Kind>
const Kind* FindDoubt(const Finding& finding) {
  for (const Doubt& doubt : finding.doubts) {
    if (const Kind* found = std::get_if<Kind>(&doubt)) return found;
  }
  return nullptr;
}

std::string_view Counted(Counter counter) {
  if (counter == Counter::kLiveSessions) return "sessions are open";
  if (counter == Counter::kLiveIterators) return "iterators are alive";
  return counter == Counter::kLateGraphNodes ? "nodes are added to a graph that has run"
                                             : "functions are traced";
}

std::string DescribeClues(const Finding& suspect) {
  std::string clues;
  for (const Fact& fact : suspect.diagnosis.facts) {
    if (const auto* most = std::get_if<fact::MostlyAt>(&fact)) {
      clues += fmt::format(" Memory at {} rose by {} meanwhile.", Whereabouts(most->owner),
                           FormatBytes(most->bytes));
    } else if (const auto* rising = std::get_if<fact::RisingCount>(&fact)) {
      clues += fmt::format(" Ever more {}: {}{}.", Counted(rising->counter), rising->count,
                           rising->line ? " at " + ShortLocation(*rising->line) : "");
    }
  }
  return clues;
}

std::string WhyUnproven(const Finding& suspect) {
  if (FindDoubt<fact::MayReplaceEarlier>(suspect) != nullptr) {
    return "the total did not: it may only replace memory from before tracing began";
  }
  if (FindDoubt<fact::InputEnded>(suspect) != nullptr) {
    return "that filled a tf.data buffer, which now has all of its input";
  }
  if (const auto* one_off = FindDoubt<fact::MayBeOneOff>(suspect)) {
    constexpr std::array kReasons = {"that may be start-up: no code is seen to run again and again",
                                     "its cell has ended, and may only have loaded data",
                                     "it was freed long before the job ended, as after a load"};
    return kReasons[one_off->reason];
  }
  if (suspect.sites.empty()) return "no line is proven to be the cause";
  if (const auto* offset = FindDoubt<fact::OffsetBy>(suspect)) {
    return fmt::format("{} shrinks meanwhile", Whereabouts(offset->owner));
  }
  if (FindDoubt<fact::RoseUntil>(suspect) != nullptr) return "the job has been idle since";
  return "that is too brief, or in too few steps, to tell a leak from a load";
}

}  // namespace

std::string DescribeSuspect(const Finding& suspect) {
  const Process& process = *suspect.process;
  const Window rise{suspect.onset, suspect.rise.last};
  const std::string what =
      suspect.sites.empty() ? suspect.diagnosis.title : "memory at " + Whereabouts(suspect.owner);
  // As long again gives a rise twice the steps, and a brief one its share of the work.
  const double more =
      std::max(2 * process.clock.Seconds(rise), process.clock.Seconds(process.effort.busy) / 4);
  return fmt::format(
      "From {} to {}, {} rose by {}, but {}.{} Trace at least {} more of the job's work.",
      FormatClock(process.clock[rise.first]), FormatClock(process.clock[rise.last]), what,
      FormatBytes(std::max(0.0, Gain(suspect.series, rise))), WhyUnproven(suspect),
      DescribeClues(suspect), FormatDuration(more));
}

}  // namespace tfmemtrace
