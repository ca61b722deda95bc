// The error for what a user can put right. Its text is one line, and the exit status is 2.
#pragma once

#include <stdexcept>

namespace tfmemtrace {

class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tfmemtrace
