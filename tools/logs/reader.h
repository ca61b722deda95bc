// Reads a log in one pass and in bounded memory.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "tools/logs/allocations.h"
#include "tools/logs/events.h"
#include "tools/logs/failures.h"
#include "tools/logs/lines.h"

namespace tfmemtrace::logs {

class LogReader {
 public:
  LogReader();
  LogReader(const LogReader&) = delete;
  LogReader& operator=(const LogReader&) = delete;

  // Where the pieces are cut makes no difference.
  void Feed(std::string_view bytes) { lines_.Feed(bytes); }
  // Each list of the result is in the order of the log.
  Events Finish();

 private:
  struct Worker {
    FailureReader failures;
    AllocationReader allocations;
    PoolChurn churn;
  };

  void ReadLine(std::string_view line, uint64_t number);
  Worker* WorkerNamed(const std::string& name);

  Events events_;
  Room room_;
  std::map<std::string, Worker> workers_;
  LineSplitter lines_;
  uint64_t line_number_ = 0;
  std::string line_start_;
};

// Reads a file, or standard input for "-", with or without gzip. Throws InputError.
Events ReadLog(const std::string& path);

}  // namespace tfmemtrace::logs
