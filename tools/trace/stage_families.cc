#include "tools/trace/stage_families.h"

#include <map>
#include <optional>
#include <set>
#include <tuple>

namespace tfmemtrace {
namespace {

constexpr size_t kLeastAdditions = 3;  // One iterator's stages may be in two chunks.

class FamilyTree {
 public:
  struct Node {
    StageFamily family;
    std::optional<size_t> consumer;
    Id kind = 0;
    Id built_at = 0;
    std::set<double> additions;
  };

  // `consumer` is the node of the stage's consumer. Returns the stage's own.
  size_t Add(Id id, const Stage& stage, std::optional<size_t> consumer) {
    const size_t index = NodeFor(stage, consumer);
    nodes_[index].family.stages.push_back(id);
    nodes_[index].additions.insert(stage.since);
    return index;
  }

  std::vector<Node>& nodes() { return nodes_; }

 private:
  size_t NodeFor(const Stage& stage, std::optional<size_t> consumer) {
    for (auto at = consumer; at && stage.built_at != 0; at = nodes_[*at].consumer) {
      if (nodes_[*at].kind != stage.kind || nodes_[*at].built_at != stage.built_at) continue;
      nodes_[*at].family.in_series = true;
      return *at;
    }
    const auto [entry, is_new] =
        index_.try_emplace({consumer, stage.kind, stage.built_at}, nodes_.size());
    if (is_new) nodes_.push_back({{}, consumer, stage.kind, stage.built_at, {}});
    return entry->second;
  }

  std::vector<Node> nodes_;
  std::map<std::tuple<std::optional<size_t>, Id, Id>, size_t> index_;
};

}  // namespace

std::vector<StageFamily> FindGrowingFamilies(const Catalog& catalog) {
  std::map<Id, std::vector<Id>> inputs;
  std::vector<std::pair<Id, std::optional<size_t>>> queue;  // Each with its consumer's node.
  for (const auto& [id, stage] : catalog.stages()) {
    if (stage.consumer == 0) {
      queue.emplace_back(id, std::nullopt);
    } else {
      inputs[stage.consumer].push_back(id);
    }
  }
  FamilyTree tree;
  for (size_t next = 0; next < queue.size(); ++next) {
    const auto [id, consumer] = queue[next];
    const size_t node = tree.Add(id, *catalog.FindStage(id), consumer);
    for (const Id input : inputs[id]) queue.emplace_back(input, node);
  }
  std::vector<StageFamily> families;
  for (FamilyTree::Node& node : tree.nodes()) {
    if (node.additions.size() < kLeastAdditions) continue;
    node.family.last_added = *node.additions.rbegin();
    families.push_back(std::move(node.family));
  }
  return families;
}

}  // namespace tfmemtrace
