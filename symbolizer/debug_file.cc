#include "symbolizer/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fmt/core.h>
#include <zlib.h>

#include <filesystem>
#include <string>

namespace tfmemtrace {
namespace {

namespace fs = std::filesystem;

std::optional<ElfFile> OpenIfBuildId(const std::string& path, std::string_view build_id) {
  ElfFile file(path);
  if (file.problem().empty() && file.BuildId() == build_id) return file;
  return std::nullopt;
}

std::optional<ElfFile> OpenIfChecksum(const std::string& path, uint32_t checksum) {
  ElfFile file(path);
  if (!file.problem().empty()) return std::nullopt;
  size_t size = 0;
  const char* bytes = elf_rawfile(file.elf(), &size);
  if (bytes != nullptr && crc32_z(0, reinterpret_cast<const Bytef*>(bytes), size) == checksum) {
    return file;
  }
  return std::nullopt;
}

// Links are relative to where a file really is.
fs::path FolderOf(const ElfFile& file) {
  std::error_code error;
  const fs::path real = fs::canonical(file.path(), error);
  return (error ? fs::path(file.path()) : real).parent_path();
}

}  // namespace

std::optional<ElfFile> FindByBuildId(std::string_view build_id, std::string_view root) {
  if (build_id.size() < 2) return std::nullopt;
  std::string hex;
  for (const char byte : build_id) {
    hex += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  }
  return OpenIfBuildId(fmt::format("{}/.build-id/{:.2}/{}.debug", root, hex, hex.substr(2)),
                       build_id);
}

std::optional<ElfFile> FindByDebugLink(const ElfFile& module, std::string_view root) {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(module.elf(), &checksum);
  if (name == nullptr) return std::nullopt;
  const std::string_view build_id = module.BuildId();
  const fs::path folder = FolderOf(module);
  for (const fs::path& place : {folder, folder / ".debug", root / folder.relative_path()}) {
    std::optional<ElfFile> file = build_id.empty() ? OpenIfChecksum(place / name, checksum)
                                                   : OpenIfBuildId(place / name, build_id);
    // The link may be the module's own name, and the module has the right build id too.
    std::error_code ignored;
    if (file && !fs::equivalent(file->path(), module.path(), ignored)) return file;
  }
  return std::nullopt;
}

std::optional<ElfFile> FindSharedDebugFile(const ElfFile& debug, std::string_view name,
                                           std::string_view build_id) {
  std::optional<ElfFile> file = OpenIfBuildId(FolderOf(debug) / name, build_id);
  return file ? std::move(file) : FindByBuildId(build_id);
}

}  // namespace tfmemtrace
