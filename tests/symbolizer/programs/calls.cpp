// Prints the address of a call in each kind of function. The tests build it in many ways.
#include <link.h>
#include <stdio.h>

static int FirstBias(dl_phdr_info* module, size_t, void* bias) {
  *static_cast<ElfW(Addr)*>(bias) = module->dlpi_addr;
  return 1;
}

[[gnu::noinline]] void PrintCall() {
  ElfW(Addr) bias = 0;
  dl_iterate_phdr(FirstBias, &bias);
  printf("%lx\n", reinterpret_cast<ElfW(Addr)>(__builtin_return_address(0)) - 1 - bias);
}

namespace shop {

template <typename T>
struct Shelf {
  [[gnu::always_inline]] void Put(T) {
    PrintCall();  // PUT
  }
};

namespace {

[[gnu::always_inline]] inline void Restock(int count) {
  Shelf<int>().Put(count);  // RESTOCK
}

}  // namespace

[[gnu::noinline]] int Open(int count) {
  Restock(count);  // OPEN
  const auto greet = [](int) __attribute__((noinline)) {
    PrintCall();  // LAMBDA
  };
  greet(count);
  return count;
}

}  // namespace shop

int main(int argc, char**) {
  shop::Open(argc);
  PrintCall();  // MAIN
}
