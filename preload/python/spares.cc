// To 3.8 a public function empties the list of keys. From 3.10 the lists are in the interpreter's
// state, at offsets that differ between builds. So we find each by experiment, and leave it alone
// unless it behaves exactly as expected.
#include "preload/python/spares.h"

#include <array>
#include <atomic>

#include "preload/base/safe_read.h"
#include "preload/python/collector_pause.h"
#include "preload/python/interpreter.h"

namespace tfmemtrace::python {
namespace {

constexpr size_t kWord = sizeof(uintptr_t);
constexpr int32_t kCapacity = 80;
constexpr size_t kSearchStep = 4096;
constexpr size_t kLargestInterpreter = 512 << 10;

struct Api {
  int (*clear_free_list)();
  int (*is_initialized)();
  void* (*running_thread)();
  uintptr_t (*interpreter_of)(void* thread);
  uintptr_t (*main_interpreter)();
  void* (*build_value)(const char* format, ...);
  void* (*new_float)(double value);
  void* (*new_int)(long value);
  void (*release)(void* object);
  void (*free_keys)(void* keys);
};

constinit Api g_api{};
constinit bool g_can_search = false;
constinit std::atomic<bool> g_searched{false};
constinit std::atomic<uintptr_t> g_list{0};  // The main interpreter's, or 0.

// An array and a count; from 3.14, the head of a linked list and a count.
bool IsLinked() { return g_interpreter.layout->spare_keys_count == kWord; }
int32_t CountOf(uintptr_t list) {
  return Field<int32_t>(list, g_interpreter.layout->spare_keys_count);
}

void* NewDict() { return g_api.build_value("{si}", "k", 0); }

// Returns the keys of two dicts that have just died, in that order, or zeros.
std::array<uintptr_t, 2> MakeSpareKeys() {
  const std::array<void*, 2> dicts = {NewDict(), NewDict()};
  std::array<uintptr_t, 2> keys{};
  for (size_t index = 0; index < dicts.size(); ++index) {
    if (dicts[index] != nullptr) {
      keys[index] = Field(reinterpret_cast<uintptr_t>(dicts[index]), kDictKeys);
      g_api.release(dicts[index]);
    }
  }
  return keys;
}

// The list whose newest entry is at `top`, given the entry before it, or 0.
uintptr_t ListEndingAt(uintptr_t top, uintptr_t older, uintptr_t lowest) {
  if (IsLinked()) {
    return Field(Field(top, 0), 0) == older ? top : 0;
  }
  for (int32_t count = 2; count <= kCapacity && top - (count - 1) * kWord >= lowest; ++count) {
    const uintptr_t list = top - (count - 1) * kWord;
    if (Field(top - kWord, 0) == older && CountOf(list) == count) {
      return list;
    }
  }
  return 0;
}

// Whether a new dict takes one entry from the list, and a dying one puts it back.
bool ActsAsFreeList(uintptr_t list) {
  const int32_t before = CountOf(list);
  void* dict = NewDict();
  const int32_t during = CountOf(list);
  g_api.release(dict);
  return during == before - 1 && CountOf(list) == before;
}

// The first place in the main interpreter's state that points to `object` and `fits`, or 0.
template <typename Fits>
uintptr_t FindPointer(uintptr_t object, Fits fits) {
  const uintptr_t interpreter = g_api.main_interpreter();
  for (size_t at = 0; at < kLargestInterpreter && object != 0; at += kWord) {
    if (at % kSearchStep == 0 && !IsReadable(interpreter + at, 2 * kSearchStep)) {
      break;
    }
    if (Field(interpreter, at) == object && fits(interpreter + at)) {
      return interpreter + at;
    }
  }
  return 0;
}

uintptr_t SearchKeys() {
  const std::array<uintptr_t, 2> keys = MakeSpareKeys();
  uintptr_t list = 0;
  FindPointer(keys[0] != 0 ? keys[1] : 0, [&](uintptr_t top) {
    list = ListEndingAt(top, keys[0], g_api.main_interpreter());
    return list != 0;
  });
  return list != 0 && ActsAsFreeList(list) ? list : 0;
}

// Also false without the GIL.
bool InMainInterpreter() {
  void* const thread = g_api.running_thread();
  return thread != nullptr && thread == g_interpreter.this_thread_state() &&
         g_api.interpreter_of(thread) == g_api.main_interpreter();
}

// A linked list with a count beside its head. Python takes from it if it has a head, and adds to
// it if the count allows.
class NumberList {
 public:
  constexpr explicit NumberList(void* (*make)()) : make_(make) {}

  void Close() {
    if (!searched_ || (head_ != 0 && (Field(head_, 0) != 0 || Count() == 0))) [[unlikely]] {
      SearchAndClose();
    }
  }

  void Open() const {
    if (head_ != 0 && Field(head_, 0) == 0) SetCount(0);
  }

  void Forget() { *this = NumberList(make_); }

 private:
  static constexpr int32_t kFull = 100;

  uintptr_t CountAddress() const { return IsLinked() ? head_ + kWord : head_ - kWord; }
  int32_t Count() const { return Field<int32_t>(CountAddress(), 0); }
  void SetCount(int64_t count) const {
    IsLinked() ? SetField(CountAddress(), 0, count)
               : SetField(CountAddress(), 0, static_cast<int32_t>(count));
  }

  // Whether a new number takes the head, and a dying one puts it back.
  bool ActsAsFreeList() const {
    const int32_t before = Count();
    const uintptr_t first = Field(head_, 0);
    void* const number = make_();
    const bool taken = reinterpret_cast<uintptr_t>(number) == first && Field(head_, 0) != first &&
                       Count() == before - 1;
    g_api.release(number);
    return taken && Count() == before && Field(head_, 0) == first;
  }

  void Search() {
    searched_ = true;
    void* const number = make_();
    g_api.release(number);
    // The number's allocation may come back here, and must find no list.
    head_ = FindPointer(reinterpret_cast<uintptr_t>(number), [this](uintptr_t head) {
      NumberList candidate(make_);
      candidate.head_ = head;
      return candidate.ActsAsFreeList();
    });
  }

  [[gnu::noinline]] void SearchAndClose() {
    if (g_api.is_initialized() == 0 || !InMainInterpreter()) return;
    if (!searched_) Search();
    if (head_ == 0 || Count() > kFull) return;
    std::array<void*, kFull> numbers{};
    for (void*& number : numbers) number = Field(head_, 0) != 0 ? make_() : nullptr;
    if (Field(head_, 0) == 0) SetCount(g_interpreter.layout->minor >= 13 ? -1 : kFull);
    for (void* const number : numbers) g_api.release(number);
  }

  void* (*make_)();
  uintptr_t head_ = 0;  // Its address, in the main interpreter.
  bool searched_ = false;
};

constinit NumberList g_floats([] { return g_api.new_float(0.5); });
constinit NumberList g_ints([] { return g_api.new_int(1 << 20); });

[[gnu::noinline]] void SearchOnceStarted() {
  if (g_api.is_initialized() == 0 || !InMainInterpreter()) {
    return;
  }
  g_searched = true;  // First, as the experiment's own dicts die too.
  const CollectorPause no_collection;
  g_list = SearchKeys();
}

void Empty(uintptr_t list) {
  for (int32_t count = CountOf(list); count-- > 0;) {
    const uintptr_t keys = Field(list, IsLinked() ? 0 : count * kWord);
    if (IsLinked()) {
      SetField(list, 0, Field(keys, 0));
    }
    SetField(list, g_interpreter.layout->spare_keys_count, count);
    g_api.free_keys(reinterpret_cast<void*>(keys));
  }
}

}  // namespace

void BindSpares() {
  const Layout& layout = *g_interpreter.layout;
  if (layout.spare_keys_count == kNone) {
    FindSymbol("PyDict_ClearFreeList", g_api.clear_free_list);
    return;
  }
  g_can_search =
      FindSymbol("Py_IsInitialized", g_api.is_initialized) &&
      FindSymbol(layout.minor >= 13 ? "PyThreadState_GetUnchecked" : "_PyThreadState_UncheckedGet",
                 g_api.running_thread) &&
      FindSymbol("PyThreadState_GetInterpreter", g_api.interpreter_of) &&
      FindSymbol("PyInterpreterState_Main", g_api.main_interpreter) && CollectorPause::Bind() &&
      FindSymbol("Py_BuildValue", g_api.build_value) && FindSymbol("Py_DecRef", g_api.release) &&
      FindSymbol("PyFloat_FromDouble", g_api.new_float) &&
      FindSymbol("PyLong_FromLong", g_api.new_int) &&
      FindSymbol(layout.minor >= 13 ? "PyMem_Free" : "PyObject_Free", g_api.free_keys);
}

void FreeSpareKeys() {
  if (g_api.clear_free_list != nullptr) {
    g_api.clear_free_list();
  } else if (g_interpreter.is_finalizing() != 0) {
    ForgetSpares();
  } else if (const uintptr_t list = g_list) {
    if (CountOf(list) > 0 && InMainInterpreter()) {
      Empty(list);
    }
  } else if (g_can_search && !g_searched) {
    SearchOnceStarted();
  }
}

void CloseNumberLists() {
  if (!g_can_search || g_interpreter.is_finalizing() != 0) return;
  g_floats.Close();
  if (g_interpreter.layout->minor >= 14) g_ints.Close();
}

void OpenNumberLists() {
  if (!g_can_search || g_interpreter.is_finalizing() != 0 || !InMainInterpreter()) return;
  g_floats.Open();
  g_ints.Open();
}

void ForgetSpares() {
  g_list = 0;
  g_searched = false;
  g_floats.Forget();
  g_ints.Forget();
}

}  // namespace tfmemtrace::python
