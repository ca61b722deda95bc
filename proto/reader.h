// Reads a trace chunk by chunk. It takes the file as it is: cut short, damaged, or still growing.
// The offline tools also write through here, to pack a trace or to make one up.
#pragma once

#include <cstdint>
#include <istream>
#include <memory>
#include <string>

#include "proto/limits.h"
#include "proto/trace.pb.h"

struct ZSTD_DCtx_s;

namespace tfmemtrace::proto {

class Reader {
 public:
  // Checks the file's header. `input` must be seekable. Throws FormatError.
  explicit Reader(std::istream& input);

  // The next whole chunk, or false if there is none yet. Skips over damage. Throws FormatError for
  // a sound chunk that exceeds the limits of framing.h or limits.h.
  bool Next(Chunk& chunk);

  // The number of damaged stretches before the last chunk read.
  uint64_t gaps() const { return gaps_; }

  // Just after the last whole chunk.
  uint64_t position() const { return position_; }

 private:
  bool ReadAt(uint64_t position, std::string& bytes, size_t size);
  bool Parse(Chunk& chunk);

  // These three return a position in the file, or kNowhere: where the chunk ends, or the magic is.
  uint64_t TryChunkAt(uint64_t position, Chunk& chunk);
  uint64_t ResumeAfter(uint64_t failed);
  uint64_t FindMagic(uint64_t from);

  std::istream& input_;
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> decompressor_;
  uint64_t position_ = 0;
  uint64_t cursor_ = 0;  // Where `input_` stands.
  uint64_t gaps_ = 0;
  uint64_t wasted_ = 0;
  uint64_t decompressed_ = 0;
  uint64_t parsed_since_release_ = 0;
  std::string compressed_;
  std::string plain_;
};

// The bytes that add `chunk` to the end of a trace.
std::string FrameChunk(const Chunk& chunk);

// The bytes that start a trace.
std::string FrameFile();

}  // namespace tfmemtrace::proto
