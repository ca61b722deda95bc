#include "tools/analysis/diagnosis/diagnose.h"

#include <fmt/core.h>

#include "tools/analysis/diagnosis/evidence.h"

namespace tfmemtrace {

void Diagnose(const Process& process, std::vector<Finding>& findings) {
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
    finding.diagnosis.title = fmt::format("{} memory", SubsystemName(finding.owner.subsystem));
  }
}

}  // namespace tfmemtrace
