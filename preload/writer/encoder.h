// Builds one Chunk of proto/trace.proto with protozero. libprotobuf would clash with TensorFlow's.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "preload/channel/events.h"
#include "preload/writer/keepers/keeper_search.h"
#include "preload/writer/ledger.h"
#include "preload/writer/modules.h"
#include "preload/writer/system/system_probe.h"
#include "proto/trace_schema.h"

namespace tfmemtrace {

struct ProcessFacts {
  std::string run;
  std::string host;
  uint32_t pid;
  uint32_t parent_pid;
  uint64_t start_unix_ms;
  std::string executable;
  std::string directory;
  bool late;
  bool forked;
  bool exact;
  std::string allocator;
  std::string kill_counter;
};

struct Totals {
  bool operator==(const Totals&) const = default;
  MemoryId memory;
  int64_t in_use;
  int64_t peak_in_use;
  int64_t reserved;
  int64_t limit;
  DeviceReading device;
};

using Counts = std::map<std::tuple<Counter, Id, Id>, int64_t>;  // By counter, frame and stage.

struct Tick {
  uint64_t time = 0;
  Changes changes;  // Every site in it has an id.
  std::optional<Ages> ages;
  std::map<uint32_t, uint64_t> untouched;  // By site id.
  std::optional<SystemSample> system;
  std::vector<Totals> totals;
  Counts counts;
  std::optional<FailedAllocation> failure;
  uint32_t failure_site = 0;
  uint64_t cpu_time = 0;
  uint64_t sample_interval = 0;
  uint64_t lost_allocations = 0;
  uint64_t lost_bytes = 0;
  uint64_t lost_other = 0;
};

using schema::EndReason;

class Encoder {
 public:
  void Add(const ProcessFacts& process);
  void Add(const Record<TextEvent>& record) { AddText(record.event.id, record.text()); }
  void Add(const FrameEvent& frame);
  void Add(const Record<OpEvent>& record);
  void Add(const Record<StageEvent>& record);
  void Add(const Record<NoteEvent>& record);
  void Add(const Record<NodeEvent>& record);
  void Add(const Record<GraphEvent>& record);
  void Add(MemoryId id, const MemoryDescription& memory);
  void Add(Tick& tick);
  void AddPulse(uint64_t time, const SystemSample& system);
  void Add(const FinishedWalk& walk);
  void Add(EndReason reason);

  // Gives the site its id, and so too the modules of its stack that have none yet.
  void Add(Site& site, ModuleTable& modules);

  const std::string& bytes() const { return bytes_; }
  void Clear() { bytes_.clear(); }

 private:
  void AddText(Id id, std::string_view text);
  void Add(Module& module);

  std::string bytes_;
  uint32_t last_site_ = 0;
  uint32_t last_module_ = 0;
};

}  // namespace tfmemtrace
