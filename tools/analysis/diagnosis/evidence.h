// The questions that a rule may ask about a finding. Shares are of the bytes that it gained.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "tools/analysis/model/counts.h"
#include "tools/analysis/model/finding.h"

namespace tfmemtrace {

using Names = std::initializer_list<std::string_view>;

// A share that decides a matter.
inline constexpr double kMost = 0.5;

class Evidence {
 public:
  // `others` are all findings of the same process.
  Evidence(const Finding& finding, std::span<const Finding> others);

  // The sites that stand for a finding. Their native frames must have been resolved.
  static std::span<const Holding> Sample(const Finding& finding);

  const Finding& finding() const { return finding_; }
  const Process& process() const { return *finding_.process; }
  const Catalog& catalog() const { return process().trace.catalog; }
  bool Is(Subsystem subsystem) const { return finding_.owner.subsystem == subsystem; }

  double Share(const std::function<bool(const Site&)>& matches) const;

  // Allocated under a native function whose name contains one of `names`, and under none of
  // `except`.
  double ShareInNative(Names names, Names except = {}) const;

  // Allocated under a Python frame of a library whose "file:function" contains one of `names`.
  double ShareInLibrary(Names names) const;

  // The reference that keeps the largest part of the bytes, or null.
  const Keeper* keeper() const {
    return finding_.keepers.empty() ? nullptr : finding_.keepers.data();
  }

  // Whether most of what that keeps is at the end of a path that `matches`.
  bool MostPaths(const std::function<bool(const Path&)>& matches) const;

  // Whether the bytes are arrays, tensors or strings that Python code keeps, and not through a
  // thread or an object of TensorFlow's. Those may pile up as well, but are then not the cause.
  bool IsKeptAsData() const;

  // The value of `field` that has most bytes, other than 0.
  Id Commonest(Id Site::*field) const;

  // The tf.data stage in whose buffer the bytes wait, or 0, and its name.
  Id Buffer() const;
  std::string BufferName() const { return StageName(catalog().StageKind(Buffer())); }

  // The line whose count rose most while the finding grew, if it kept rising. The finding's own
  // line comes before others.
  std::optional<LineCount> Rising(Counter counter) const;

  // Whether the bytes are the stacks of threads that a tf.data stage or iterator started.
  bool IsThreadsOfPipeline() const;

  // Whether a count's line is among the user's frames in the finding's stacks, or the reverse.
  bool IsNear(const LineCount& count, Counter counter) const;

  // The first growing finding of the process that `matches`; this one is tried first.
  const Finding* FindGrowing(const std::function<bool(const Evidence&)>& matches) const;

  // The owner with most of the blocks that were allocated under a native function of `names`, if
  // such blocks pile up in step with the finding, on any line of its subsystem. Eager ops, Keras
  // and functions count as one. Blocks under a function of `except` do not count.
  std::optional<OwnerKey> GrowsInNative(Names names, Names except = {}) const;

  // With its highest value while the finding grew.
  fact::RisingCount AsFact(const LineCount& count) const;

 private:
  bool IsInNative(uint32_t site, Names names) const;
  double ShareOfSites(const std::function<bool(uint32_t)>& matches) const;

  const Finding& finding_;
  std::span<const Finding> others_;
};

}  // namespace tfmemtrace
