// What the place that text goes to can show, and rows of a label and a text that fit it.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tfmemtrace {

enum class Style { kBold = 1, kDim = 2, kRed = 31, kGreen = 32, kYellow = 33, kCyan = 36 };

// Whether it is a terminal that can erase and move its cursor.
bool CanRedraw(int descriptor);

struct Terminal {
  // Colour only on a TTY, and not if NO_COLOR is set.
  static Terminal ForStdout();

  std::string Paint(Style style, std::string_view text) const;

  // The label, and spaces up to `label_width`.
  std::string Label(std::string_view label, size_t label_width, Style style = Style::kDim) const;

  // "label  text" and a newline, with `text` made printable and wrapped in a column of its own.
  std::string Row(std::string_view label, size_t label_width, std::string_view text,
                  Style style = Style::kDim) const;

  // A row for each text, all under one label.
  std::string Rows(std::string_view label, size_t label_width,
                   std::span<const std::string> texts) const;

  size_t width = 100;
  size_t height = 24;
  bool colour = false;
};

}  // namespace tfmemtrace
