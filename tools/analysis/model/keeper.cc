#include "tools/analysis/model/keeper.h"

#include <fmt/core.h>

namespace tfmemtrace {
namespace {

// What Python has no syntax for is in angle brackets, as in its own "f.<locals>.g".
std::string StepText(const Step& step, const Step* before) {
  const std::string_view name = step.name.empty() ? "?" : step.name;
  switch (step.kind) {
    case ReferenceKind::kModule:
      return name == "__main__" ? "" : std::string(name);
    case ReferenceKind::kFrame:
      return std::string(name);
    case ReferenceKind::kOutside:
      return fmt::format("<unnamed {}>", ShortType(step.type));
    case ReferenceKind::kAttribute:
      return fmt::format(".{}{}", name, step.repeated ? "…" : "");
    case ReferenceKind::kItem:
      return "[…]";
    case ReferenceKind::kKey:
      return ".keys()[…]";
    case ReferenceKind::kLocal:
      return fmt::format(".<locals>.{}", name);
    case ReferenceKind::kClosure:
      return fmt::format(".<closure>.{}", name);
    case ReferenceKind::kFar:
      return before != nullptr && before->repeated ? "" : "…";
    default:
      const bool in_cache = before != nullptr && ShortType(before->type) == "_lru_cache_wrapper";
      return fmt::format(".<{}>{}", in_cache ? "cache" : ShortType(step.type),
                         step.repeated ? "…" : "");
  }
}

}  // namespace

std::string PathText(std::span<const Step> path) {
  if (!path.empty() && path[0].kind == ReferenceKind::kGarbage) return "<unreachable cycle>";
  std::string text;
  for (size_t i = 0; i < path.size(); ++i) {
    text += StepText(path[i], i > 0 ? &path[i - 1] : nullptr);
  }
  if (text.starts_with('.')) return text.substr(1);
  return text.empty() || text.starts_with('[') ? "globals()" + text : text;
}

}  // namespace tfmemtrace
