#include "proto/reader.h"

#include <fmt/core.h>
#include <zstd.h>

#include <cstring>
#include <string_view>

#include "proto/framing.h"

namespace tfmemtrace::proto {
namespace {

using framing::ChunkHeader;
using framing::FileHeader;

constexpr uint64_t kNowhere = 0;

constexpr uint64_t kParsedBytesBetweenReleases = 1 << 20;

template <typename Header>
std::string BytesOf(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

void CheckNames(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    RequireWithinLimit(name.size() <= framing::kMaxTextBytes, "the length of a name");
  }
}

void CheckMemory(uint32_t id) {
  RequireWithinLimit(id < framing::kMaxMemories, "pools and devices");
}

void CheckSymbols(const Symbols& module) {
  for (const Symbols::Address& address : module.addresses()) {
    RequireWithinLimit(address.symbols_size() <= int{kMaxInlinedCalls}, "stack depth");
    for (const Symbols::Symbol& symbol : address.symbols()) {
      CheckNames({symbol.function(), symbol.file()});
    }
  }
}

void CheckLimits(const Chunk& chunk) {
  if (const Process& process = chunk.process(); chunk.has_process()) {
    CheckNames({process.run(), process.host(), process.executable(), process.directory(),
                process.allocator()});
  }
  for (const Text& text : chunk.texts()) CheckNames({text.value()});
  for (const Module& module : chunk.modules()) CheckNames({module.path(), module.build_id()});
  for (const Note& note : chunk.notes()) CheckNames({note.name(), note.value()});
  for (const Graph& graph : chunk.graphs()) CheckNames({graph.function()});
  for (const Node& node : chunk.nodes()) CheckNames({node.name(), node.type()});
  for (const Memory& memory : chunk.memories()) CheckMemory(memory.id());
  for (const Symbols& module : chunk.symbols()) CheckSymbols(module);
  for (const Site& site : chunk.sites()) {
    RequireWithinLimit(site.addresses_size() <= int{framing::kMaxNativeDepth}, "stack depth");
    CheckMemory(site.memory());
  }
  RequireWithinLimit(chunk.pulse().time() <= kMaxTime, "the length of a run");
  for (const Tick& tick : chunk.ticks()) {
    RequireWithinLimit(tick.time() <= kMaxTime, "the length of a run");
    for (const Totals& totals : tick.totals()) CheckMemory(totals.memory());
    for (const Peak& peak : tick.peaks()) CheckMemory(peak.memory());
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
  for (uint64_t start = position_; start != kNowhere; start = ResumeAfter(start)) {
    if (const uint64_t end = TryChunkAt(start, chunk); end != kNowhere) {
      kDecompressedBytes.Check(decompressed_ += plain_.size(), end);
      CheckLimits(chunk);
      gaps_ += start > position_ ? 1 : 0;
      position_ = end;
      return true;
    }
  }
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
    if (size != 0 && made == size && Parse(chunk)) return cursor_;
    // What is not a Chunk may still have been parsed almost to its end.
    if (made == size) kDecompressedBytes.Check(decompressed_ += size, cursor_);
    wasted_ += size;
  }
  // A header that asks for more than there is counts too, but not at the tail of a growing file,
  // which is tried at every call.
  if (whole || position != position_) wasted_ += header.size;
  kWastedBytes.Check(wasted_, position);
  return kNowhere;
}

bool Reader::Parse(Chunk& chunk) {
  // A message keeps the most that each of its fields ever held, up to 100 times the bytes parsed.
  parsed_since_release_ += plain_.size();
  if (parsed_since_release_ > kParsedBytesBetweenReleases) {
    chunk = Chunk();
    parsed_since_release_ = plain_.size();
  }
  return chunk.ParseFromString(plain_);
}

// A chunk that lacked its last bytes may have been made whole, by chance, by the magic of one that
// was appended. So the first search starts a little way back.
uint64_t Reader::ResumeAfter(uint64_t failed) {
  const uint64_t found =
      failed == position_ ? FindMagic(failed + 1 - sizeof(ChunkHeader::magic)) : failed;
  return found != failed ? found : FindMagic(failed + 1);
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
  thread_local const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> compressor(
      ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(plain.size()), '\0');
  frame.resize(
      ZSTD_compress2(compressor.get(), frame.data(), frame.size(), plain.data(), plain.size()));
  return BytesOf(ChunkHeader{.size = static_cast<uint32_t>(frame.size())}) + frame;
}

std::string FrameFile() { return BytesOf(FileHeader()); }

}  // namespace tfmemtrace::proto
