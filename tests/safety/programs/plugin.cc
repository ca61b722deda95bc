// A library that is loaded locally, and allocates and throws.
#include <cstdio>
#include <new>
#include <stdexcept>

#ifndef FRAME_BYTES
#define FRAME_BYTES 300
#endif

extern "C" void CallAndThrow(void (*callback)()) {
  [[maybe_unused]] const volatile char frame[FRAME_BYTES] = {};
  callback();
  throw std::out_of_range("from the plugin");
}

extern "C" void RunOutOfMemory() {
  std::set_new_handler([] {
    puts("handler");
    std::set_new_handler(nullptr);
  });
  try {
    operator delete(operator new (size_t{1} << 62));
  } catch (const std::bad_alloc& error) {
    puts(error.what());
  }
}
