#include "tools/report/source.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <memory>
#include <sstream>

namespace tfmemtrace::report {
namespace {

constexpr off_t kLargestFile = 16 << 20;
constexpr size_t kLongestLine = 400;
constexpr double kClockSlack = 0.02;

// A trace may come from someone else, and must not make a report quote any file that it names.
bool LooksLikeSource(std::string_view path) {
  constexpr std::array kEndings = {".py", ".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hpp", ".rs"};
  return std::ranges::any_of(kEndings, [&](const char* ending) { return path.ends_with(ending); });
}

enum class SourceState { kAbsent, kEdited, kAsItRan };

SourceState StateOf(const Trace& trace, const std::string& path) {
  struct stat status {};
  if (!LooksLikeSource(path) || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size > kLargestFile) {
    return SourceState::kAbsent;
  }
  const double modified = status.st_mtim.tv_sec + status.st_mtim.tv_nsec / 1e9;
  return modified > trace.process.start + kClockSlack ? SourceState::kEdited
                                                      : SourceState::kAsItRan;
}

std::unique_ptr<std::istream> Open(const Trace& trace, const SourceLine& location) {
  if (const std::string* cell = trace.catalog.FindCell(location.file)) {
    return std::make_unique<std::istringstream>(*cell);
  }
  const std::string path = SourcePath(trace, location);
  if (StateOf(trace, path) != SourceState::kAsItRan) return nullptr;
  return std::make_unique<std::ifstream>(path);
}

}  // namespace

std::string SourcePath(const Trace& trace, const SourceLine& location) {
  std::string_view file = location.file;
  if (file.starts_with('/') || file.starts_with('<') || trace.process.directory.empty()) {
    return std::string(file);
  }
  if (file.starts_with("./")) file.remove_prefix(2);
  return trace.process.directory + "/" + std::string(file);
}

std::vector<NumberedLine> ReadSource(const Trace& trace, const SourceLine& location,
                                     uint32_t context) {
  const std::unique_ptr<std::istream> file = Open(trace, location);
  if (file == nullptr) return {};
  std::vector<NumberedLine> lines;
  std::string text;
  for (uint64_t number = 1;
       number <= uint64_t{location.line} + context && std::getline(*file, text); ++number) {
    if (number + context < location.line) continue;
    text.erase(std::min(text.find_last_not_of(" \t\r") + 1, kLongestLine));
    std::ranges::replace(text, '\t', ' ');
    lines.push_back({static_cast<uint32_t>(number), text});
  }
  return lines;
}

bool WasEdited(const Trace& trace, const SourceLine& location) {
  return StateOf(trace, SourcePath(trace, location)) == SourceState::kEdited;
}

}  // namespace tfmemtrace::report
