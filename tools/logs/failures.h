// Puts one worker's failures together from the allocator's message, its dump and the error.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/logs/dump.h"
#include "tools/logs/events.h"
#include "tools/logs/message.h"

namespace tfmemtrace::logs {

class FailureReader {
 public:
  explicit FailureReader(Events& events) : events_(events) {}

  // Takes any kind from kBfcFailure to kPicture.
  void Read(Message message);
  // Adds what is still open to the events.
  void Close();

 private:
  void ReadBfcFailure(Message& message);
  void ReadNotAFailure(const Message& message);
  void ReadDriverFailure(Message& message);
  void ReadError(Message& message);
  void ReadErrorDetail(Message& message);
  void ReadDumpLine(const Message& message);
  void Open(const Message& message);
  void CloseError();

  Events& events_;
  Failure failure_;  // The one that `dump_` belongs to.
  Dump dump_;
  bool overlaps_ = false;  // `failure_` began before the last one's dump was over.
  std::optional<Failure> error_;
  std::optional<uint64_t> refusal_line_;
};

}  // namespace tfmemtrace::logs
