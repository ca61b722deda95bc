// A rule names the cause of a growing finding, if the evidence shows it. docs/diagnoses.md lists
// them. The first that matches wins, so each list goes from the specific to the general.
#pragma once

#include <optional>
#include <vector>

#include "tools/analysis/diagnosis/evidence.h"

namespace tfmemtrace {

using Rule = std::optional<Diagnosis> (*)(const Evidence&);

std::vector<Rule> FootprintRules();
std::vector<Rule> ReferenceRules();
std::vector<Rule> RegistryRules();
std::vector<Rule> RuntimeRules();
std::vector<Rule> BackEndRules();
std::vector<Rule> DataRules();
std::vector<Rule> SessionRules();
std::vector<Rule> FunctionRules();
std::vector<Rule> SizeRules();
std::vector<Rule> EagerRules();

// Comes before the rules that take blocks to pile up.
std::optional<Diagnosis> PeaksRise(const Evidence& evidence);

// Also explains garbage, if that is TensorFlow's graphs.
std::optional<Diagnosis> Retracing(const Evidence& evidence);

// Of eager execution's cache. A kernel's executor is made when it first runs.
inline double ShareInKernels(const Evidence& evidence) {
  return evidence.ShareInNative({"GetOrCreateKernelAndDevice", "KernelAndDeviceFunc::Init",
                                 "KernelAndDeviceOp::Init", "GetOrCreateItem"});
}

}  // namespace tfmemtrace
