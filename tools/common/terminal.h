// What the place that text goes to can show.
#pragma once

#include <string>
#include <string_view>

namespace tfmemtrace {

enum class Style { kBold = 1, kDim = 2, kRed = 31, kGreen = 32, kYellow = 33, kCyan = 36 };

struct Terminal {
  // Colour only on a TTY, and not if NO_COLOR is set.
  static Terminal ForStdout();

  std::string Paint(Style style, std::string_view text) const;

  // "label  text" and a newline, with `text` made printable and wrapped in a column of its own.
  std::string Row(std::string_view label, size_t label_width, std::string_view text) const;

  size_t width = 100;
  bool colour = false;
};

}  // namespace tfmemtrace
