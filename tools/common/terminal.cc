#include "tools/common/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

constexpr size_t kNarrowest = 40;
constexpr size_t kWidest = 120;

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Terminal Terminal::ForStdout() {
  Terminal terminal;
  size_t width = std::strtoul(Variable("COLUMNS").data(), nullptr, 10);
  if (isatty(STDOUT_FILENO) != 0) {
    terminal.colour = Variable("NO_COLOR").empty() && Variable("TERM") != "dumb";
    winsize size{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0) width = size.ws_col;
  }
  if (width != 0) terminal.width = std::clamp(width, kNarrowest, kWidest);
  return terminal;
}

std::string Terminal::Paint(Style style, std::string_view text) const {
  if (!colour || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text);
}

std::string Terminal::Row(std::string_view label, size_t label_width, std::string_view text) const {
  std::string rows;
  for (const std::string& line : Wrap(Printable(text), width - std::min(label_width, width / 2))) {
    rows += Paint(Style::kDim, label);
    rows += std::string(label_width - std::min(label_width, Columns(label)), ' ') + line + '\n';
    label = "";
  }
  return rows;
}

}  // namespace tfmemtrace
