// Decides when to walk Python's objects, and runs each walk on a thread of its own, so that the
// writer never waits for the GIL.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "preload/base/duty_cycle.h"
#include "preload/python/keepers/walk.h"
#include "preload/writer/keepers/pile_up.h"
#include "preload/writer/keepers/survivors.h"

namespace tfmemtrace {

// As in trace.proto.
struct FinishedWalk {
  uint64_t time;
  python::keepers::Outcome outcome;
  std::vector<python::keepers::Reference> references;
  std::vector<KeptBlock> blocks;
};

class KeeperSearch {
 public:
  KeeperSearch();
  ~KeeperSearch();

  void Observe(uint64_t live) { pile_up_.Observe(live); }

  // Starts a walk if one is due. What grew before `since` was imports, and `room` is what the job
  // has left below its limit.
  void Consider(const Ledger& ledger, uint64_t now, uint64_t since, uint64_t room);

  bool is_walking() const { return job_ != nullptr; }

  // Once it is true, drain the ring, which has the walk's names, and then call Finish.
  bool has_result() const { return job_ && job_->done.load(std::memory_order_acquire); }
  std::optional<FinishedWalk> Finish(const Ledger& ledger, uint64_t now);

 private:
  struct Job {
    Survivors survivors;
    std::vector<python::keepers::AddressRange> heap;
    std::vector<python::keepers::Reference> references;
    python::keepers::Request request;
    python::keepers::Outcome outcome;
    pthread_t thread;
    std::atomic<bool> done;
  };

  static void* Run(void* job);

  uint64_t AllowedPause(uint64_t now) const;
  std::optional<Survivors> FindSurvivors(const Ledger& ledger, uint64_t now, uint64_t since);
  void Start(Survivors survivors, uint64_t pause, uint64_t room);

  bool enabled_;
  PileUp pile_up_;
  uint64_t next_record_ = 0;
  uint64_t next_look_ = 0;
  uint64_t span_;        // The shortest rise that the next walk needs.
  uint64_t paused_ = 0;  // So far, in microseconds.
  DutyCycle looks_;      // Held to the same share of the run as walks.
  std::unique_ptr<Job> job_;
};

}  // namespace tfmemtrace
