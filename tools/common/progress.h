// A line on stderr that says how far long work has come. It shows only on a terminal.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace tfmemtrace {

class Progress {
 public:
  Progress(std::string task, uint64_t total);
  ~Progress();  // Erases the line.

  void Update(uint64_t done);

 private:
  std::string task_;
  uint64_t total_;
  bool on_terminal_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace tfmemtrace
