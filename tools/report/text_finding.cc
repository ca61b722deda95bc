#include "tools/report/text_finding.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "tools/common/text.h"
#include "tools/report/lookup.h"
#include "tools/report/source.h"
#include "tools/report/text_layout.h"
#include "tools/report/wording.h"

namespace tfmemtrace::report {
namespace {

constexpr size_t kShortStack = 4;
constexpr size_t kMostCallers = 3;

std::string Title(const Finding& finding, size_t number, const Terminal& terminal) {
  std::string figures = SizeWithError(finding.bytes, finding.bytes_error);
  if (const std::string rate = DescribeRate(finding); !rate.empty()) figures += "   " + rate;
  const std::string title = Printable(fmt::format("{}. {}", number, finding.diagnosis.title));
  const size_t used = Columns(title) + Columns(figures);
  const size_t width = std::min<size_t>(terminal.width, 80);
  const std::string gap = used + 2 <= terminal.width
                              ? std::string(std::max(width, used + 2) - used, ' ')
                              : "\n" + std::string(kIndent, ' ');
  return terminal.Paint(Style::kBold, Shorten(title, terminal.width)) + gap + figures + "\n";
}

std::string Location(const Finding& finding, const Options& options, const Terminal& terminal) {
  const std::string where =
      Shorten(Printable(Whereabouts(finding.owner)), terminal.width - kIndent);
  std::string text = std::string(kIndent, ' ') + terminal.Paint(Style::kCyan, where);
  const size_t used = 2 * kIndent + Columns(where);
  if (finding.owner.location && options.source && used + 8 < terminal.width) {
    for (const NumberedLine& line : ReadSource(finding.process->trace, *finding.owner.location)) {
      const size_t code = std::min(line.text.find_first_not_of(' '), line.text.size());
      text += "   " + Shorten(Printable(line.text.substr(code)), terminal.width - used);
    }
  }
  return text + "\n";
}

// A helper's line means little without who called it.
std::string Callers(const Finding& finding, const std::vector<SourceLine>& stack) {
  const auto own = std::ranges::find(stack, finding.owner.location);
  std::vector<std::string> callers;
  for (auto frame = own; frame != stack.end() && callers.size() < kMostCallers; ++frame) {
    if (frame != own && finding.process->python.IsUsers(frame->file))
      callers.push_back(ShortLocation(*frame));
  }
  return fmt::format("{}", fmt::join(callers, " ← "));
}

std::string Stacks(const Finding& finding, const Options& options, const Terminal& terminal) {
  if (finding.sites.empty()) return {};
  const Process& process = *finding.process;
  const uint32_t site = finding.sites.front().site;
  const std::vector<SourceLine> python = PythonLines(process, site);
  std::vector<std::string> python_lines;
  std::vector<std::string> native_lines;
  python_lines.reserve(python.size());
  for (const SourceLine& line : python) {
    python_lines.push_back(fmt::format("{} ({}:{})", line.function, line.file, line.line));
  }
  for (const NativeCall& call : process.native.Stack(site))
    native_lines.push_back(DescribeCall(call));
  if (options.stacks) {
    return Detail("Python", python_lines, terminal) + Detail("native", native_lines, terminal);
  }
  const std::string callers = Callers(finding, python);
  if (!callers.empty()) return Detail("called by", {callers}, terminal);
  if (!finding.diagnosis.cause.empty() || (finding.owner.location && !python.empty())) return {};
  std::vector<std::string>& lines = python.empty() ? native_lines : python_lines;
  lines.resize(std::min(lines.size(), kShortStack));
  for (std::string& line : lines) line = Shorten(Printable(line), terminal.width - kLabelWidth);
  return Detail("stack", lines, terminal);
}

}  // namespace

std::string RenderFindings(const Analysis& analysis, const std::vector<const Finding*>& shown,
                           const Options& options, const Terminal& terminal) {
  std::string text;
  std::map<std::string, size_t> first_with_advice;
  for (const Finding* finding : shown) {
    const size_t number = finding - analysis.findings.data() + 1;
    const std::string stacks = Stacks(*finding, options, terminal);
    text += "\n" + Title(*finding, number, terminal) + Location(*finding, options, terminal);
    if (!options.stacks) text += stacks;
    for (const Fact& fact : FactsOf(analysis, *finding))
      text += Detail(fact.label, {fact.text}, terminal);
    const Diagnosis& diagnosis = finding->diagnosis;
    const size_t first = first_with_advice.try_emplace(Advice(*finding), number).first->second;
    if (first == number || diagnosis.cause.empty()) {
      text += Detail("why", {diagnosis.why}, terminal) + Detail("fix", {diagnosis.fix}, terminal);
    } else {
      text += Detail("why, fix", {fmt::format("as for {}", first)}, terminal);
    }
    if (options.stacks) text += stacks;
  }
  return text;
}

}  // namespace tfmemtrace::report
