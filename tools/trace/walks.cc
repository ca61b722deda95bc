#include "tools/trace/walks.h"

#include <algorithm>

#include "proto/reader.h"

namespace tfmemtrace {
namespace {

constexpr size_t kMostWalks = 16;
constexpr int kMostReferences = 16'384;
constexpr int kMostBlocks = 4096;
constexpr uint8_t kLongestPath = 40;
constexpr uint64_t kLongestContainer = uint64_t{1} << 48;  // So that sums fit too.

// Stops at the first that the preload cannot have written.
std::vector<Reference> ReadReferences(const proto::Walk& walk) {
  std::vector<Reference> references;
  std::vector<uint8_t> depths = {0};
  for (const proto::Reference& from : walk.references()) {
    if (references.size() == kMostReferences || from.from() > references.size() ||
        depths[from.from()] == kLongestPath) {
      break;
    }
    depths.push_back(depths[from.from()] + 1);
    references.push_back({from.from(), static_cast<ReferenceKind>(from.kind()), from.name(),
                          from.type(), std::min(from.length(), kLongestContainer), from.thread(),
                          from.views()});
  }
  return references;
}

// The one that is closest to the walk before it, for its age. Never the first or the last.
std::vector<Walk>::iterator LeastNeeded(std::vector<Walk>& walks) {
  const auto gap = [&](size_t i) {
    return (walks[i].time - walks[i - 1].time) / (walks.back().time - walks[i].time + 1);
  };
  size_t least = 1;
  for (size_t i = 2; i + 1 < walks.size(); ++i) least = gap(i) < gap(least) ? i : least;
  return walks.begin() + least;
}

}  // namespace

void AddWalk(const proto::Walk& from, const std::function<uint32_t(uint32_t)>& site_of,
             std::vector<Walk>& walks) {
  Walk walk{.time = static_cast<double>(from.time()) / 1e3,
            .pause = static_cast<double>(from.pause_us()) / 1e6,
            .objects = from.objects(),
            .threads = from.threads(),
            .reach = static_cast<WalkReach>(from.reach()),
            .references = ReadReferences(from)};
  const int blocks =
      std::min({from.sites_size(), from.bytes_size(), from.holders_size(), kMostBlocks});
  for (int i = 0; i < blocks; ++i) {
    const uint32_t holder = from.holders(i) <= walk.references.size() ? from.holders(i) : 0;
    const bool is_certain = i < from.hops_size() && from.hops(i) == 0;
    const bool of_users = i < from.of_users_size() && from.of_users(i);
    walk.blocks.push_back(
        {site_of(from.sites(i)), static_cast<double>(from.bytes(i)), holder, is_certain, of_users});
  }
  walks.push_back(std::move(walk));
  if (walks.size() > kMostWalks) walks.erase(LeastNeeded(walks));
}

}  // namespace tfmemtrace
