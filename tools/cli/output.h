// The arguments with which `report` and `run` shape a report, and where results go.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/analysis/analysis.h"
#include "tools/cli/command.h"

namespace tfmemtrace::cli {

struct ReportOutput {
  std::vector<Option> Options();
  void Write(const Analysis& analysis) const;

  std::string format;
  std::string file;
  int top = -1;  // Not given.
  bool stacks = false;
  bool peak = false;
  bool no_source = false;
};

// Throws InputError if `file` is named as a trace is, or is a link to one.
void CheckIsNoTrace(const std::string& file);

// To stdout if `file` is empty or "-". Never over a trace. Throws InputError.
void WriteResult(std::string_view result, const std::string& file = {});

}  // namespace tfmemtrace::cli
