#include "preload/unwind/frame_rule.h"

#include <dlfcn.h>
#include <libunwind.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <optional>

#include "preload/base/fork_gate.h"
#include "preload/base/loaded_code.h"
#include "preload/base/next.h"
#include "preload/base/system_calls.h"

#define TFMEMTRACE_QUOTE(name) #name
#define TFMEMTRACE_NAME_OF(macro) TFMEMTRACE_QUOTE(macro)

namespace tfmemtrace {
namespace {

#if defined(__x86_64__)
constexpr unw_regnum_t kUnwindFramePointer = UNW_X86_64_RBP;
#elif defined(__aarch64__)
constexpr unw_regnum_t kUnwindFramePointer = UNW_AARCH64_X29;
#endif
constexpr const char* kLibrary = "libunwind-" TFMEMTRACE_NAME_OF(UNW_TARGET) ".so.8";

// The tags of symbolic values. No real address has these bits.
constexpr unw_word_t kSymbolic = unw_word_t{1} << 62;
constexpr unw_word_t kFromFramePointer = unw_word_t{1} << 61;
constexpr unw_word_t kLoaded = unw_word_t{1} << 60;
constexpr unw_word_t kStackPointer = kSymbolic | unw_word_t{1} << 40;

struct Libunwind {
  unw_addr_space_t space;
  decltype(&unw_init_remote) init;
  decltype(&unw_step) step;
  decltype(&unw_get_reg) get_register;
  int (*search_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*, unw_proc_info_t*, int, void*);
};
constinit Libunwind g_libunwind{};

struct UnwindQuery {
  uintptr_t instruction;
  CodeRange code;
};

// The start of .eh_frame_hdr, in the one encoding that linkers write.
struct TableHeader {
  std::array<uint8_t, 4> version_and_encodings;
  int32_t frames;
  uint32_t entries;
};
constexpr std::array<uint8_t, 4> kUsualEncodings = {1, 0x1b, 0x03, 0x3b};

int FindProcedure(unw_addr_space_t space, unw_word_t instruction, unw_proc_info_t* procedure,
                  int need_unwind_info, void* argument) {
  const CodeRange& code = static_cast<UnwindQuery*>(argument)->code;
  const auto& header = *reinterpret_cast<const TableHeader*>(code.unwind_table);
  if (header.version_and_encodings != kUsualEncodings) return -UNW_EINVAL;
  unw_dyn_info_t table{};
  table.start_ip = code.start;
  table.end_ip = code.end;
  table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
  table.u.rti.segbase = code.unwind_table;
  table.u.rti.table_data = code.unwind_table + sizeof header;
  table.u.rti.table_len = header.entries;
  // Not UNW_ENOINFO, upon which libunwind would guess.
  const int status =
      g_libunwind.search_table(space, instruction, &table, procedure, need_unwind_info, argument);
  return status < 0 ? -UNW_EINVAL : status;
}

int ReadMemory(unw_addr_space_t, unw_word_t address, unw_word_t* value, int write, void* argument) {
  if (write != 0) return -UNW_EINVAL;
  if ((address & (kSymbolic | kLoaded)) == kSymbolic) {
    *value = address | kLoaded;
    return 0;
  }
  const CodeRange& code = static_cast<UnwindQuery*>(argument)->code;
  // The tables may be in another segment of the file.
  if (!code.Contains(address) && FindCode(address).unwind_table != code.unwind_table)
    return -UNW_EINVAL;
  std::memcpy(value, reinterpret_cast<const void*>(address), sizeof *value);
  return 0;
}

int ReadRegister(unw_addr_space_t, unw_regnum_t number, unw_word_t* value, int, void* argument) {
  *value = number == UNW_REG_IP            ? static_cast<UnwindQuery*>(argument)->instruction
           : number == UNW_REG_SP          ? kStackPointer
           : number == kUnwindFramePointer ? kStackPointer | kFromFramePointer
                                           : 0;
  return 0;
}

std::optional<RegisterRule> RegisterRuleFor(unw_cursor_t& cursor, unw_regnum_t number) {
  constexpr int64_t kLimit = int64_t{sizeof(uintptr_t)} << (FrameRule::kWordBits - 1);
  unw_word_t value = 0;
  if (g_libunwind.get_register(&cursor, number, &value) != 0) return std::nullopt;
  const auto offset =
      static_cast<int64_t>((value & ~(kFromFramePointer | kLoaded)) - kStackPointer);
  if (offset < -kLimit || offset >= kLimit || offset % 8 != 0) return std::nullopt;
  return RegisterRule{(value & kFromFramePointer) != 0, (value & kLoaded) != 0,
                      static_cast<int32_t>(offset / 8)};
}

template <typename Function>
bool Bind(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

// Local, because libunwind exports _Unwind_* and would take over the job's C++ exceptions. The
// wheel's copy is bound deeply, so that it never calls into another version that the job has.
void* OpenLibunwind() {
  const std::string bundled = PathBesideUs("libtfmemtrace_unwind.so");
  if (access(bundled.c_str(), R_OK) != 0) return dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  return dlopen(bundled.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
}

}  // namespace

bool LoadLibunwind() {
  void* const library = OpenLibunwind();
  decltype(&unw_create_addr_space) create_space = nullptr;
  decltype(&unw_set_caching_policy) set_caching = nullptr;
  if (library == nullptr ||
      !Bind(library, TFMEMTRACE_NAME_OF(unw_create_addr_space), create_space) ||
      !Bind(library, TFMEMTRACE_NAME_OF(unw_set_caching_policy), set_caching) ||
      !Bind(library, TFMEMTRACE_NAME_OF(unw_init_remote), g_libunwind.init) ||
      !Bind(library, TFMEMTRACE_NAME_OF(unw_step), g_libunwind.step) ||
      !Bind(library, TFMEMTRACE_NAME_OF(unw_get_reg), g_libunwind.get_register) ||
      !Bind(library, TFMEMTRACE_NAME_OF(UNW_OBJ(dwarf_search_unwind_table)),
            g_libunwind.search_table)) {
    return false;
  }
  unw_accessors_t accessors{};
  accessors.find_proc_info = FindProcedure;
  accessors.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
  accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) -> int {
    return -UNW_ENOINFO;
  };
  accessors.access_mem = ReadMemory;
  accessors.access_reg = ReadRegister;
  g_libunwind.space = create_space(&accessors, 0);
  if (g_libunwind.space == nullptr) return false;

  // The trick below would fail the calls of a running job's other threads.
  if (IsLoadedLate()) return set_caching(g_libunwind.space, UNW_CACHE_NONE) == 0;

  // This call initialises libunwind, which may open a pipe for its local unwinder, and so
  // would take the job's next two descriptors. So no descriptor is allowed meanwhile. It then opens
  // the pipe on first use, and we never use it.
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  const rlimit none{0, descriptors.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const int status = set_caching(g_libunwind.space, UNW_CACHE_NONE);
  setrlimit(RLIMIT_NOFILE, &descriptors);
  return status == 0;
}

FrameRule LearnFrameRule(uintptr_t return_address) {
  const FrameRule unknown(FrameRule::kUnknown);
  if (g_libunwind.space == nullptr) return unknown;
  const ErrnoGuard errno_guard;
  const ForkBlocker blocker;
  if (!blocker) return FrameRule(FrameRule::kRetry);

  // One byte back is inside the call instruction. If the call is the last in its function, the
  // return address itself belongs to the next function.
  UnwindQuery query{return_address - 1, FindCode(return_address - 1)};
  unw_cursor_t cursor;
  if (query.code.unwind_table == 0) return unknown;
  if (g_libunwind.init(&cursor, g_libunwind.space, &query) != 0) return unknown;
  const int stepped = g_libunwind.step(&cursor);
  if (stepped <= 0) return stepped == 0 ? FrameRule(FrameRule::kOutermost) : unknown;

  const std::optional<RegisterRule> stack_pointer = RegisterRuleFor(cursor, UNW_REG_SP);
  const std::optional<RegisterRule> frame_pointer = RegisterRuleFor(cursor, kUnwindFramePointer);
  const std::optional<RegisterRule> caller = RegisterRuleFor(cursor, UNW_REG_IP);
  if (!stack_pointer || !frame_pointer || !caller) return unknown;
  FrameRule rule(FrameRule::kStep);
  rule.Set(FrameRule::kStackPointer, *stack_pointer);
  rule.Set(FrameRule::kFramePointer, *frame_pointer);
  rule.Set(FrameRule::kReturnAddress, *caller);
  return rule;
}

}  // namespace tfmemtrace
