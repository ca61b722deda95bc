// Groups sites by who answers for their bytes. One leak is often thousands of native stacks.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tools/analysis/model/python_code.h"
#include "tools/analysis/model/series.h"
#include "tools/trace/native_code.h"
#include "tools/trace/stage_families.h"

namespace tfmemtrace {

enum class Subsystem { kData, kKeras, kSession, kFunction, kEager, kPython, kNative, kAllocator };

// As JSON has it: "tf.data", "keras" and so on.
std::string_view SubsystemName(Subsystem subsystem);

struct OwnerKey {
  uint32_t memory = 0;
  Subsystem subsystem = Subsystem::kNative;
  std::optional<SourceLine> location;
  Id holder = 0;           // A tf.data stage, which may stand for its StageFamily.
  bool importing = false;  // What a library keeps from being imported.
  std::string_view code;   // Without a location: a native function or library, if known.

  auto operator<=>(const OwnerKey&) const = default;
};

struct Owner : OwnerKey {
  std::vector<uint32_t> sites;
  Series series;
  Level at_peak;  // Of its memory.
};

struct Attribution {
  const Trace& trace;
  const PythonCode& python;
  NativeCode& native;
  const std::vector<StageFamily>& growing_families;
  std::optional<SourceLine> leaking_sessions;  // The line that opens ever more sessions.
};

// Every site belongs to exactly one owner.
std::vector<Owner> FindOwners(const Attribution& attribution);

// The Python stack that says most about a site: its own, or else its step's. 0 if none.
Id PythonStackOf(const Site& site);

}  // namespace tfmemtrace
