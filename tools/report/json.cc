#include <algorithm>
#include <cmath>

#include "tools/analysis/pace.h"
#include "tools/analysis/summary.h"
#include "tools/common/text.h"
#include "tools/report/json_parts.h"
#include "tools/report/json_pools.h"
#include "tools/report/render.h"
#include "tools/report/source.h"
#include "tools/report/wording.h"

namespace tfmemtrace::report {
namespace {

Json OrNull(std::string_view text) { return text.empty() ? Json() : Json(text); }

Json StacksJson(const Finding& finding) {
  Json stacks = {{"python", Json::array()}, {"native", Json::array()}};
  if (finding.sites.empty()) return stacks;
  const Process& process = *finding.process;
  const uint32_t site = finding.sites.front().site;
  for (const SourceLine& line :
       process.trace.catalog.Stack(PythonStackOf(process.trace.sites[site]))) {
    stacks["python"].push_back(LocationJson(process, line));
  }
  for (const NativeCall& call : process.native.Stack(site)) {
    stacks["native"].push_back({{"module", OrNull(call.module)},
                                {"function", OrNull(call.source.function)},
                                {"file", OrNull(call.source.file)},
                                {"line", call.source.line != 0 ? Json(call.source.line) : Json()}});
  }
  return stacks;
}

Json PeakJson(const PeakHolders& holders, const Options& options) {
  const Process& process = *holders.process;
  Json owners = Json::array();
  for (size_t i = 0; i < holders.owners.size() && options.Shows(i); ++i) {
    const Owner& owner = *holders.owners[i];
    owners.push_back({{"subsystem", SubsystemName(owner.subsystem)},
                      {"bytes", Whole(owner.at_peak.bytes)},
                      {"location", LocationJson(process, owner.location)}});
  }
  return {{"process", process.label},
          {"memory", process.trace.catalog.MemoryOf(holders.memory).name},
          {"bytes", Whole(holders.peak.bytes)},
          {"seconds", holders.peak.time},
          {"holders", owners}};
}

Json ProcessJson(const Process& process) {
  const Trace& trace = process.trace;
  const Resident resident = ExplainRss(process, process.last_busy);
  constexpr const char* kEndings[] = {"exited", "died", "running", "size-cap"};
  return {{"label", process.label},
          {"host", trace.process.host},
          {"pid", trace.process.pid},
          {"trace", trace.path},
          {"ending", kEndings[static_cast<int>(trace.ending)]},
          {"seconds", trace.points.back().time},
          {"peak_rss_bytes", Whole(trace.peak_rss)},
          {"limit_bytes", Whole(trace.points.back().system.limit)},
          {"rss",
           {{"bytes", Whole(resident.rss)},
            {"live", Whole(resident.live)},
            {"kept_by_malloc", Whole(resident.kept_by_malloc)},
            {"kept_by_pools", Whole(resident.kept_by_pools)},
            {"files", Whole(resident.files)},
            {"other", Whole(resident.other)}}}};
}

}  // namespace

int64_t Whole(double bytes) { return std::llround(std::clamp(bytes, -9e18, 9e18)); }

Json LocationJson(const Process& process, const std::optional<SourceLine>& location) {
  if (!location) return nullptr;
  return {{"file", SourcePath(process.trace, *location)},
          {"line", location->line},
          {"function", location->function}};
}

Json FindingJson(const Finding& finding, const Options& options) {
  const Process& process = *finding.process;
  Json json = {{"verdict", VerdictName(finding.verdict)},
               {"memory", process.MemoryOf(finding.owner).name},
               {"subsystem", SubsystemName(finding.owner.subsystem)},
               {"bytes", Whole(finding.bytes)},
               {"bytes_error", Whole(finding.bytes_error)},
               {"bytes_per_second", finding.bytes_per_second},
               {"location", LocationJson(process, finding.owner.location)},
               {"advice", Advice(finding)},
               {"title", finding.diagnosis.title},
               {"cause", OrNull(finding.diagnosis.cause)},
               {"evidence", Json::array()},
               {"pipeline", Json::array()},
               {"process", process.label}};
  json["bytes_per"] = Json::object();
  for (const Pace& pace : PacesOf(finding)) json["bytes_per"][Printable(pace.unit)] = pace.bytes;
  for (const Fact& fact : finding.diagnosis.facts) {
    json["evidence"].push_back(fact.label + ": " + fact.text);
  }
  for (const PipelineStage& stage : finding.pipeline) {
    json["pipeline"].push_back({{"stage", stage.name},
                                {"holds", stage.id == finding.owner.holder},
                                {"location", LocationJson(process, stage.line)}});
  }
  if (options.stacks) json["stacks"] = StacksJson(finding);
  return json;
}

std::string Dump(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::string RenderJson(const Analysis& analysis, const Options& options) {
  Json json = {{"schema_version", kSchemaVersion},
               {"verdict", VerdictName(analysis.verdict)},
               {"complete", analysis.complete},
               {"findings", Json::array()},
               {"warnings", analysis.warnings},
               {"summary", Headline(analysis)},
               {"run", analysis.processes.front()->trace.process.run},
               {"seconds_to_limit", analysis.forecast ? Json(analysis.forecast->seconds) : Json()},
               {"subsystems", Json::array()},
               {"peaks", Json::array()},
               {"memories", PoolsJson(analysis)},
               {"out_of_memory", PostMortemsJson(analysis, options)},
               {"processes", Json::array()}};
  for (const Finding& finding : analysis.findings) {
    if (options.Shows(json["findings"].size()))
      json["findings"].push_back(FindingJson(finding, options));
  }
  for (const SubsystemTotal& total : TotalsBySubsystem(analysis)) {
    json["subsystems"].push_back({{"subsystem", SubsystemName(total.subsystem)},
                                  {"bytes", Whole(total.bytes)},
                                  {"bytes_per_second", total.bytes_per_second}});
  }
  for (const PeakHolders& holders : FindPeaks(analysis)) {
    json["peaks"].push_back(PeakJson(holders, options));
  }
  for (const auto& process : analysis.processes) json["processes"].push_back(ProcessJson(*process));
  return Dump(json);
}

}  // namespace tfmemtrace::report
