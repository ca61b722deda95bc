#include "tools/logs/reader.h"

#include <fmt/core.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "tools/common/error.h"
#include "tools/common/log.h"
#include "tools/logs/message.h"
#include "tools/logs/notices.h"
#include "tools/logs/prefix.h"

namespace tfmemtrace::logs {
namespace {

constexpr size_t kMostWorkers = 4096;
constexpr unsigned kBlockBytes = 128 << 10;

template <typename Event>
void SortByLine(std::vector<Event>& events) {
  std::stable_sort(events.begin(), events.end(),
                   [](const Event& a, const Event& b) { return a.origin.line < b.origin.line; });
}

}  // namespace

LogReader::LogReader()
    : lines_([this](std::string_view line, uint64_t number) { ReadLine(line, number); }) {}

LogReader::Worker* LogReader::WorkerNamed(const std::string& name) {
  if (const auto found = workers_.find(name); found != workers_.end()) return &found->second;
  if (workers_.size() == kMostWorkers) return nullptr;
  Worker worker{FailureReader(events_), AllocationReader(events_, room_)};
  return &workers_.emplace(name, std::move(worker)).first->second;
}

void LogReader::ReadLine(std::string_view line, uint64_t number) {
  const bool continued = number == line_number_;
  if (!continued) line_start_ = line.substr(0, kLongestPrefix);
  line_number_ = number;
  Origin origin{number};
  Worker* worker = nullptr;
  size_t position = 0;
  while (const std::optional<Message> message = NextMessage(line, position, origin)) {
    if (worker == nullptr) {
      origin.worker = WorkerOf(line);
      // A launcher tags a line once, however often a progress bar redraws it.
      if (continued && origin.worker.empty()) origin.worker = WorkerOf(line_start_);
      worker = WorkerNamed(origin.worker);
    }
    if (message->kind >= Kind::kLargeAllocation) {
      ReadNotice(*message, events_);
    } else if (worker == nullptr) {
      ++events_.omitted;
    } else if (message->kind >= Kind::kPoolReport) {
      ReadChurn(*message, worker->churn);
    } else if (message->kind >= Kind::kLogMemory) {
      worker->allocations.Read(*message);
    } else {
      if (message->kind == Kind::kBfcFailure) worker->allocations.Failed();
      worker->failures.Read(*message);
    }
  }
}

Events LogReader::Finish() {
  lines_.Finish();
  for (auto& [name, worker] : workers_) {
    worker.failures.Close();
    worker.allocations.Close();
    if (worker.churn.origin.line != 0) events_.churn.push_back(worker.churn);
  }
  workers_.clear();
  // The refusals that led to a failure are part of it.
  if (std::any_of(events_.failures.begin(), events_.failures.end(),
                  [](const Failure& failure) { return failure.device_refused; })) {
    std::erase_if(events_.notices,
                  [](const Notice& notice) { return notice.kind == Notice::Kind::kDriverRefusal; });
  }
  SortByLine(events_.failures);
  SortByLine(events_.notices);
  SortByLine(events_.churn);
  SortByLine(events_.allocations);
  return std::move(events_);
}

Events ReadLog(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(
      path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw Cannot("read", path);
  gzbuffer(file.get(), kBlockBytes / 2);  // Larger reads then go straight to `block`.
  LogReader reader;
  std::vector<char> block(kBlockBytes);
  for (int size = 0; (size = gzread(file.get(), block.data(), kBlockBytes)) > 0;) {
    reader.Feed({block.data(), static_cast<size_t>(size)});
  }
  int error = Z_OK;
  gzerror(file.get(), &error);
  if (error == Z_ERRNO) throw Cannot("read", path);
  if (error != Z_OK) LogWarning(fmt::format("{} is damaged or cut short; read its start", path));
  return reader.Finish();
}

}  // namespace tfmemtrace::logs
