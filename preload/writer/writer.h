// The writer's loop: drains the ring into the ledger, and writes a tick at regular times.
#pragma once

#include <atomic>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "preload/writer/compaction/size_cap.h"
#include "preload/writer/encoder.h"
#include "preload/writer/footprint/footprint.h"
#include "preload/writer/frame_backlog.h"
#include "preload/writer/interval_control.h"
#include "preload/writer/keepers/keeper_search.h"
#include "preload/writer/ledger.h"
#include "preload/writer/modules.h"
#include "preload/writer/system/system_probe.h"
#include "preload/writer/trace_file.h"

namespace tfmemtrace {

// Set before a call of Channel::WakeWriter.
struct WriterRequests {
  std::atomic<bool> finish = false;
  std::atomic<bool> detach = false;  // With `finish`: the process goes on.
  std::atomic<bool> checkpoint = false;
  std::atomic<bool> flush = false;          // A tick at once, even in a small process.
  std::atomic<uint64_t> phase_start = 0;    // Ticks come faster after it, as at the process's.
  std::atomic<const char*> path = nullptr;  // From the writer, once there is a trace.
};

class Writer {
 public:
  // A process that never holds this much is a helper, and leaves no trace.
  static constexpr uint64_t kWorthTracingBytes = 4 << 20;

  Writer(WriterRequests& requests, bool forked);

  // Returns when the trace ends, with the line to print, if any.
  const std::string& Run();

 private:
  enum class Cut {
    kPast,  // The kernel's figures would belong to a later time.
    kNow,
    kRoutine,  // Now, but nobody waits for it.
  };

  bool RunRound(uint64_t now, bool woken);
  void Drain();
  void Consume(const void* record);
  void Free(uint32_t slot);
  void Fail(const Record<FailureEvent>& record);
  void AdaptInterval(uint64_t now);
  void FindKeepers(uint64_t now, bool walked);

  bool IsStarting(uint64_t now) const;
  bool IsTickFull() const;
  void CutTick(uint64_t time, Cut cut);
  bool ReadSystem();
  void WriteTick(Cut cut);
  void RefreshDefinitions();
  void Define(Site& site);
  void PollTotals();
  void FlushIfLarge();
  void Flush();
  void Stop(const std::string& reason);

  WriterRequests& requests_;
  Ledger ledger_;
  Footprint footprint_;
  ModuleTable modules_;
  SystemProbe probe_;
  IntervalControl interval_;
  Encoder encoder_;
  FrameBacklog frames_;
  TraceFile file_;
  SizeCap cap_{file_, ledger_, frames_};
  KeeperSearch keepers_;

  Tick tick_;  // The next one, as far as it is known.
  std::vector<Totals> written_totals_;
  std::bitset<framing::kMaxMemories> defined_measured_;
  uint64_t written_interval_ = 0;
  uint64_t written_cpu_time_ = 0;
  uint64_t old_bytes_ = 0;
  uint64_t job_resident_ = 0;
  uint64_t peak_rss_ = 0;
  uint64_t peak_usage_ = 0;
  uint32_t last_round_ = 0;
  uint64_t last_tick_ = 0;
  uint64_t next_tick_ = 0;
  uint64_t flush_by_ = 0;
  uint64_t next_urgent_tick_ = 0;
  uint64_t next_thread_check_ = 0;
  std::optional<uint64_t> last_import_;
  bool worth_tracing_ = false;  // False while the process may be a helper, which leaves no trace.
  bool was_pulse_ = false;
  bool urgent_ = false;
  bool may_exec_ = false;
  bool stopped_ = false;
  std::string final_message_;
};

}  // namespace tfmemtrace
