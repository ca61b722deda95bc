#include "tools/common/installation.h"

#include <unistd.h>

#include <array>
#include <filesystem>

#include "tools/common/error.h"

namespace tfmemtrace {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLibrary = "libtfmemtrace.so";

std::string Prepend(const std::string& first, const char* variable) {
  const char* rest = std::getenv(variable);
  return rest != nullptr && *rest != '\0' ? first + ":" + rest : first;
}

}  // namespace

std::string HostName() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

std::string LibraryPath() {
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  const fs::path library = prefix / "lib" / kLibrary;
  if (!fs::exists(library)) throw InputError("cannot find " + library.string());
  return library;
}

bool FitsInPreloadList(const std::string& path) {
  return path.find_first_of(" :") == std::string::npos;
}

Environment PreloadEnvironment() {
  const fs::path library = LibraryPath();
  if (FitsInPreloadList(library)) {
    return {{"LD_PRELOAD", Prepend(library, "LD_PRELOAD")}};
  }
  // LD_PRELOAD splits at spaces, and the search path does not.
  if (library.string().find_first_of(":;") != std::string::npos) {
    throw InputError("cannot preload " + library.string() + ": its path has a colon or semicolon");
  }
  return {{"LD_PRELOAD", Prepend(kLibrary, "LD_PRELOAD")},
          {"LD_LIBRARY_PATH", Prepend(library.parent_path(), "LD_LIBRARY_PATH")}};
}

}  // namespace tfmemtrace
