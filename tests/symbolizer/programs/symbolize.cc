// Runs the symbolizer for tests, and prints a line of tab-separated fields for each symbol.
//
//   symbolize PATH BUILD_ID_HEX SIZE MODIFIED_NS < hexadecimal addresses
//   symbolize --debug-file PATH ROOT      prints the debug file that it finds under ROOT
#include <iostream>
#include <string>
#include <vector>

#include "symbolizer/debug_file.h"
#include "symbolizer/symbolizer.h"

namespace tfmemtrace {
namespace {

std::string FromHex(const std::string& hex) {
  std::string bytes;
  for (size_t at = 0; at < hex.size(); at += 2) {
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

void PrintDebugFile(const ElfFile& module, const std::string& root) {
  std::optional<ElfFile> debug = FindByBuildId(module.BuildId(), root);
  if (!debug) {
    debug = FindByDebugLink(module, root);
  }
  std::cout << (debug ? debug->path() : "");
}

void PrintSymbols(const ModuleFile& module) {
  ModuleSymbolizer symbolizer(module);
  std::cerr << symbolizer.problem();
  std::vector<uint64_t> addresses;
  for (uint64_t address = 0; std::cin >> std::hex >> address;) {
    addresses.push_back(address);
  }
  size_t index = 0;
  for (const Symbols& symbols : symbolizer.Resolve(addresses)) {
    for (const Symbol& symbol : symbols) {
      std::cout << index << '\t' << symbol.function << '\t' << symbol.file << '\t' << symbol.line
                << '\n';
    }
    ++index;
  }
}

}  // namespace
}  // namespace tfmemtrace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 3 && words[0] == "--debug-file") {
    tfmemtrace::PrintDebugFile(tfmemtrace::ElfFile(words[1]), words[2]);
  } else if (words.size() == 4) {
    tfmemtrace::PrintSymbols(
        {words[0], tfmemtrace::FromHex(words[1]), std::stoull(words[2]), std::stoull(words[3])});
  } else {
    return 2;
  }
}
