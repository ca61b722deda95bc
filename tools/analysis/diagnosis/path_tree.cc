#include "tools/analysis/diagnosis/path_tree.h"

#include <algorithm>

namespace tfmemtrace {
namespace {

using Link = PathTree::Link;

constexpr double kLeastFan = 2;

// Whether `step` only spells out where Python stores `next`. That differs between its versions.
bool IsStorageOf(const Step& step, const Step& next) {
  if (next.Is("__dict__") && step.kind == ReferenceKind::kUnnamed && step.type == "dict") {
    return true;  // A threading.local's table of threads.
  }
  switch (next.kind) {
    case ReferenceKind::kAttribute:
    case ReferenceKind::kFar:
      return step.Is("__dict__");
    case ReferenceKind::kClosure:
      return step.Is("__closure__");
    case ReferenceKind::kLocal:
      return step.Is("gi_frame") || step.Is("cr_frame") || step.Is("ag_frame");
    default:
      return false;
  }
}

// Adds a step, and drops those that a user would not write.
void Append(std::vector<Link>& links, Link link) {
  const auto last = [&]() -> Step& { return links.back().step; };
  if (links.size() > 1 && IsStorageOf(last(), link.step)) links.pop_back();
  const bool opens_cell =
      !links.empty() && link.step.Is("cell_contents") &&
      (last().kind == ReferenceKind::kLocal || last().kind == ReferenceKind::kClosure);
  const bool is_field =
      link.step.kind == ReferenceKind::kAttribute || link.step.kind == ReferenceKind::kUnnamed;
  const bool repeats = links.size() > 2 && is_field && last().kind == link.step.kind &&
                       last().name == link.step.name && last().type == link.step.type;
  if (opens_cell || repeats) {
    link.step = {last().kind, last().name, link.step.type, link.step.length, repeats};
    links.pop_back();
  }
  links.push_back(link);
}

// A cycle has no first object, and its dicts and cells say nothing.
void SortCycle(std::vector<Link>& links) {
  const auto type = [](const Link& link) { return link.step.type; };
  std::ranges::sort(links, {}, type);
  const auto same = [&](const Link& one, const Link& other) { return type(one) == type(other); };
  links.erase(std::unique(links.begin(), links.end(), same), links.end());
  const auto is_glue = [](const Link& link) {
    return link.step.type == "dict" || link.step.type == "list" || link.step.type == "tuple" ||
           link.step.type == "cell";
  };
  if (!std::ranges::all_of(links, is_glue)) std::erase_if(links, is_glue);
}

}  // namespace

PathTree::PathTree(const Walk& walk, const Catalog& catalog) : walk_(walk), catalog_(catalog) {
  for (const KeptBlock& block : walk.blocks)
    AssignShapes(routes_.emplace_back(Trace(block.holder)));
  for (Route& route : routes_) {
    // The first link of a chain is part of it too.
    for (Link& link : route.links) link.step.repeated = shapes_[link.shape].repeats;
    FindContainer(route);
  }
}

PathTree::Route PathTree::Trace(uint32_t holder) const {
  std::vector<uint32_t> chain;
  for (; holder != 0; holder = walk_.references[holder - 1].from) chain.push_back(holder);
  Route route;
  for (auto object = chain.rbegin(); object != chain.rend(); ++object) {
    const Reference& reference = walk_.references[*object - 1];
    const Step step{.kind = reference.kind,
                    .name = catalog_.Text(reference.name),
                    .type = catalog_.Text(reference.type),
                    .length = reference.length,
                    .views = reference.views};
    Append(route.links, {.step = step, .object = *object});
    route.thread = std::max(route.thread, reference.thread);
  }
  if (route.links.size() > 1 && route.links.back().step.Is("__dict__")) route.links.pop_back();
  if (!chain.empty() && route.links[0].step.kind == ReferenceKind::kGarbage) SortCycle(route.links);
  return route;
}

void PathTree::AssignShapes(Route& route) {
  uint32_t parent = 0;
  for (Link& link : route.links) {
    const Step& step = link.step;
    // Items may be of any type, but a step with no name is known only by its type.
    const bool by_type = step.name.empty() && !step.IsItem() && step.kind != ReferenceKind::kFar;
    const auto [entry, is_new] =
        children_.try_emplace({parent, step.kind, by_type ? step.type : step.name}, shapes_.size());
    if (is_new) shapes_.emplace_back();
    if (step.kind == ReferenceKind::kKey) shapes_[parent].keys.insert(link.object);
    if (step.kind == ReferenceKind::kItem) shapes_[parent].items.insert(link.object);
    parent = link.shape = entry->second;
    shapes_[parent].objects.insert(link.object);
    shapes_[parent].repeats |= step.repeated;
  }
}

void PathTree::FindContainer(Route& route) const {
  // How many of one container's items lead to a block. Among equals, the longer container wins.
  std::pair<double, uint64_t> best = {0, 0};
  route.stem = route.links.size();
  for (size_t i = 0; i < route.links.size(); ++i) {
    const Step& step = route.links[i].step;
    const Shape& shape = shapes_[route.links[i].shape];
    const double fan = static_cast<double>(std::max(shape.items.size(), shape.keys.size())) /
                       static_cast<double>(shape.objects.size());
    const std::pair score = {fan < kLeastFan ? 1 : fan, step.length};
    if (fan > 0 && step.length > 1 && score > best) {
      best = score;
      route.stem = i + 1;
      route.has_container = true;
    }
  }
  // A linked list has no container, and all that hangs off it is one.
  const auto chain =
      std::ranges::find_if(route.links, [](const Link& link) { return link.step.IsOfChain(); });
  if (best.first < kLeastFan && chain != route.links.end() &&
      shapes_[chain->shape].objects.size() > 2) {
    route.stem = chain - route.links.begin() + 1;
    route.has_container = false;
  }
}

}  // namespace tfmemtrace
