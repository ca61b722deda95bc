#include "tools/analysis/forecast.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace tfmemtrace {
namespace {

struct Room {
  std::string name;
  double limit = 0;
  double free = 0;
  uint32_t pid = 0;  // Whose it is. 0 for the memory that all processes of a host share.
  double bytes_per_second = 0;
};

Room RoomFor(const Finding& finding) {
  const Trace& trace = finding.process->trace;
  const Memory memory = finding.process->MemoryOf(finding.owner);
  Room room;
  if (const System& system = trace.points[finding.seen].system; memory.IsRam()) {
    room = {system.cgroup_limit ? "memory limit" : "RAM", system.limit,
            system.limit - system.usage};
  }
  if (const auto track = trace.totals.find(finding.owner.memory); track != trace.totals.end()) {
    const Totals totals = track->second.At(finding.seen);
    // A step needs its working set again, on top of what has leaked by then.
    const double free = static_cast<double>(totals.limit) - totals.peak_in_use;
    if (totals.limit != 0 && (room.limit == 0 || free < room.free)) {
      room = {"limit of " + memory.name, static_cast<double>(totals.limit), free,
              trace.process.pid};
    }
  }
  room.free = std::max(room.free, 0.0);
  return room;
}

}  // namespace

void AddForecasts(Analysis& analysis) {
  std::map<std::tuple<std::string, uint32_t, std::string>, Room> rooms;
  for (const Finding& finding : analysis.findings) {
    if (!finding.HasRate()) continue;
    analysis.bytes_per_second += finding.bytes_per_second;
    const Room room = RoomFor(finding);
    if (room.limit == 0) continue;
    const std::string& host = finding.process->trace.process.host;
    Room& filling = rooms.try_emplace({host, room.pid, room.name}, room).first->second;
    filling.bytes_per_second += finding.bytes_per_second;
  }
  for (const auto& [key, room] : rooms) {
    const double seconds = room.free / room.bytes_per_second;
    if (!analysis.forecast || seconds < analysis.forecast->seconds) {
      analysis.forecast = {seconds, room.limit, room.name};
    }
  }
}

}  // namespace tfmemtrace
