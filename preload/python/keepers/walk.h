// Finds the references that keep sampled blocks alive, by a walk of Python's objects.
//
// The walk only reads. It runs no Python code and changes no reference count. docs/guarantees.md
// says what it costs and what it records.
#pragma once

#include <cstdint>
#include <span>

#include "preload/base/hash.h"
#include "proto/trace_schema.h"

namespace tfmemtrace::python::keepers {

inline constexpr uint64_t kLongestPauseMilliseconds = 500;
inline constexpr uint32_t kMostTargets = 2048;

// A block whose keeper is wanted.
struct Target {
  uintptr_t start = 0;
  uint64_t size = 0;
  uint32_t site = 0;          // Equal for the targets of one site, and less than kMostTargets.
  bool is_left_over = false;  // Its code has stopped leaving blocks, as start-up does.
  uint32_t holder = 0;        // The result: a Reference, counted from 1. 0 if none was found.
  uint32_t hops = 0;          // Native pointers between that object and the block.
  bool of_users = false;      // That object was found before the search came to the libraries.
};

struct AddressRange {
  uintptr_t start = 0;
  uintptr_t end = 0;
};

// As in trace.proto.
struct Reference {
  uint32_t from = 0;
  schema::ReferenceKind kind{};
  Id name = 0;
  Id type = 0;
  uint64_t length = 0;
  uint32_t thread = 0;
  uint32_t views = 0;
};

struct Request {
  std::span<Target> targets;  // By address.
  // Where native pointers may be followed, by address. Its blocks must have glibc's headers.
  std::span<const AddressRange> heap;
  std::span<Reference> references;  // Room for the result.
  uint64_t pause_milliseconds = 0;  // For how long it may have the GIL.
  uint64_t spare_bytes = 0;         // What the walk may take of memory.
  bool exhaustive = false;          // Go on when the targets are explained.
};

struct Outcome {
  const char* refusal = nullptr;  // A clause for users, if the walk may not be made now.
  uint64_t pause_microseconds = 0;
  uint64_t objects = 0;
  uint32_t threads = 0;
  uint32_t references = 0;
  schema::WalkReach reach{};
};

// Call once, after FindInterpreter has succeeded.
void Initialize();

bool HasPython();

// Why this interpreter can never be walked, as a clause for users, or null.
const char* Unsupported();

// Takes the GIL. Call it on a thread of its own: if Python shuts down meanwhile, it ends or hangs
// that thread, as it does a daemon thread.
Outcome Walk(const Request& request);

}  // namespace tfmemtrace::python::keepers
