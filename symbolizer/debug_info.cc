#include "symbolizer/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <unordered_map>

#include "symbolizer/debug_file.h"
#include "symbolizer/die_name.h"

namespace tfmemtrace {
namespace {

constexpr int kMaxNesting = 256;

// Calls `visit` with the index of each of the sorted `addresses` that lies in the entry's code.
template <typename Visit>
void ForEachCovered(Dwarf_Die& die, std::span<const uint64_t> addresses, Visit visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    if (start <= 1) {  // Where linkers put the code that they discard.
      continue;
    }
    size_t index = std::ranges::lower_bound(addresses, start) - addresses.begin();
    for (; index < addresses.size() && addresses[index] < end; ++index) {
      visit(index);
    }
  }
}

bool MayHoldCode(int tag) {
  switch (tag) {
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:  // GCC puts a lambda's code inside its class.
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
      return true;
    default:
      return false;
  }
}

Dwarf_Word Number(Dwarf_Die& die, unsigned name, Dwarf_Word otherwise) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0 ? value : otherwise;
}

// One compilation unit. It is walked once, however many addresses it has.
class Unit {
 public:
  Unit(Dwarf_Die die, std::span<const uint64_t> addresses) : die_(die), addresses_(addresses) {
    FindCalls(die_, 0);
  }

  Symbols Resolve(size_t index) {
    Symbol place = PlaceOf(addresses_[index]);
    const std::vector<Dwarf_Die>& calls = calls_[index];
    if (calls.empty()) return place.file.empty() ? Symbols{} : Symbols{place};
    Symbols symbols;
    for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
      place.function = NameOf(*call);
      symbols.push_back(std::move(place));
      place = CallSiteOf(*call);
    }
    return symbols;
  }

 private:
  void FindCalls(Dwarf_Die& scope, int nesting) {
    Dwarf_Die die;
    if (nesting == kMaxNesting || dwarf_child(&scope, &die) != 0) return;
    do {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_subprogram) {
        ForEachCovered(die, addresses_, [&](size_t index) { calls_[index] = {die}; });
      } else if (tag == DW_TAG_inlined_subroutine) {
        ForEachCovered(die, addresses_, [&](size_t index) { calls_[index].push_back(die); });
      }
      if (MayHoldCode(tag)) FindCalls(die, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
  }

  const std::string& NameOf(Dwarf_Die function) {
    Dwarf_Attribute origin;  // Shared by the inlined copies of a function.
    dwarf_formref_die(dwarf_attr(&function, DW_AT_abstract_origin, &origin), &function);
    const auto [entry, is_new] = names_.try_emplace(function.addr);
    if (is_new) entry->second = FunctionName(function);
    return entry->second;
  }

  Symbol PlaceOf(uint64_t address) {
    Dwarf_Line* row = dwarf_getsrc_die(&die_, address);
    int line = 0;
    dwarf_lineno(row, &line);
    return Place(dwarf_linesrc(row, nullptr, nullptr), line);
  }

  Symbol CallSiteOf(Dwarf_Die call) {
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&die_, &files, nullptr);
    return Place(dwarf_filesrc(files, Number(call, DW_AT_call_file, SIZE_MAX), nullptr, nullptr),
                 Number(call, DW_AT_call_line, 0));
  }

  Symbol Place(const char* file, uint64_t line) {
    if (file == nullptr || line == 0) {  // Line 0 marks code that belongs to no one line.
      return {};
    }
    Dwarf_Attribute attribute;
    const char* folder = dwarf_formstring(dwarf_attr(&die_, DW_AT_comp_dir, &attribute));
    // Distributions hide their build folder behind a relative one, which libdw has already added.
    const std::filesystem::path base = folder != nullptr && folder[0] == '/' ? folder : "";
    return {.file = (base / file).lexically_normal(), .line = static_cast<uint32_t>(line)};
  }

  Dwarf_Die die_;
  std::span<const uint64_t> addresses_;
  std::map<size_t, std::vector<Dwarf_Die>> calls_;  // By the address's index, outermost first.
  std::unordered_map<const void*, std::string> names_;
};

}  // namespace

DebugInfo::DebugInfo(const ElfFile& file)
    : dwarf_(dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr)) {
  if (dwarf_ && !AttachSharedFile(file)) dwarf_.reset();
}

// Left to itself, libdw would open whatever the link names, unchecked.
bool DebugInfo::AttachSharedFile(const ElfFile& file) {
  const char* name = nullptr;
  const void* id = nullptr;
  const ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(dwarf_.get(), &name, &id);
  if (id_size <= 0) return id_size == 0;
  shared_file_ =
      FindSharedDebugFile(file, name, std::string_view(static_cast<const char*>(id), id_size));
  if (!shared_file_) return false;
  shared_.reset(dwarf_begin_elf(shared_file_->elf(), DWARF_C_READ, nullptr));
  if (!shared_ || dwelf_dwarf_gnu_debugaltlink(shared_.get(), &name, &id) != 0) return false;
  dwarf_setalt(dwarf_.get(), shared_.get());
  return true;
}

// It asks each unit for its ranges, as clang writes no .debug_aranges.
std::vector<Symbols> DebugInfo::Resolve(std::span<const uint64_t> addresses) {
  std::vector<Symbols> found(addresses.size());
  Dwarf_CU* header = nullptr;
  Dwarf_Die die;
  while (dwarf_ &&
         dwarf_get_units(dwarf_.get(), header, &header, nullptr, nullptr, &die, nullptr) == 0) {
    std::optional<Unit> unit;
    ForEachCovered(die, addresses, [&](size_t index) {
      if (!found[index].empty()) {  // Of the copies of an inline function, linkers keep the first.
        return;
      }
      if (!unit) unit.emplace(die, addresses);
      found[index] = unit->Resolve(index);
    });
  }
  return found;
}

}  // namespace tfmemtrace
