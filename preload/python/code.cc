#include "preload/python/code.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <string_view>
#include <utility>

#include "preload/base/memo.h"
#include "preload/channel/facts.h"
#include "preload/python/interpreter.h"
#include "preload/python/keepers/gil.h"
#include "preload/python/line_table.h"
#include "preload/python/python.h"
#include "preload/python/text.h"

namespace tfmemtrace::python {
namespace {

// Code ids by the object's address. Put cannot race with the Erase in DestroyCode, as only the code
// of a running frame is looked up, and that frame keeps it alive.
constinit Memo<11, 4> g_ids;
constinit std::atomic<uint64_t> g_epoch = 0;

constinit bool g_watching = false;
constinit Destructor g_destroy_code = nullptr;
using Callback = void (*)();
constinit Callback g_also = nullptr;

void DestroyCode(void* object) {
  g_ids.Erase(reinterpret_cast<uintptr_t>(object));
  StartCodeEpoch();
  keepers::Gil::DelayFinalization();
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

bool IsImportDetail(const Source& source) {
  return source.file.units.starts_with("<frozen importlib._bootstrap") &&
         source.name.units != kImportFunction && source.name.units != "exec_module";
}

bool IsTopOfFramework(const Source& source) {
  constexpr std::array<std::string_view, 5> kFiles = {
      "-packages/tensorflow/__init__.py", "-packages/keras/__init__.py",
      "-packages/tf_keras/__init__.py", "-packages/torch/__init__.py", "-packages/jax/__init__.py"};
  return source.name.units == "<module>" &&
         std::ranges::any_of(kFiles, [&](auto file) { return source.file.units.ends_with(file); });
}

Id Hash(const Source& source) {
  Id id = Mix(HashBytes(source.lines), source.first_line);
  for (const Text& text : {source.file, source.name}) {
    id = Mix(Mix(id, text.width), HashBytes(text.units));
  }
  return IsTopOfFramework(source) ? id - 1 : id;
}

[[gnu::noinline]] Id HashAndRemember(uintptr_t code) {
  const std::optional<Source> source = ReadSource(code);
  if (!source) {
    return 0;
  }
  const Id id = IsImportDetail(*source) ? kImportDetail : Hash(*source);
  g_ids.Put(code, id);
  return id;
}

}  // namespace

void WatchCodeObjects(void (*also)()) {
  g_also = also;
  g_ids.Clear();
  StartCodeEpoch();
  if (std::exchange(g_watching, true)) return;
  g_destroy_code = Field<Destructor>(g_interpreter.code_type, kTypeDealloc);
  SetField(g_interpreter.code_type, kTypeDealloc, &DestroyCode);
}

// Someone else's hook on top of ours still leads here.
void UnwatchCodeObjects() {
  if (Field<Destructor>(g_interpreter.code_type, kTypeDealloc) != &DestroyCode) return;
  SetField(g_interpreter.code_type, kTypeDealloc, g_destroy_code);
  g_watching = false;
  g_ids.Clear();
}

Id CodeId(uintptr_t code) {
  const Id id = g_ids.Find(code);
  return id != 0 ? id : HashAndRemember(code);
}

// Relaxed accesses do: the GIL orders a death before any frame of the next code at that address.
uint64_t CodeEpoch() { return g_epoch.load(std::memory_order_relaxed); }
void StartCodeEpoch() { g_epoch.fetch_add(1, std::memory_order_relaxed); }

void DefineCodeFrame(Id id, Id caller, uintptr_t code, int64_t offset) {
  if (const std::optional<Source> source = ReadSource(code)) {
    const int64_t line = source->first_line + LineDelta(g_interpreter.layout->line_format,
                                                        CodeId(code), source->lines, offset);
    const Id file = DefineAsUtf8(source->file);
    const Id name = DefineAsUtf8(source->name);
    // If a full ring dropped a name, leave the frame undefined, so that the next sample retries.
    if ((file == 0 || IsDefined(file)) && (name == 0 || IsDefined(name))) {
      DefineFrame(id, caller, file, name, std::clamp<int64_t>(line, 0, UINT32_MAX));
    }
  }
}

}  // namespace tfmemtrace::python
