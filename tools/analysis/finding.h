// What the analysis says about one owner.
#pragma once

#include <string>
#include <vector>

#include "tools/analysis/pipeline.h"
#include "tools/analysis/process.h"

namespace tfmemtrace {

// In the order in which findings are listed.
enum class Verdict { kGrowing, kFragmented, kPlateau, kSteady, kInconclusive };

// As JSON has it: "growing" and so on.
std::string_view VerdictName(Verdict verdict);

// Something that the trace shows, such as {"traces", "100 at train.py:27"}.
struct Fact {
  std::string label;
  std::string text;
};

struct Diagnosis {
  std::string_view cause;  // As docs/diagnoses.md has it. Empty if the trace shows none.
  std::string title;
  std::vector<Fact> facts;
  std::string why;
  std::string fix;
};

struct Finding {
  // It grows over time, so that its rate can be added up and projected.
  bool HasRate() const { return verdict == Verdict::kGrowing && !sudden; }

  Verdict verdict = Verdict::kGrowing;
  const Process* process = nullptr;
  OwnerKey owner;
  Series series;
  Window rise;      // Where it grew.
  size_t seen = 0;  // The point that `bytes` belong to.
  double bytes = 0;
  double bytes_error = 0;  // Two standard deviations of sampling error.
  double bytes_per_second = 0;
  bool sudden = false;         // Allocated in the last moments of a process that died.
  size_t lines = 1;            // More if the growth shows only in the sum of several owners.
  std::vector<Holding> sites;  // Each with its part of the rise, the largest first.
  Pipeline pipeline;           // Empty outside tf.data.
  Diagnosis diagnosis;
};

// "train.py:20"
std::string ShortLocation(const SourceLine& line);

// Where an owner's bytes come from, as a phrase: its short location if it has one.
std::string Whereabouts(const OwnerKey& owner);

}  // namespace tfmemtrace
