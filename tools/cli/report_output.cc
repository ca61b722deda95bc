#include "tools/cli/report_output.h"

#include <unistd.h>

#include <algorithm>

#include "tools/cli/output.h"
#include "tools/common/log.h"
#include "tools/report/render.h"

namespace tfmemtrace::cli {
namespace {

std::string FormatOfFile(const std::string& file) {
  if (file.ends_with(".html")) return "html";
  return file.ends_with(".json") ? "json" : "text";
}

// Nobody wants a page's source on their terminal.
void WritePage(std::string_view page, const std::string& file) {
  if (!file.empty() || isatty(STDOUT_FILENO) == 0) return WriteResult(page, file);
  const std::string name = "tfmemtrace-report.html";
  WriteResult(page, name);
  LogInfo("wrote " + name + ": open it in a browser");
}

}  // namespace

std::vector<Option> ReportOutput::Options() {
  return {
      {"--format",
       "FORMAT",
       "Default: by the ending of -o, or text",
       &format,
       {"text", "json", "html"}},
      {"-o,--output", "FILE", "Write the report here, not to stdout", &file},
      {"--top", "N", "Show this many findings, or 0 for all. Default: 5 in text, else all", &top},
      {"--stacks", "", "Show whole Python and native stacks", &stacks},
      {"--peak", "", "Show who held memory at the peak", &peak},
      {"--no-source", "", "Leave out lines of source code", &no_source}};
}

void ReportOutput::Write(const Analysis& analysis) const {
  const std::string format = this->format.empty() ? FormatOfFile(file) : this->format;
  report::Options options{.stacks = stacks, .peak = peak, .source = !no_source};
  if (top >= 0 || format != "text") options.top = std::max(top, 0);
  if (format == "html") return WritePage(report::RenderHtml(analysis, options), file);
  const Terminal terminal = IsStdout(file) ? Terminal::ForStdout() : Terminal();
  WriteResult(format == "json" ? report::RenderJson(analysis, options)
                               : report::RenderText(analysis, options, terminal),
              file);
}

}  // namespace tfmemtrace::cli
