#include "tools/analysis/diagnosis/diagnose.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "tools/analysis/diagnosis/contents.h"
#include "tools/analysis/diagnosis/join.h"
#include "tools/analysis/diagnosis/keepers.h"
#include "tools/analysis/diagnosis/rules.h"
#include "tools/common/text.h"
#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

Diagnosis FindCause(const Evidence& evidence) {
  const Finding& finding = evidence.finding();
  if (finding.verdict == Verdict::kPlateau) {
    return {.title = ContentsOf(evidence).title,
            .why = "It grew and then held level, so it is not a leak."};
  }
  if (finding.sudden) {
    return {"last-allocation",
            "large allocation just before the process died",
            {},
            "This line took a large part of the process's memory in its last second.",
            "If the process was killed for memory, allocate less at once, or raise its limit."};
  }
  for (const auto& rules :
       {FootprintRules(), ReferenceRules(), RuntimeRules(), BackEndRules(), DataRules(),
        SessionRules(), FunctionRules(), RegistryRules(), SizeRules(), EagerRules()}) {
    for (const Rule rule : rules) {
      if (std::optional<Diagnosis> diagnosis = rule(evidence)) return *diagnosis;
    }
  }
  const Contents plain = ContentsOf(evidence);
  if (const Keeper* keeper = evidence.keeper()) {
    if (keeper->containers == 0) {
      return {.title = plain.title + ", still referred to",
              .fix = "Let go of that reference when you are done with what it leads to."};
    }
    const std::string_view type = ShortType(keeper->Stem().back().type);
    return {.title = plain.title + ", kept in a container that grows",
            .fix = type == "list" || type == "deque"
                       ? "Empty that container as you go, or put less in it. If it is your own, a "
                         "deque(maxlen=...) bounds it."
                       : "Remove entries from that container as you go, or put less in it."};
  }
  const std::string title = plain.title + ", allocated and not freed";
  if (IsCudasOwn(evidence)) {
    return {.title = title,
            .fix =
                "Look for handles, streams, events or kernels that are made in a loop. If there "
                "are none, the library itself leaks: --stacks names it, so try another release."};
  }
  if (evidence.Commonest(&Site::python) == 0) {
    return {.title = title,
            .fix = "Look for where these blocks should be freed. --stacks shows more."};
  }
  // libffi only passes a call on.
  if (BaseName(plain.library).starts_with("libffi")) {
    return {.title = title,
            .fix =
                "This line calls C through ctypes or cffi, and Python never frees what that "
                "returns. Keep the pointer, and free it as that function's manual says."};
  }
  std::string fix = "Look for what keeps a reference to the results of this line.";
  if (!plain.library.empty()) {
    fix += fmt::format(
        " {} allocated the blocks, so look also for one of its objects that grows or "
        "is never closed.",
        BaseName(plain.library));
  }
  return {.title = title, .fix = fix, .scope = Scope::kSomeReference};
}

fact::MadeBy MakerOf(const Evidence& evidence) {
  const auto type_of = [&](Id op) { return evidence.catalog().OpType(op); };
  const std::string_view type = type_of(evidence.Commonest(&Site::op));
  const Id maker = evidence.Commonest(&Site::maker);
  fact::MadeBy made;
  if (evidence.Share([&](const Site& site) { return type_of(site.op) == type; }) >= kMost) {
    made.op = type;
  }
  if (evidence.Share([&](const Site& site) { return site.maker == maker; }) < kMost) return made;
  for (const PipelineStage& stage : evidence.finding().pipeline) {
    if (stage.id == maker) made.stage = stage;
  }
  return made;
}

// Of the sizes within a factor of two that hold most of the bytes. An average over all would mix
// arrays with their small headers.
fact::Blocks MainBlocks(const Finding& finding) {
  std::map<int, Level> by_size = {{0, {}}};
  for (const Holding& holding : finding.sites) {
    const Level level = finding.process->trace.sites[holding.site].levels.At(finding.seen);
    if (level.blocks <= 0 || level.bytes <= 0) continue;
    Level& sum = by_size[static_cast<int>(std::lround(std::log2(level.bytes / level.blocks)))];
    sum = sum + level;
  }
  const Level& most =
      std::ranges::max_element(by_size, {}, [](auto& entry) { return entry.second.bytes; })->second;
  return {most.blocks, most.bytes / std::max(most.blocks, 1.0), most.variance > 0};
}

std::vector<Fact> CommonFacts(const Evidence& evidence) {
  const Finding& finding = evidence.finding();
  std::vector<Fact> facts;
  if (!finding.pipeline.empty()) facts.emplace_back(fact::InPipeline{evidence.Buffer()});
  if (const fact::MadeBy made = MakerOf(evidence); !made.op.empty() || made.stage) {
    facts.emplace_back(made);
  }
  if (finding.lines > 1) facts.emplace_back(fact::Spread{finding.lines});
  if (const fact::Blocks blocks = MainBlocks(finding);
      finding.diagnosis.cause.empty() && blocks.count >= 2) {
    facts.emplace_back(blocks);
  }
  return facts;
}

}  // namespace

void Diagnose(const Process& process, std::vector<Finding>& findings) {
  FindKeepers(process, findings);
  std::vector<uint32_t> sites;
  for (const Finding& finding : findings) {
    for (const Holding& holding : Evidence::Sample(finding)) sites.push_back(holding.site);
  }
  process.native.Resolve(sites);
  for (Finding& finding : findings) {
    const Evidence evidence(finding, findings);
    const Id maker = evidence.Commonest(&Site::maker);
    if (const Id stage = finding.owner.holder != 0 ? finding.owner.holder : maker) {
      finding.pipeline = PipelineThrough(process, stage, maker);
    }
    finding.diagnosis = FindCause(evidence);
  }
  JoinByCause(findings);
  // Only now, as what holds for most of one line's bytes may not hold for most of several.
  for (Finding& finding : findings) {
    const std::vector<Fact> common = CommonFacts(Evidence(finding, findings));
    std::vector<Fact>& facts = finding.diagnosis.facts;
    facts.insert(facts.begin(), common.begin(), common.end());
  }
}

}  // namespace tfmemtrace
