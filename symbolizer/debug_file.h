// Finds the separate files that hold a module's debug information. It looks only on this machine,
// and accepts a file only if its build id or checksum matches.
#pragma once

#include <optional>
#include <string_view>

#include "symbolizer/elf_file.h"

namespace tfmemtrace {

inline constexpr std::string_view kDebugRoot = "/usr/lib/debug";

// In the folder .build-id under `root`.
std::optional<ElfFile> FindByBuildId(std::string_view build_id, std::string_view root = kDebugRoot);

// By the name in .gnu_debuglink: next to the module, in its .debug folder, or under `root`.
std::optional<ElfFile> FindByDebugLink(const ElfFile& module, std::string_view root = kDebugRoot);

// The file that `debug` shares with other debug files, which its .gnu_debugaltlink names.
std::optional<ElfFile> FindSharedDebugFile(const ElfFile& debug, std::string_view name,
                                           std::string_view build_id);

}  // namespace tfmemtrace
