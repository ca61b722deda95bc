// Writes the trace of a steady job that ran for many hours: long_trace MODEL HOURS OUTPUT
//
// It starts as the real trace MODEL does, and goes on with blocks that come and go under new
// combinations of the model's own Python and native stacks.
#include <algorithm>
#include <cmath>
#include <deque>
#include <fstream>
#include <iostream>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "proto/reader.h"

namespace tfmemtrace::proto {
namespace {

// As the preload does.
constexpr uint64_t kTickMilliseconds = 200;
constexpr size_t kIdleSitesRemembered = 8000;

// Together these give about 5 MB an hour. A short Keras run has about as many changes a second.
constexpr int kSamplesPerTick = 4;
constexpr size_t kLiveSamples = 40;
constexpr size_t kStacks = 50'000;
constexpr uint64_t kSampleBytes = 512 << 10;

class SteadyJob {
 public:
  // Copies the model up to late in its work.
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a benchmark must be repeatable.
  SteadyJob(const char* model, std::ostream& output) : output_(output) {
    std::ifstream file(model, std::ios::binary);
    Reader reader(file);
    std::vector<Chunk> chunks;
    for (Chunk chunk; reader.Next(chunk);) chunks.push_back(chunk);
    chunks.resize(chunks.size() * 3 / 4);
    output_ << FrameFile();
    for (const Chunk& chunk : chunks) {
      output_ << FrameChunk(chunk);
      sites_.insert(sites_.end(), chunk.sites().begin(), chunk.sites().end());
      for (const Tick& tick : chunk.ticks()) {
        time_ = tick.time();
        if (tick.has_system()) system_ = tick.system();
      }
    }
    if (sites_.empty()) throw std::runtime_error("the model has no stacks");
    last_id_ = sites_.back().id();
  }

  void RunUntil(uint64_t end) {
    while (time_ < end) WriteTick();
    Chunk last;
    last.mutable_end();
    output_ << FrameChunk(last);
  }

 private:
  struct Stack {
    uint32_t id = 0;  // While the preload would remember it.
    uint64_t samples = 0;
  };

  // The nth commonest stack comes with a chance of about 1/n.
  size_t DrawStack() {
    return static_cast<size_t>(std::pow(kStacks, std::uniform_real_distribution()(random_)));
  }

  void Define(size_t number, Chunk& chunk) {
    Site& site = *chunk.add_sites() = sites_[sites_.size() - 1 - number % sites_.size()];
    site.set_python(sites_[sites_.size() - 1 - number / sites_.size() % sites_.size()].python());
    site.set_id(stacks_[number].id = ++last_id_);
    remembered_.push_back(number);
    if (remembered_.size() <= kIdleSitesRemembered) return;
    const size_t oldest = remembered_.front();
    remembered_.pop_front();
    if (stacks_[oldest].samples == 0 && oldest != number) {
      stacks_[oldest].id = 0;
    } else {
      remembered_.push_back(oldest);
    }
  }

  void WriteTick() {
    Chunk chunk;
    std::map<uint32_t, std::pair<uint64_t, uint64_t>> changes;  // Live and new samples, by id.
    for (int sample = 0; sample < kSamplesPerTick; ++sample) {
      Stack& made = stacks_[live_.emplace_back(DrawStack())];
      ++made.samples;
      if (made.id == 0) Define(live_.back(), chunk);
      changes[made.id] = {made.samples, changes[made.id].second + 1};
    }
    for (; live_.size() > kLiveSamples; live_.pop_front()) {
      Stack& freed = stacks_[live_.front()];
      changes[freed.id].first = --freed.samples;
    }
    Tick& tick = *chunk.add_ticks();
    tick.set_time(time_ += kTickMilliseconds);
    tick.set_allocated_kib(100 * kSampleBytes >> 10);
    *tick.mutable_system() = system_;
    tick.mutable_system()->set_rss(system_.rss() + random_() % 4096);
    Levels& levels = *tick.mutable_levels();
    uint32_t before = 0;
    for (const auto& [id, samples] : changes) {
      levels.add_site_steps(id - std::exchange(before, id));
      levels.add_bytes(samples.first * kSampleBytes);
      levels.add_blocks(samples.first * (1 + id % 999));
      levels.add_variance(samples.first * kSampleBytes * kSampleBytes >> 20);
      levels.add_allocated_kib(samples.second * kSampleBytes >> 10);
    }
    Count& steps = *tick.add_counts();
    steps.set_kind(Count::STEPS);
    steps.set_frame(sites_.back().python());
    steps.set_change(10 + random_() % 3);
    output_ << FrameChunk(chunk);
  }

  std::ostream& output_;
  std::vector<Site> sites_;  // The model's.
  System system_;
  uint64_t time_ = 0;
  uint32_t last_id_ = 0;
  std::vector<Stack> stacks_{kStacks + 1};
  std::deque<size_t> remembered_;
  std::deque<size_t> live_;
  std::mt19937_64 random_;
};

}  // namespace
}  // namespace tfmemtrace::proto

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: long_trace MODEL HOURS OUTPUT");
  std::ofstream output(argv[3], std::ios::binary);
  output.exceptions(std::ios::failbit | std::ios::badbit);
  tfmemtrace::proto::SteadyJob(argv[1], output).RunUntil(std::stod(argv[2]) * 3'600'000);
  output.close();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
