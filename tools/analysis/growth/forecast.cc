#include "tools/analysis/growth/forecast.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "tools/analysis/growth/devices.h"
#include "tools/analysis/growth/overlap.h"

namespace tfmemtrace {
namespace {

struct Room {
  std::string name;
  double limit = 0;
  double free = 0;
  uint32_t pid = 0;  // Whose it is. 0 for the memory that all processes of a host share.
};

// It is a peak of the working set that reaches the limit, and not the level between two.
double RecentPeak(const Finding& finding) {
  const Process& process = *finding.process;
  const std::vector<Point>& points = process.trace.points;
  double peak = points[finding.seen].system.usage;
  const size_t middle = process.clock.PointWithin({finding.rise.first, finding.seen}, 0.5);
  for (size_t point = middle + 1; point <= finding.seen; ++point) {
    peak = std::max(peak, points[point].usage.high);
  }
  return peak;
}

Room RoomFor(const Finding& finding) {
  const Trace& trace = finding.process->trace;
  const Memory memory = finding.process->MemoryOf(finding.owner);
  Room room;
  if (const System& system = trace.points[finding.seen].system; memory.IsRam()) {
    room = {system.cgroup_limit ? "memory limit" : "RAM", system.limit,
            system.limit - RecentPeak(finding)};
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
  if (const auto device = RoomOnDevice(finding);
      device && (room.limit == 0 || device->free < room.free)) {
    room = {"limit of " + device->name, device->size, device->free, trace.process.pid};
  }
  room.free = std::max(room.free, 0.0);
  return room;
}

// A leak also leaves holes in the heap, and brings growth on other lines that is not proven yet.
// A slower footprint lowers nothing: the leak may only be filling room that others have freed.
double BeyondFindings(const std::vector<const Finding*>& growing, const FootprintRate& footprint) {
  const Sum found = SumInRamOf(footprint.host, growing);
  if (found.findings.empty()) return 0;
  return std::max(0.0, footprint.bytes_per_second - found.bytes_per_second);
}

}  // namespace

Outlook FindOutlook(std::span<const Finding> findings, const FootprintRate& footprint) {
  std::vector<const Finding*> growing;
  std::map<std::tuple<std::string, uint32_t, std::string>, std::vector<const Finding*>> by_room;
  for (const Finding& finding : findings) {
    if (!finding.NearsLimit()) continue;
    growing.push_back(&finding);
    const Room room = RoomFor(finding);
    if (room.limit == 0) continue;
    by_room[{finding.process->trace.process.host, room.pid, room.name}].push_back(&finding);
  }
  if (growing.empty()) return {};
  const Sum all = SumAtOnce(growing);
  const double beyond = BeyondFindings(growing, footprint);
  Outlook outlook{all.bytes_per_second + beyond, all.bytes_per_second,
                  all.findings.front()->process, all.findings.size() == growing.size()};
  for (const auto& [key, sharing] : by_room) {
    const Sum filling = SumAtOnce(sharing);
    const Room room = RoomFor(*filling.findings.front());
    // An array that is being filled stops when it is full.
    double most = 0;
    for (const Finding* finding : filling.findings) most += finding->room_left.value_or(room.limit);
    if (most < room.free) continue;
    const bool is_footprints = room.pid == 0 && std::get<0>(key) == footprint.host;
    const double seconds = room.free / (filling.bytes_per_second + (is_footprints ? beyond : 0));
    if (!outlook.forecast || seconds < outlook.forecast->seconds) {
      outlook.forecast = {seconds, room.limit, room.name};
    }
  }
  return outlook;
}

}  // namespace tfmemtrace
