#include "tools/report/text_finding.h"

#include <fmt/format.h>

#include <algorithm>

#include "tools/common/text.h"
#include "tools/common/units.h"
#include "tools/report/source.h"
#include "tools/report/wording.h"

namespace tfmemtrace::report {
namespace {

constexpr size_t kIndent = 3;
constexpr size_t kShortStack = 4;
constexpr size_t kMostCallers = 3;

std::string Title(const Finding& finding, size_t number, const Terminal& terminal) {
  std::string figures = SizeWithError(finding.bytes, finding.bytes_error);
  if (finding.bytes_per_second > 0 && !finding.sudden) {
    figures += "   " + FormatRate(finding.bytes_per_second);
  }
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

std::string Rows(std::string_view label, const std::vector<std::string>& lines,
                 const Terminal& terminal) {
  std::string text;
  for (const std::string& line : lines) {
    text += terminal.Row(text.empty() ? "   " + std::string(label) : "", kLabelWidth, line);
  }
  return text;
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
  const std::vector<SourceLine> python =
      process.trace.catalog.Stack(PythonStackOf(process.trace.sites[site]));
  std::vector<std::string> python_lines;
  std::vector<std::string> native_lines;
  python_lines.reserve(python.size());
  for (const SourceLine& line : python) {
    python_lines.push_back(fmt::format("{} ({}:{})", line.function, line.file, line.line));
  }
  for (const NativeCall& call : process.native.Stack(site))
    native_lines.push_back(DescribeCall(call));
  if (options.stacks) {
    return Rows("Python", python_lines, terminal) + Rows("native", native_lines, terminal);
  }
  const std::string callers = Callers(finding, python);
  if (!callers.empty()) return Rows("called by", {callers}, terminal);
  if (!finding.diagnosis.cause.empty() || (finding.owner.location && !python.empty())) return {};
  std::vector<std::string>& lines = python.empty() ? native_lines : python_lines;
  lines.resize(std::min(lines.size(), kShortStack));
  for (std::string& line : lines) line = Shorten(Printable(line), terminal.width - kLabelWidth);
  return Rows("stack", lines, terminal);
}

}  // namespace

std::string RenderFinding(const Analysis& analysis, size_t index, const Options& options,
                          const Terminal& terminal) {
  const Finding& finding = analysis.findings[index];
  std::string text = Title(finding, index + 1, terminal) + Location(finding, options, terminal);
  const auto row = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) text += Rows(label, {value}, terminal);
  };
  if (!options.stacks) text += Stacks(finding, options, terminal);
  if (analysis.processes.size() > 1) row("process", finding.process->label);
  if (finding.owner.memory != 0) row("memory", finding.process->MemoryOf(finding.owner).name);
  row("grows", DescribePaces(finding));
  for (const Fact& fact : finding.diagnosis.facts) row(fact.label, fact.text);
  const size_t first =
      std::ranges::find(analysis.findings, Advice(finding), Advice) - analysis.findings.begin();
  if (first == index || finding.diagnosis.cause.empty()) {
    row("why", finding.diagnosis.why);
    row("fix", finding.diagnosis.fix);
  } else {
    row("why, fix", fmt::format("as for {}", first + 1));
  }
  return options.stacks ? text + Stacks(finding, options, terminal) : text;
}

}  // namespace tfmemtrace::report
