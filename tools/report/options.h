// What a report shows, in any format.
#pragma once

#include <cstddef>

namespace tfmemtrace::report {

struct Options {
  size_t top = 5;       // The length of each list: findings, failures, holders. 0 for all.
  bool stacks = false;  // Whole Python and native stacks.
  bool peak = false;    // Who held memory at the peak.
  bool source = true;   // Lines of source code, read from this machine.

  bool Shows(size_t index) const { return top == 0 || index < top; }
};

}  // namespace tfmemtrace::report
