// Any bytes are a log: reading and showing them must not fail, nor put controls on a terminal.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "tools/logs/reader.h"
#include "tools/logs/render.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tfmemtrace::logs::LogReader reader;
  reader.Feed({reinterpret_cast<const char*>(data), size});
  const tfmemtrace::logs::Events events = reader.Finish();
  const std::string shown = RenderText(events, tfmemtrace::Terminal{}) + RenderJson(events);
  const auto control = [](unsigned char c) { return c < ' ' && c != '\n'; };
  if (std::any_of(shown.begin(), shown.end(), control)) std::abort();
  return 0;
}
