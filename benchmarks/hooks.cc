// What the hooks cost. The program is the same bare and under the preload: see `micro`.
#include <benchmark/benchmark.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

namespace {

void AllocateAndFree(benchmark::State& state, size_t size) {
  while (state.KeepRunning()) {
    void* block = std::malloc(size);
    benchmark::DoNotOptimize(block);
    std::free(block);
  }
}

void Pair(benchmark::State& state) { AllocateAndFree(state, state.range(0)); }
BENCHMARK(Pair)->Arg(32)->Threads(1)->Threads(2);
BENCHMARK(Pair)->Arg(1 << 20);  // Always recorded.

// Each block is as large as the interval, so each is recorded. Their pages are never touched.
void BesideRecordedBlocks(benchmark::State& state) {
  std::vector<void*> blocks(state.range(0));
  for (size_t i = 0; i < blocks.size(); ++i) {
    blocks[i] = std::malloc(512 << 10);
    if (i % 2000 == 0) usleep(60'000);  // Lets the writer keep up.
  }
  AllocateAndFree(state, 32);
  for (void* block : blocks) std::free(block);
}
BENCHMARK(BesideRecordedBlocks)->Arg(100'000)->Iterations(50'000'000);

void TrivialProcess(benchmark::State& state) {
  char name[] = "true";
  char* const arguments[] = {name, nullptr};
  while (state.KeepRunning()) {
    pid_t child = 0;
    if (posix_spawnp(&child, name, nullptr, nullptr, arguments, environ) != 0) std::abort();
    waitpid(child, nullptr, 0);
  }
}
BENCHMARK(TrivialProcess)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace

BENCHMARK_MAIN();
