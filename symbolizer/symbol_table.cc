#include "symbolizer/symbol_table.h"

#include <algorithm>
#include <tuple>

namespace tfmemtrace {
namespace {

class SymbolTable {
 public:
  SymbolTable(const ElfFile& file, Elf_Scn* section) : elf_(file.elf()) {
    const Elf64_Shdr* header = elf64_getshdr(section);
    const Elf_Data* data = elf_getdata(section, nullptr);
    if (header != nullptr && data != nullptr && data->d_buf != nullptr) {
      symbols_ = {static_cast<const Elf64_Sym*>(data->d_buf), data->d_size / sizeof(Elf64_Sym)};
      strings_ = header->sh_link;
    }
  }

  std::span<const Elf64_Sym> symbols() const { return symbols_; }

  std::string_view Name(const Elf64_Sym& symbol) const {
    const char* name = elf_strptr(elf_, strings_, symbol.st_name);
    return name != nullptr ? name : "";
  }

  // Lower is better: the tightest extent, and of its aliases the one that people know.
  auto Rank(const Elf64_Sym& symbol) const {
    const std::string_view name = Name(symbol);
    const bool local = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL;
    return std::tuple(symbol.st_size, local, name.find_first_not_of('_'), name.size(), name);
  }

 private:
  Elf* elf_;
  std::span<const Elf64_Sym> symbols_;
  size_t strings_ = 0;
};

bool IsFunction(const Elf64_Sym& symbol) {
  const int type = ELF64_ST_TYPE(symbol.st_info);
  return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF;
}

}  // namespace

std::vector<std::string_view> FindFunctions(const ElfFile& file, Elf_Scn* table,
                                            std::span<const uint64_t> addresses) {
  const SymbolTable symbols(file, table);
  std::vector<const Elf64_Sym*> best(addresses.size());
  for (const Elf64_Sym& symbol : symbols.symbols()) {
    if (!IsFunction(symbol)) continue;
    size_t index = std::ranges::lower_bound(addresses, symbol.st_value) - addresses.begin();
    for (; index < best.size() && addresses[index] - symbol.st_value < symbol.st_size; ++index) {
      if (best[index] == nullptr || symbols.Rank(symbol) < symbols.Rank(*best[index])) {
        best[index] = &symbol;
      }
    }
  }
  std::vector<std::string_view> names;
  names.reserve(best.size());
  for (const Elf64_Sym* symbol : best) {
    names.push_back(symbol != nullptr ? symbols.Name(*symbol) : "");
  }
  return names;
}

}  // namespace tfmemtrace
