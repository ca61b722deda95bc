#include "tools/common/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "tools/common/terminal.h"
#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

constexpr std::chrono::milliseconds kPause(300);
constexpr size_t kTaskWidth = 60;
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

Progress::Progress(std::string task, uint64_t total)
    : task_(std::move(task)),
      total_(std::max<uint64_t>(total, 1)),
      on_terminal_(CanRedraw(STDERR_FILENO)),
      due_(std::chrono::steady_clock::now() + kPause) {}

Progress::~Progress() {
  if (shown_) std::fputs(kEraseLine, stderr);
}

void Progress::Update(uint64_t done) {
  if (!on_terminal_ || std::chrono::steady_clock::now() < due_) return;
  due_ = std::chrono::steady_clock::now() + kPause;
  shown_ = true;
  fmt::print(stderr, "{}{} {}%", kEraseLine, Shorten(Printable(task_), kTaskWidth),
             100 * std::min(done, total_) / total_);
}

}  // namespace tfmemtrace
