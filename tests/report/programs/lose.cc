// Built twice. The builds have different names at the same addresses.
#include <cstdlib>

namespace {

void* FUNCTION() {
  return malloc(1 << 20);  // LEAK
}

}  // namespace

void* Lose() { return FUNCTION(); }
