#include "symbolizer/die_name.h"

#include <dwarf.h>

#include <string_view>

#include "symbolizer/demangle.h"

namespace tfmemtrace {
namespace {

constexpr int kMaxLinks = 16;          // Ends a cycle in a damaged file.
constexpr int kMaxOuterFunctions = 4;  // Around a lambda or a local class.

const char* LinkageName(Dwarf_Die& die) {
  Dwarf_Attribute attribute;
  const char* name = dwarf_formstring(dwarf_attr_integrate(&die, DW_AT_linkage_name, &attribute));
  return name != nullptr
             ? name
             : dwarf_formstring(dwarf_attr_integrate(&die, DW_AT_MIPS_linkage_name, &attribute));
}

// The entry that sits inside the function's namespace or class.
Dwarf_Die Declaration(Dwarf_Die die) {
  Dwarf_Attribute link;
  for (int links = 0; links < kMaxLinks; ++links) {
    Dwarf_Die target;
    if (dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &link), &target) == nullptr &&
        dwarf_formref_die(dwarf_attr(&die, DW_AT_specification, &link), &target) == nullptr) {
      break;
    }
    die = target;
  }
  return die;
}

// Moves `scope` to its child that is or holds the entry at `offset`. Entries have no parent links.
bool StepTowards(Dwarf_Die& scope, Dwarf_Off offset) {
  if (dwarf_child(&scope, &scope) != 0) return false;
  for (Dwarf_Die next; dwarf_siblingof(&scope, &next) == 0 && dwarf_dieoffset(&next) <= offset;) {
    scope = next;
  }
  return dwarf_dieoffset(&scope) <= offset;
}

std::string Name(Dwarf_Die function, int outer_left);

// Such as "ns::Class::".
std::string Scopes(Dwarf_Die declaration, bool is_call_operator, int outer_left) {
  const Dwarf_Off offset = dwarf_dieoffset(&declaration);
  std::string scopes;
  Dwarf_Die scope;
  if (dwarf_diecu(&declaration, &scope, nullptr, nullptr) == nullptr) return scopes;
  while (StepTowards(scope, offset) && dwarf_dieoffset(&scope) != offset) {
    const int tag = dwarf_tag(&scope);
    const char* name = dwarf_diename(&scope);
    if (tag == DW_TAG_subprogram) {
      scopes = Name(scope, outer_left - 1) + "::";
    } else if (tag == DW_TAG_namespace) {
      scopes += std::string(name != nullptr ? name : "(anonymous namespace)") + "::";
    } else if (tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
               tag == DW_TAG_union_type) {
      const char* unnamed = is_call_operator ? "{lambda}" : "{unnamed type}";
      scopes += (name != nullptr ? ShortName(name) : unnamed) + "::";
    }
  }
  return scopes;
}

std::string Name(Dwarf_Die function, int outer_left) {
  const char* symbol = LinkageName(function);
  if (symbol != nullptr && std::string_view(symbol).starts_with("_Z")) return ReadableName(symbol);
  // GCC gives no linkage name to a function that other files cannot call.
  const char* name = dwarf_diename(&function);
  if (name == nullptr || outer_left == 0) return {};
  const bool is_call_operator = std::string_view(name).starts_with("operator()");
  return Scopes(Declaration(function), is_call_operator, outer_left) + ShortName(name);
}

}  // namespace

std::string FunctionName(Dwarf_Die function) { return Name(function, kMaxOuterFunctions); }

}  // namespace tfmemtrace
