#include "tools/common/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>

#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

spdlog::logger& Logger() {
  static spdlog::logger logger = [] {
    spdlog::logger made("tfmemtrace", std::make_shared<spdlog::sinks::stderr_sink_st>());
    made.set_pattern("%n: %v");
    return made;
  }();
  return logger;
}

}  // namespace

void LogInfo(std::string_view message) { Logger().info(Printable(message)); }
void LogWarning(std::string_view message) { Logger().warn("warning: " + Printable(message)); }
void LogError(std::string_view message) { Logger().error("error: " + Printable(message)); }

}  // namespace tfmemtrace
