// Our own environment variables, and those that a child is to get.
#pragma once

#include <cstdlib>
#include <map>
#include <string>

namespace tfmemtrace {

// Variables to set on top of our own.
using Environment = std::map<std::string, std::string>;

// Empty if it is not set.
inline std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace tfmemtrace
