#include "conservation.h"

#include <algorithm>

namespace warpsight::builtin {
namespace {

uint32_t root_of(std::vector<uint32_t>& parent, uint32_t member) {
  while (parent[member] != member) member = parent[member] = parent[parent[member]];
  return member;
}

// False if they were one already.
bool unite(std::vector<uint32_t>& parent, uint32_t first, uint32_t second) {
  first = root_of(parent, first);
  second = root_of(parent, second);
  parent[std::max(first, second)] = std::min(first, second);
  return first != second;
}

}  // namespace

uint32_t FlowNetwork::add_junction() { return parent_.emplace_back(parent_.size()); }

void FlowNetwork::join(uint32_t first, uint32_t second) { unite(parent_, first, second); }

uint32_t FlowNetwork::add_edge(uint32_t from, uint32_t to) {
  edges_.push_back({from, to});
  return edges_.size() - 1;
}

std::vector<bool> FlowNetwork::derivable(const std::vector<uint32_t>& wanted) const {
  std::vector<uint32_t> tree = parent_;
  std::vector<bool> in_tree(edges_.size());
  for (const uint32_t edge : wanted) in_tree[edge] = unite(tree, edges_[edge].from, edges_[edge].to);
  return in_tree;
}

bool FlowNetwork::solve(std::vector<std::optional<uint64_t>>& flows) const {
  struct Junction {
    __int128_t surplus = 0;  // known inflow less known outflow
    uint32_t unknown_count = 0;
    uint32_t unknown_edges = 0;  // their numbers, combined by exclusive or
  };
  std::vector<uint32_t> parent = parent_;
  std::vector<Junction> junctions(parent.size());
  std::vector<uint32_t> work;
  const auto account = [&](uint32_t edge, int unknowns) {
    const uint32_t from = root_of(parent, edges_[edge].from);
    const uint32_t to = root_of(parent, edges_[edge].to);
    if (from == to) return;
    junctions[from].surplus -= flows[edge].value_or(0);
    junctions[to].surplus += flows[edge].value_or(0);
    for (const uint32_t end : {from, to}) {
      junctions[end].unknown_count += unknowns;
      junctions[end].unknown_edges ^= unknowns == 0 ? 0 : edge;
      work.push_back(end);
    }
  };
  for (uint32_t edge = 0; edge < edges_.size(); ++edge) account(edge, flows[edge] ? 0 : 1);
  while (!work.empty()) {
    const uint32_t index = work.back();
    work.pop_back();
    if (index == outside || junctions[index].unknown_count != 1) continue;
    const uint32_t edge = junctions[index].unknown_edges;
    const __int128_t flow =
        root_of(parent, edges_[edge].from) == index ? junctions[index].surplus : -junctions[index].surplus;
    if (flow < 0) return false;
    flows[edge] = static_cast<uint64_t>(flow);
    account(edge, -1);
  }
  return std::all_of(junctions.begin() + 1, junctions.end(),
                     [](const Junction& junction) { return junction.unknown_count != 0 || junction.surplus == 0; });
}

}  // namespace warpsight::builtin
