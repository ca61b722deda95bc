#include "preload/python/keepers/api.h"

#include <algorithm>
#include <string_view>

#include "preload/python/collector_pause.h"
#include "preload/python/interpreter.h"
#include "preload/python/keepers/objects.h"
#include "preload/python/keepers/walk.h"

namespace tfmemtrace::python::keepers {

constinit Api g_api{};

namespace {

constinit const char* g_unsupported = nullptr;

bool FindGilFunctions() {
  return FindSymbol("Py_IsInitialized", g_api.is_initialized) &&
         FindSymbol("PyInterpreterState_Main", g_api.main_interpreter) &&
         FindSymbol("PyThreadState_New", g_api.new_thread) &&
         FindSymbol("PyEval_RestoreThread", g_api.take_gil) &&
         FindSymbol("PyThreadState_Clear", g_api.clear_thread) &&
         FindSymbol("PyThreadState_DeleteCurrent", g_api.delete_current_thread);
}

bool FindGcSwitch() { return g_interpreter.layout->minor < 10 || CollectorPause::Bind(); }

bool FindFunctions() {
  return FindSymbol("PyThreadState_Next", g_api.next_thread) &&
         FindSymbol("PyMem_GetAllocator", g_api.get_allocator) &&
         FindSymbol("PyImport_GetModuleDict", g_api.modules) &&
         FindSymbol("PyDict_Next", g_api.next_in_dict) &&
         FindSymbol("PyObject_GC_IsTracked", g_api.is_tracked);
}

// 3.11.0 frees a frame's locals while the frame is still on its thread's stack.
bool HasDanglingLocals() {
  const char* (*version)() = nullptr;
  return FindSymbol("Py_GetVersion", version) && std::string_view(version()).starts_with("3.11.0");
}

}  // namespace

void Initialize() {
  if (HasPython()) return;
  const bool has_gil = FindGilFunctions();
  const auto* layout =
      std::ranges::find(kObjectLayouts, g_interpreter.layout->minor, &ObjectLayout::minor);
  if (layout == kObjectLayouts.end()) {
    g_unsupported = "that needs Python 3.9 or later";
  } else if (HasDanglingLocals()) {
    g_unsupported = "that is not safe on Python 3.11.0; 3.11.1 will do";
  } else if (!has_gil || !FindGcSwitch() || !FindFunctions() || !FindBuiltinTypes()) {
    g_unsupported = "this Python does not export its symbols";
  } else {
    g_api.layout = layout;
  }
}

bool HasPython() { return g_api.layout != nullptr || g_unsupported != nullptr; }

const char* Unsupported() { return g_unsupported; }

}  // namespace tfmemtrace::python::keepers
