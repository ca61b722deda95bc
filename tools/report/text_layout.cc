#include "tools/report/text_layout.h"

#include "tools/common/text.h"

namespace tfmemtrace::report {

std::string Section(std::string_view label, const std::vector<std::string>& rows,
                    const Terminal& terminal) {
  std::string text;
  for (const std::string& row : rows)
    text += terminal.Row(text.empty() ? label : "", kLabelWidth, row);
  return text;
}

std::string TableRow(std::string_view label, std::string_view cells, const Terminal& terminal) {
  std::string line = Shorten(Printable(cells), terminal.width - kLabelWidth);
  line.erase(line.find_last_not_of(' ') + 1);
  return terminal.Paint(Style::kDim, label) + std::string(kLabelWidth - label.size(), ' ') + line +
         "\n";
}

}  // namespace tfmemtrace::report
