// The error for what a user can put right. Its text is one line, and the exit status is 2.
#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

namespace tfmemtrace {

class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// "cannot read job.log: Permission denied", with the reason from errno.
inline InputError Cannot(const char* verb, const std::string& path) {
  const char* reason = std::strerror(errno);
  return InputError(std::string("cannot ") + verb + " " + path + ": " + reason);
}

}  // namespace tfmemtrace
