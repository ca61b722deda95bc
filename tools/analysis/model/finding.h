// What the analysis says about one owner.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/analysis/model/facts.h"
#include "tools/analysis/model/keeper.h"
#include "tools/analysis/model/pipeline.h"
#include "tools/analysis/model/process.h"

namespace tfmemtrace {

// In the order in which findings are listed. An inconclusive finding is a suspect: it may be
// growing, but that is not proven.
enum class Verdict { kGrowing, kFragmented, kPlateau, kSteady, kInconclusive };

// As JSON has it: "growing" and so on.
std::string_view VerdictName(Verdict verdict);

// Where a cause lies.
enum class Scope {
  kLine,           // At the finding's line, or in what that uses.
  kSomeReference,  // In whatever refers to the line's results. A keeper would say what.
  kCall,           // It keeps all that a call made, even what no walk can follow.
  kAnyLine,        // It keeps the blocks of whichever lines run, and they are one finding.
};

struct Diagnosis {
  std::string_view cause;  // As docs/diagnoses.md has it. Empty if the trace shows none.
  std::string title;
  std::vector<Fact> facts;
  std::string why;
  std::string fix;
  Scope scope = Scope::kLine;
  std::optional<SourceLine> source;  // The line to fix, if it allocates none of the bytes.
};

// Growth in the job's own units.
struct Pace {
  std::string unit;  // A mark's label without its numbers, such as "epoch", or else "step".
  double bytes = 0;
  std::optional<SourceLine> line;  // What runs the steps.
};

struct Finding {
  // It grows over time, so that its rate can be added up and projected.
  bool HasRate() const { return verdict == Verdict::kGrowing && !sudden; }
  // So does what malloc keeps, if that creeps up. It is no leak, but leads to the same limit.
  bool NearsLimit() const {
    return HasRate() || (verdict == Verdict::kFragmented && bytes_per_second > 0);
  }
  // One finding for each line that allocates.
  std::span<const Finding> Lines() const { return parts.empty() ? std::span(this, 1) : parts; }

  Verdict verdict = Verdict::kGrowing;
  const Process* process = nullptr;
  OwnerKey owner;
  Series series;
  size_t onset = 0;  // The point where it began to grow.
  Window rise;       // Where it grew at its present rate.
  size_t seen = 0;   // The point that `bytes` belong to.
  double bytes = 0;
  double bytes_error = 0;  // Two standard deviations of sampling error.
  double bytes_per_second = 0;
  std::optional<double> room_left;  // If it grows by filling blocks that were allocated before.
  bool sudden = false;              // Allocated in the last moments of a process that died.
  bool falls_back = false;          // See Trend.
  bool is_side_effect = false;      // Another finding may be all of its cause.
  size_t lines = 1;                 // More if the growth shows only in the sum of several owners.
  bool blames_caller =
      false;  // None of those lines has much of it, so the location is their caller.
  std::vector<Holding> sites;  // Each with its part of the rise, the largest first.
  Pipeline pipeline;           // Empty outside tf.data.
  std::vector<Pace> paces;     // The largest first.
  std::vector<Doubt> doubts;
  Diagnosis diagnosis;
  const Walk* walk = nullptr;   // The one that says most about these bytes.
  std::vector<Keeper> keepers;  // The largest first.
  std::vector<Finding> parts;   // Likewise: what was joined. Empty if `owner` allocates it all.
};

// "train.py:20"
std::string ShortLocation(const SourceLine& line);

// Where an owner's bytes come from, as a phrase: its short location if it has one.
std::string Whereabouts(const OwnerKey& owner);

}  // namespace tfmemtrace
