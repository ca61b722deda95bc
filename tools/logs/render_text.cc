// Lays the events out for a terminal, the gravest first.
#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "tools/common/units.h"
#include "tools/logs/render.h"
#include "tools/logs/section.h"

namespace tfmemtrace::logs {
namespace {

constexpr size_t kLabelWidth = 15;
constexpr size_t kMostInFull = 2;  // Of one title. The rest get a line each.
constexpr size_t kMostListed = 8;

constexpr const char* kNothingFound =
    "No allocator messages in this log. TensorFlow writes them to stderr (keep it with 2>&1) when "
    "TF_CPP_MIN_LOG_LEVEL=0; TF_CPP_VMODULE=bfc_allocator=3,log_memory=2 logs every allocation.\n";

std::string Headline(const Section& section) {
  const Origin& origin = section.origin;
  return fmt::format("{} ({}line {})", section.headline,
                     origin.worker.empty() ? "" : "worker " + origin.worker + ", ", origin.line);
}

std::string InFull(const Section& section, const Terminal& terminal) {
  std::string text = terminal.Row(section.title, kLabelWidth, Headline(section), section.style);
  for (const Section::Row& row : section.figures) {
    text += terminal.Row("  " + row.label, kLabelWidth, row.text);
  }
  if (!section.why.empty()) text += terminal.Row("  why", kLabelWidth, section.why);
  return text + terminal.Rows("  fix", kLabelWidth, section.fixes);
}

template <typename Event>
std::string Render(const std::vector<Event>& events, size_t in_full, const Terminal& terminal) {
  std::string text;
  for (size_t i = 0; i < std::min(events.size(), kMostListed); ++i) {
    const Section section = Describe(events[i]);
    if (i <= in_full) text += '\n';
    text += i < in_full ? InFull(section, terminal)
                        : terminal.Row(i == in_full ? "Also" : "", kLabelWidth, Headline(section));
  }
  if (events.size() > kMostListed) {
    text += terminal.Row(
        "", kLabelWidth,
        fmt::format("and {} more, which --format json lists", events.size() - kMostListed));
  }
  return text;
}

}  // namespace

std::string RenderText(const Events& events, const Terminal& terminal) {
  std::vector<Notice> kills;
  std::vector<Notice> warnings;
  for (const Notice& notice : events.notices) {
    (notice.kind == Notice::Kind::kKill ? kills : warnings).push_back(notice);
  }
  std::vector<Allocations> allocations = events.allocations;
  std::stable_sort(allocations.begin(), allocations.end(),
                   [](const auto& a, const auto& b) { return a.bytes > b.bytes; });
  // Beside a failure, a warning that says "nothing is needed" would be wrong advice.
  const bool failed = !kills.empty() || !events.failures.empty();
  std::string text = Render(kills, 1, terminal) + Render(events.failures, kMostInFull, terminal) +
                     Render(warnings, failed ? 0 : kMostInFull, terminal) +
                     Render(events.churn, 1, terminal) + Render(allocations, kMostInFull, terminal);
  if (events.omitted != 0) {
    text += fmt::format("\nThe log has too many different events; {} left out.\n",
                        FormatCount(events.omitted, "message"));
  }
  return text.empty() ? kNothingFound : text.substr(1);
}

}  // namespace tfmemtrace::logs
