// How much a trace may ask of its reader, beyond the sizes in framing.h. See docs/trace-format.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tfmemtrace::proto {

// The input is not a trace that this release can read. The text is a clause, without the path.
class FormatError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline constexpr size_t kMaxInlinedCalls = 64;           // At one address.
inline constexpr uint64_t kMaxTime = uint64_t{1} << 42;  // Over a century, in milliseconds.

inline void RequireWithinLimit(bool holds, std::string_view what) {
  if (!holds) throw FormatError("it exceeds the limit on " + std::string(what));
}

// A limit that grows with the file. A small file cannot ask for much, and a long run is not refused
// for being long.
struct Allowance {
  void Check(uint64_t used, uint64_t file_bytes) const {
    RequireWithinLimit(used <= base + per_file_byte * file_bytes, what);
  }

  std::string_view what;
  uint64_t base;
  uint64_t per_file_byte;
};

inline constexpr Allowance kDecompressedBytes = {"decompression", 16 << 20, 128};
// False chunk headers make the reader try the same bytes again and again.
inline constexpr Allowance kWastedBytes = {"damaged chunks", 256 << 20, 128};
inline constexpr Allowance kLoadedBytes = {"sites, frames and names", 128 << 20, 256};
// Each failed allocation takes a look at every site.
inline constexpr Allowance kSitesAtFailures = {"failed allocations", 64 << 20, 256};

}  // namespace tfmemtrace::proto
