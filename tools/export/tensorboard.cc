// TensorBoard's event file: records as in TensorFlow's record_writer.h, each holding an Event of
// its event.proto.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "tools/common/text.h"
#include "tools/common/units.h"
#include "tools/export/formats.h"

namespace tfmemtrace::exports {
namespace {

using protozero::pbf_writer;

namespace event {
enum : uint8_t { kWallTime = 1, kStep, kFileVersion, kSummary = 5 };
}
namespace summary {
enum : uint8_t { kValue = 1 };
}
namespace value {
enum : uint8_t { kTag = 1, kSimpleValue };
}

// CRC-32C, which is not zlib's CRC.
uint32_t MaskedChecksum(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82f63b78U);
  }
  return std::rotr(~crc, 15) + 0xa282ead8U;
}

template <typename Number>
std::string LittleEndian(Number number) {
  std::string bytes;
  for (size_t i = 0; i < sizeof number; ++i) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

std::string Record(const std::string& data) {
  const std::string length = LittleEndian<uint64_t>(data.size());
  return length + LittleEndian(MaskedChecksum(length)) + data + LittleEndian(MaskedChecksum(data));
}

// Bytes by tag.
std::map<std::string, double> ScalarsAt(const Process& process, size_t point) {
  const Trace& trace = process.trace;
  std::map<std::string, double> scalars;
  for (const Owner& owner : process.owners) {
    scalars[fmt::format("live_MiB/{}", SubsystemName(owner.subsystem))] +=
        owner.series[point].bytes;
  }
  for (const auto& [memory, track] : trace.totals) {
    const std::string pool = "pools_MiB/" + Printable(trace.catalog.MemoryOf(memory).name);
    const Totals totals = track.At(point);
    scalars[pool + "/in_use"] += totals.in_use;
    scalars[pool + "/reserved"] += totals.reserved;
  }
  if (const double rss = trace.points[point].system.rss; rss > 0) scalars["process_MiB/rss"] = rss;
  return scalars;
}

std::string EventAt(const Process& process, size_t point) {
  std::string bytes;
  pbf_writer message(bytes);
  message.add_double(event::kWallTime, process.trace.process.start + process.clock[point]);
  message.add_int64(event::kStep, std::llround(1000 * process.clock[point]));
  pbf_writer values(message, event::kSummary);
  for (const auto& [tag, size] : ScalarsAt(process, point)) {
    pbf_writer scalar(values, summary::kValue);
    scalar.add_string(value::kTag, tag);
    scalar.add_float(value::kSimpleValue, static_cast<float>(size / kMiB));
  }
  values.commit();
  return bytes;
}

// A label comes from the trace, so it must not choose a path.
std::string FolderOf(const Process& process) {
  std::string folder = process.label;
  std::ranges::replace_if(
      folder, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return folder;
}

}  // namespace

EventFile RenderEvents(const Process& process) {
  const ProcessInfo& info = process.trace.process;
  std::string version;
  pbf_writer message(version);
  message.add_double(event::kWallTime, info.start);
  message.add_string(event::kFileVersion, "brain.Event:2");
  EventFile file{fmt::format("{}/events.out.tfevents.{:.0f}.tfmemtrace.{}", FolderOf(process),
                             info.start, info.pid),
                 Record(version)};
  for (size_t point = 0; point < process.clock.size(); ++point) {
    file.bytes += Record(EventAt(process, point));
  }
  return file;
}

}  // namespace tfmemtrace::exports
