#include "tools/trace/pauses.h"

#include <algorithm>
#include <charconv>

#include "tools/common/text.h"
#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

constexpr double kPauseAfter = 0.5;  // Longer than the 0.4 s between two ticks.
constexpr size_t kDeepestCell = 1024;

// A cell that allocates again may have been run again, or may be a loop that waits. It counts as
// run again if it had worked for a while, and then stood still for long.
constexpr double kShortestRun = 1;
constexpr double kLongestWait = 10;

// Far more than an idle kernel allocates. Something is at work, though no site shows a cell.
constexpr double kLeastStrayWork = 16 * kMiB;
constexpr double kLeastStrayPace = 64 * kKiB;

}  // namespace

std::optional<uint32_t> CellHashIn(std::string_view file) {
  const std::string_view name = BaseName(file);
  uint32_t hash = 0;
  const auto [rest, error] = std::from_chars(name.begin(), name.end(), hash);
  const bool is_cell = error == std::errc() && std::string_view(rest, name.end()) == ".py" &&
                       BaseName(file.substr(0, file.rfind('/'))).starts_with("ipykernel_");
  return is_cell ? std::optional(hash) : std::nullopt;
}

void Pauses::AddText(Id id, std::string_view text) {
  const bool is_cell = text.starts_with("<ipython-input-") || CellHashIn(text);
  if (is_cell) cell_files_.insert(id);
  // A kernel may wait for hours before its first cell.
  interactive_ |= is_cell || text.ends_with("kernel_launcher.py");
}

// The outermost, since a cell calls functions that others have defined.
Id Pauses::CellOf(Id id, const Catalog& catalog) const {
  Id cell = 0;
  const Frame* frame = cell_files_.empty() ? nullptr : catalog.FindFrame(id);
  for (size_t depth = 0; frame != nullptr && depth < kDeepestCell; ++depth) {
    if (cell_files_.contains(frame->file)) cell = frame->file;
    frame = catalog.FindFrame(frame->caller);
  }
  return cell;
}

void Pauses::AddSite(const Site& site, const Catalog& catalog) {
  const Id cell = CellOf(site.python, catalog);
  const bool works = cell != 0 || site.op != 0 || site.maker != 0 || site.launch != 0 ||
                     CellOf(site.thread_origin, catalog) != 0;
  cell_by_site_.push_back(works ? std::optional(cell) : std::nullopt);
}

void Pauses::AddAllocation(uint32_t site) {
  if (cell_by_site_[site] && running_.value_or(0) == 0) running_ = cell_by_site_[site];
}

bool Pauses::EndTick(double time, double allocated) {
  stray_bytes_ += allocated;
  const double pause = time - last_busy_;
  const bool strays = stray_bytes_ >= std::max(kLeastStrayWork, kLeastStrayPace * pause);
  if (interactive_ && !running_ && !strays) return false;
  const Id cell = running_.value_or(0) != 0 ? *running_ : last_cell_;
  const bool ends_pause = IsPaused(time);
  const bool is_long = pause > kLongestWait;
  const bool ran_again = is_long && last_busy_ - busy_since_ >= kShortestRun;
  if (cell != last_cell_ || ran_again) idle_ = IdleSeconds(time);
  if (cell != last_cell_ || is_long) busy_since_ = time;
  last_cell_ = cell;
  last_busy_ = time;
  running_.reset();
  stray_bytes_ = 0;
  return ends_pause;
}

bool Pauses::IsPaused(double time) const { return interactive_ && time - last_busy_ > kPauseAfter; }

double Pauses::IdleSeconds(double time) const {
  return idle_ + (IsPaused(time) ? time - last_busy_ - kPauseAfter : 0);
}

}  // namespace tfmemtrace
