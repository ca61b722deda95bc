#include "preload/python/code.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <string_view>

#include "preload/capture/facts.h"
#include "preload/python/interpreter.h"
#include "preload/python/line_table.h"
#include "preload/python/text.h"

namespace tfmemtrace::python {
namespace {

// One remembered id. Threads race to store here, and the halves of two stores fail the check.
// Nobody stores the id of a dying object, as only a running frame's code is asked about.
class alignas(16) IdSlot {
 public:
  Id Find(uintptr_t code) const {
    const Id id = id_.load(std::memory_order_relaxed);
    return (id ^ check_.load(std::memory_order_relaxed)) == code ? id : 0;
  }
  void Store(uintptr_t code, Id id) {
    id_.store(id, std::memory_order_relaxed);
    check_.store(id ^ code, std::memory_order_relaxed);
  }

 private:
  std::atomic<Id> id_{0};
  std::atomic<uint64_t> check_{0};
};

constexpr int kSlotBits = 12;
constinit std::array<IdSlot, size_t{1} << kSlotBits> g_ids;

IdSlot& SlotOf(uintptr_t code) { return g_ids[(code * 0x9e3779b97f4a7c15) >> (64 - kSlotBits)]; }

constinit Destructor g_destroy_code = nullptr;
using Callback = void (*)();
constinit Callback g_also = nullptr;

void DestroyCode(void* object) {
  const auto code = reinterpret_cast<uintptr_t>(object);
  if (SlotOf(code).Find(code) != 0) {
    SlotOf(code).Store(0, 0);
  }
  g_also();
  g_destroy_code(object);
}

struct Source {
  Text file;
  Text name;
  std::string_view lines;
  int32_t first_line;
};

std::optional<Source> ReadSource(uintptr_t code) {
  const Layout& layout = *g_interpreter.layout;
  const uintptr_t lines = Field(code, layout.code_lines);
  const Source source = {
      ReadText(Field(code, layout.code_file)),
      ReadText(Field(code, layout.code_name)),
      {reinterpret_cast<const char*>(lines + kBytesData), Field<size_t>(lines, kObjectLength)},
      Field<int32_t>(code, layout.code_first_line)};
  // Finalisation frees interned strings that are still in use, so the lengths could be anything.
  std::atomic_thread_fence(std::memory_order_acquire);
  return g_interpreter.is_finalizing() == 0 ? std::optional(source) : std::nullopt;
}

[[gnu::noinline]] Id HashAndRemember(uintptr_t code) {
  const std::optional<Source> source = ReadSource(code);
  if (!source) {
    return 0;
  }
  Id id = Mix(HashBytes(source->lines), source->first_line);
  for (const Text& text : {source->file, source->name}) {
    id = Mix(Mix(id, text.width), HashBytes(text.units));
  }
  SlotOf(code).Store(code, id);
  return id;
}

}  // namespace

void WatchCodeObjects(void (*also)()) {
  g_also = also;
  g_destroy_code = Field<Destructor>(g_interpreter.code_type, kTypeDealloc);
  SetField(g_interpreter.code_type, kTypeDealloc, &DestroyCode);
}

Id CodeId(uintptr_t code) {
  const Id id = SlotOf(code).Find(code);
  return id != 0 ? id : HashAndRemember(code);
}

void DefineCodeFrame(Id id, Id caller, uintptr_t code, int64_t offset) {
  if (const std::optional<Source> source = ReadSource(code)) {
    const int64_t line =
        source->first_line + LineDelta(g_interpreter.layout->line_format, source->lines, offset);
    const Id file = DefineAsUtf8(source->file);
    const Id name = DefineAsUtf8(source->name);
    // If a full ring dropped a name, leave the frame undefined, so that the next sample retries.
    if ((file == 0 || IsDefined(file)) && (name == 0 || IsDefined(name))) {
      DefineFrame(id, caller, file, name, std::clamp<int64_t>(line, 0, UINT32_MAX));
    }
  }
}

}  // namespace tfmemtrace::python
