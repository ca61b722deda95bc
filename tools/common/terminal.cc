#include "tools/common/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "tools/common/environment.h"
#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

constexpr size_t kNarrowest = 40;
constexpr size_t kWidest = 120;

}  // namespace

bool CanRedraw(int descriptor) { return isatty(descriptor) != 0 && Variable("TERM") != "dumb"; }

Terminal Terminal::ForStdout() {
  Terminal terminal{.colour = CanRedraw(STDOUT_FILENO) && Variable("NO_COLOR").empty()};
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);  // Anything but a terminal leaves it at zero.
  const size_t width =
      size.ws_col != 0 ? size.ws_col : std::strtoul(Variable("COLUMNS").c_str(), nullptr, 10);
  if (width != 0) terminal.width = std::clamp(width, kNarrowest, kWidest);
  if (size.ws_row > 1) terminal.height = size.ws_row;
  return terminal;
}

std::string Terminal::Paint(Style style, std::string_view text) const {
  if (!colour || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text);
}

std::string Terminal::Label(std::string_view label, size_t label_width, Style style) const {
  return Paint(style, label) +
         std::string(label_width - std::min(label_width, Columns(label)), ' ');
}

std::string Terminal::Row(std::string_view label, size_t label_width, std::string_view text,
                          Style style) const {
  std::string rows;
  for (const std::string& line : Wrap(Printable(text), width - std::min(label_width, width / 2))) {
    rows += Label(rows.empty() ? label : "", label_width, style) + line + '\n';
  }
  return rows;
}

std::string Terminal::Rows(std::string_view label, size_t label_width,
                           std::span<const std::string> texts) const {
  std::string rows;
  for (const std::string& text : texts) rows += Row(rows.empty() ? label : "", label_width, text);
  return rows;
}

}  // namespace tfmemtrace
