#include "proto/reader.h"

#include <fmt/core.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "proto/framing.h"

namespace tfmemtrace::proto {
namespace {

using framing::ChunkHeader;
using framing::FileHeader;

constexpr uint64_t kNowhere = 0;

// False chunk headers make the reader try the same bytes again and again. This bounds that work.
constexpr uint64_t kMostWastedBytes = uint64_t{1} << 30;

template <typename Header>
std::string BytesOf(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

void Require(bool holds, std::string_view what) {
  if (!holds) throw FormatError(fmt::format("it exceeds the limit on {}", what));
}

void CheckLimits(const Chunk& chunk) {
  for (const Text& text : chunk.texts()) {
    Require(text.value().size() <= framing::kMaxTextBytes, "the length of a name");
  }
  for (const Site& site : chunk.sites()) {
    Require(static_cast<size_t>(site.addresses_size()) <= framing::kMaxNativeDepth, "stack depth");
    Require(site.memory() < framing::kMaxMemories, "pools and devices");
  }
  for (const Memory& memory : chunk.memories()) {
    Require(memory.id() < framing::kMaxMemories, "pools and devices");
  }
}

}  // namespace

Reader::Reader(std::istream& input)
    : input_(input), decompressor_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  std::string bytes;
  const bool whole = ReadAt(0, bytes, sizeof(FileHeader));
  if (bytes.empty()) throw FormatError("it is empty");
  if (!BytesOf(FileHeader().magic).starts_with(bytes.substr(0, sizeof(FileHeader::magic)))) {
    throw FormatError("it is not a tfmemtrace trace");
  }
  FileHeader header;
  if (whole) std::memcpy(&header, bytes.data(), sizeof header);
  if (header.version > framing::kVersion) {
    throw FormatError(
        fmt::format("its format version is {}, and this tfmemtrace reads up to {}: upgrade it",
                    header.version, framing::kVersion));
  }
  position_ = sizeof header;
}

bool Reader::Next(Chunk& chunk) {
  for (uint64_t start = position_; start != kNowhere; start = FindMagic(start + 1)) {
    if (const uint64_t end = TryChunkAt(start, chunk); end != kNowhere) {
      CheckLimits(chunk);
      gaps_ += start != position_ ? 1 : 0;
      position_ = end;
      return true;
    }
  }
  torn_ = ReadAt(position_, compressed_, 1);
  return false;
}

bool Reader::ReadAt(uint64_t position, std::string& bytes, size_t size) {
  if (position != cursor_ || !input_) {  // A seek drops the stream's buffer.
    input_.clear();
    input_.seekg(static_cast<std::streamoff>(position));
  }
  bytes.resize(size);
  input_.read(bytes.data(), static_cast<std::streamsize>(size));
  bytes.resize(input_.gcount());
  cursor_ = position + bytes.size();
  return bytes.size() == size;
}

uint64_t Reader::TryChunkAt(uint64_t position, Chunk& chunk) {
  ChunkHeader header;
  if (!ReadAt(position, compressed_, sizeof header)) return kNowhere;
  std::memcpy(&header, compressed_.data(), sizeof header);
  if (header.magic != ChunkHeader().magic || header.size > framing::kMaxChunkBytes) return kNowhere;
  const bool whole = ReadAt(position + sizeof header, compressed_, header.size);
  const uint64_t size = ZSTD_getFrameContentSize(compressed_.data(), compressed_.size());
  if (whole && size <= framing::kMaxChunkBytes) {
    plain_.resize(size);
    const size_t made = ZSTD_decompressDCtx(decompressor_.get(), plain_.data(), plain_.size(),
                                            compressed_.data(), compressed_.size());
    if (size != 0 && made == size && chunk.ParseFromString(plain_)) return cursor_;
    wasted_ += size;
  }
  if (whole) wasted_ += header.size;
  Require(wasted_ <= kMostWastedBytes, "damaged chunks");
  return kNowhere;
}

uint64_t Reader::FindMagic(uint64_t from) {
  constexpr size_t kWindow = 4096;
  const std::string magic = BytesOf(ChunkHeader().magic);
  for (std::string window;; from += kWindow - magic.size()) {
    const bool full = ReadAt(from, window, kWindow);
    if (const size_t found = window.find(magic); found != std::string::npos) return from + found;
    if (!full) return kNowhere;
  }
}

std::string FrameChunk(const Chunk& chunk) {
  const std::string plain = chunk.SerializeAsString();
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> compressor(ZSTD_createCCtx(),
                                                                      ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(plain.size()), '\0');
  frame.resize(
      ZSTD_compress2(compressor.get(), frame.data(), frame.size(), plain.data(), plain.size()));
  return BytesOf(ChunkHeader{.size = static_cast<uint32_t>(frame.size())}) + frame;
}

std::string FrameFile() { return BytesOf(FileHeader()); }

}  // namespace tfmemtrace::proto
