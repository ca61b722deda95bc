#include "symbolizer/symbolizer.h"

#include <algorithm>
#include <optional>

#include "symbolizer/debug_file.h"
#include "symbolizer/debug_info.h"
#include "symbolizer/demangle.h"
#include "symbolizer/elf_file.h"
#include "symbolizer/symbol_table.h"

namespace tfmemtrace {
namespace {

// Why `file` is not the one that the traced process had, or empty.
std::string Mismatch(const ElfFile& file, const ModuleFile& module) {
  if (!file.problem().empty()) return file.problem();
  if (module.build_id.empty() && module.file_size == 0) {
    return "the trace does not say which build it was";
  }
  const bool same = module.build_id.empty() ? file.size() == module.file_size &&
                                                  file.modified_ns() == module.modified_ns
                                            : file.BuildId() == module.build_id;
  return same ? "" : "it has changed since the run";
}

}  // namespace

struct ModuleSymbolizer::State {
  void ChooseSymbolTable();
  std::vector<Symbols> ResolveSorted(std::span<const uint64_t> addresses);

  std::string problem;
  std::vector<ElfFile> files;  // The module, its debug file, or both. All are verified.
  const ElfFile* table_file = nullptr;
  Elf_Scn* table = nullptr;
  const ElfFile* dwarf_file = nullptr;
  std::optional<DebugInfo> debug_info;  // Opened on first use, as that may decompress it.
};

void ModuleSymbolizer::State::ChooseSymbolTable() {
  for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    for (const ElfFile& file : files) {
      table_file = &file;
      table = file.SectionOfType(type);
      if (table != nullptr) return;
    }
  }
}

std::vector<Symbols> ModuleSymbolizer::State::ResolveSorted(std::span<const uint64_t> addresses) {
  if (dwarf_file != nullptr && !debug_info) debug_info.emplace(*dwarf_file);
  std::vector<Symbols> found =
      debug_info ? debug_info->Resolve(addresses) : std::vector<Symbols>(addresses.size());
  const std::vector<std::string_view> functions =
      table != nullptr ? FindFunctions(*table_file, table, addresses)
                       : std::vector<std::string_view>(addresses.size());
  for (size_t index = 0; index < found.size(); ++index) {
    Symbols& symbols = found[index];
    // The symbol table names the outermost call, so that debug files change no name.
    if (!functions[index].empty()) {
      symbols.resize(std::max<size_t>(symbols.size(), 1));
      symbols.back().function = ReadableName(functions[index]);
    }
    std::erase_if(symbols, [](const Symbol& symbol) { return symbol.function.empty(); });
  }
  return found;
}

ModuleSymbolizer::ModuleSymbolizer(const ModuleFile& module) : state_(std::make_unique<State>()) {
  ElfFile file(module.path);
  const std::string mismatch = Mismatch(file, module);

  // A debug file with the right build id serves even if the module has changed or gone.
  std::optional<ElfFile> debug;
  if (!mismatch.empty() || !file.HasDwarf()) debug = FindByBuildId(module.build_id);
  if (mismatch.empty()) {
    if (!debug && !file.HasDwarf()) debug = FindByDebugLink(file);
    state_->files.push_back(std::move(file));
  }
  if (debug) state_->files.push_back(std::move(*debug));

  state_->ChooseSymbolTable();
  if (!state_->files.empty() && state_->files.back().HasDwarf()) {
    state_->dwarf_file = &state_->files.back();
  }
  if (state_->table == nullptr && state_->dwarf_file == nullptr) {
    state_->problem = mismatch.empty() ? "it has no symbols" : mismatch;
  }
}

ModuleSymbolizer::~ModuleSymbolizer() = default;

const std::string& ModuleSymbolizer::problem() const { return state_->problem; }

std::vector<Symbols> ModuleSymbolizer::Resolve(std::span<const uint64_t> addresses) {
  if (addresses.empty()) return {};
  std::vector<uint64_t> sorted(addresses.begin(), addresses.end());
  std::ranges::sort(sorted);
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  const std::vector<Symbols> found = state_->ResolveSorted(sorted);

  std::vector<Symbols> symbols;
  symbols.reserve(addresses.size());
  for (const uint64_t address : addresses) {
    symbols.push_back(found[std::ranges::lower_bound(sorted, address) - sorted.begin()]);
  }
  return symbols;
}

}  // namespace tfmemtrace
