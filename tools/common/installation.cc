#include "tools/common/installation.h"

#include <unistd.h>

#include <array>
#include <filesystem>

#include "tools/common/error.h"

namespace tfmemtrace {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLibrary = "libtfmemtrace.so";

void Prepend(Environment& environment, const char* name, const std::string& first) {
  const std::string rest = Variable(name);
  environment[name] = rest.empty() ? first : first + ":" + rest;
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

Environment PreloadEnvironment(const std::string& folder) {
  Environment environment = {{"TFMEMTRACE_DIR", folder}, {"_TFMEMTRACE_QUIET", "1"}};
  const fs::path library = LibraryPath();
  if (FitsInPreloadList(library)) {
    Prepend(environment, "LD_PRELOAD", library);
    return environment;
  }
  // LD_PRELOAD splits at spaces, and the search path does not.
  if (library.string().find_first_of(":;") != std::string::npos) {
    throw InputError("cannot preload " + library.string() + ": its path has a colon or semicolon");
  }
  Prepend(environment, "LD_PRELOAD", kLibrary);
  Prepend(environment, "LD_LIBRARY_PATH", library.parent_path());
  return environment;
}

}  // namespace tfmemtrace
