// What the readings of a whole device add to the recorded calls: growth that no hook saw, and the
// room that the rest of the device leaves.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/analysis/model/finding.h"

namespace tfmemtrace {

// Findings, with their diagnoses, for growth on a device that `others` do not explain.
std::vector<Finding> JudgeDevices(const Process& process, std::span<const Finding> others);

// Why a device that looks level may not be, or nothing.
std::string DoubtAboutDevices(const Process& process);

struct DeviceRoom {
  std::string name;  // "cuda:0"
  double size = 0;
  double free = 0;
};

// How much more the finding's memory can get before its device is full. Nothing if it is not on a
// device, or the device's size is unknown.
std::optional<DeviceRoom> RoomOnDevice(const Finding& finding);

}  // namespace tfmemtrace
