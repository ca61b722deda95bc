// How a trace file wraps the messages of trace.proto. The preload and the tools share this file.
//
//   file  = FileHeader chunk*
//   chunk = ChunkHeader, then one zstd frame with content size and checksum that holds a Chunk
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tfmemtrace::framing {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::string_view kExtension = ".tfmt";

// Rises only for a change that older readers would misread. A new field does not need it.
inline constexpr uint32_t kVersion = 1;

// Readers refuse what exceeds these, so a hostile file cannot exhaust their memory.
inline constexpr size_t kMaxChunkBytes = 4 << 20;  // Before and after compression.
inline constexpr size_t kMaxNativeDepth = 128;
inline constexpr size_t kMaxPythonDepth = 512;
inline constexpr size_t kMaxTextBytes = 4096;
inline constexpr uint32_t kMaxMemories = 256;

struct FileHeader {
  std::array<char, 8> magic = {'\x89', 'T', 'F', 'M', 'T', '\r', '\n', '\x1a'};
  uint32_t version = kVersion;
};
static_assert(sizeof(FileHeader) == 12);

struct ChunkHeader {
  std::array<char, 4> magic = {'\xc7', 'C', 'H', 'K'};  // Lets a reader resume after damage.
  uint32_t size = 0;                                    // Of the zstd frame.
};
static_assert(sizeof(ChunkHeader) == 8);

// The value of the UNAVAILABLE note for `cupti`, until the driver starts it.
inline constexpr std::string_view kCudaNotInitialised = "the process did not initialise CUDA";

}  // namespace tfmemtrace::framing
