// Runs another program as if it had been started in our place.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace tfmemtrace {

// Variables to set on top of our own.
using Environment = std::map<std::string, std::string>;

struct ChildEnd {
  bool started = false;
  int status = 0;  // As a shell gives it: 128 + N for signal N, 126 or 127 if it did not start.
};

// Passes signals on until the child ends. Says on stderr if it did not start, or was killed.
ChildEnd RunChild(const std::vector<std::string>& command, const Environment& environment);

}  // namespace tfmemtrace
