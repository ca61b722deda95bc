#include "tools/analysis/diagnosis/join.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace tfmemtrace {
namespace {

void Join(Finding& whole, const Finding& part) {
  if (whole.parts.empty()) whole.parts = {whole};
  std::ranges::copy(part.Lines(), std::back_inserter(whole.parts));
  std::ranges::stable_sort(whole.parts, std::greater(), &Finding::bytes);
  const bool takes_keepers = whole.keepers.empty();
  if (takes_keepers) {
    whole.keepers = part.keepers;
    whole.walk = part.walk;
  }
  for (Keeper& keeper : whole.keepers) {
    keeper.share *=
        (takes_keepers ? part.bytes : whole.bytes) / std::max(whole.bytes + part.bytes, 1.0);
  }
  Accumulate(whole.series, part.series);
  whole.onset = std::min(whole.onset, part.onset);
  whole.bytes += part.bytes;
  whole.bytes_error = std::hypot(whole.bytes_error, part.bytes_error);
  whole.bytes_per_second += part.bytes_per_second;
  whole.sites.insert(whole.sites.end(), part.sites.begin(), part.sites.end());
  std::ranges::stable_sort(whole.sites, std::greater(), &Holding::bytes);
}

bool InOneMemory(const Finding& one, const Finding& other) {
  const Process& process = *one.process;
  return one.owner.memory == other.owner.memory ||
         (process.MemoryOf(one.owner).IsHost() && process.MemoryOf(other.owner).IsHost());
}

bool IsOfStacks(const Finding& finding) {
  return finding.process->MemoryOf(finding.owner).kind == MemoryKind::kStacks;
}

// What a line leaks may have a thread of its own, which ends when that is closed.
bool HasStarted(const Finding& leak, const Finding& threads) {
  const auto is_starter = [&](const Finding& line) {
    return line.owner.location && line.owner.location == threads.owner.location;
  };
  return IsOfStacks(threads) && !leak.diagnosis.cause.empty() &&
         std::ranges::any_of(leak.Lines(), is_starter);
}

bool KeepsCalls(const Finding& finding) { return finding.diagnosis.scope == Scope::kCall; }

// A frame's variables may hold a line's results through native code, as a GradientTape does.
bool IsKeptByCall(const Finding& calls, const Finding& other) {
  const std::optional<SourceLine>& own = other.owner.location;
  const auto is_in_function = [&](const Finding& line) {
    const std::optional<SourceLine>& kept = line.owner.location;
    return kept && kept->file == own->file && kept->function == own->function;
  };
  const bool wants_keeper =
      other.diagnosis.scope == Scope::kSomeReference || other.diagnosis.cause == "gradient-tape";
  return KeepsCalls(calls) && own && wants_keeper && other.keepers.empty() &&
         std::ranges::any_of(calls.Lines(), is_in_function);
}

// Findings in two memories stay apart, as each has its own limit. Their cause is still one.
void ShareCauseOfCalls(std::vector<Finding>& findings) {
  for (Finding& other : findings) {
    const auto calls = std::ranges::find_if(findings, [&](const Finding& finding) {
      return finding.HasRate() && other.HasRate() && IsKeptByCall(finding, other);
    });
    if (calls == findings.end()) continue;
    std::vector<Fact> facts = std::move(other.diagnosis.facts);
    other.diagnosis = calls->diagnosis;
    other.diagnosis.facts = std::move(facts);
  }
}

}  // namespace

Finding Excerpt(const Finding& whole, std::span<const Finding> parts) {
  Finding excerpt = parts.front();
  for (const Finding& part : parts.subspan(1)) Join(excerpt, part);
  excerpt.diagnosis = whole.diagnosis;
  return excerpt;
}

void JoinFindings(std::vector<Finding>& findings,
                  bool (*have_one_cause)(const Finding&, const Finding&)) {
  std::vector<Finding> joined;
  for (Finding& finding : findings) {
    const auto whole = std::ranges::find_if(joined, [&](const Finding& other) {
      return other.HasRate() && finding.HasRate() && InOneMemory(other, finding) &&
             have_one_cause(other, finding);
    });
    if (whole != joined.end()) {
      Join(*whole, finding);
    } else {
      joined.push_back(std::move(finding));
    }
  }
  findings = std::move(joined);
}

void JoinByCause(std::vector<Finding>& findings) {
  // A finding is joined to an earlier one.
  std::stable_partition(findings.begin(), findings.end(), KeepsCalls);
  JoinFindings(findings, IsKeptByCall);
  JoinFindings(findings, [](const Finding& one, const Finding& other) {
    return one.diagnosis.scope == Scope::kAnyLine && one.diagnosis.cause == other.diagnosis.cause;
  });
  ShareCauseOfCalls(findings);
  std::stable_partition(findings.begin(), findings.end(), std::not_fn(IsOfStacks));
  JoinFindings(findings, HasStarted);
  for (Finding& finding : findings) {
    if (!finding.diagnosis.source) continue;
    if (finding.parts.empty()) finding.parts = {finding};
    finding.owner.location = finding.diagnosis.source;
  }
}

}  // namespace tfmemtrace
