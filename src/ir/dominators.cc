// The iteration of Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm".
#include "ir/dominators.h"

#include <algorithm>
#include <utility>

namespace warpsight::ir {
namespace {

constexpr uint32_t unreached = ~0U;

std::vector<uint32_t> postorder_of(const std::vector<std::vector<uint32_t>>& edges) {
  std::vector<uint32_t> order;
  std::vector<bool> seen(edges.size());
  for (std::vector<std::pair<uint32_t, size_t>> path = {{edges.size() - 1, 0}}; !path.empty();) {
    const auto [node, next] = path.back();
    if (next == edges[node].size()) {
      order.push_back(node);
      path.pop_back();
      continue;
    }
    ++path.back().second;
    if (!seen[edges[node][next]]) path.emplace_back(edges[node][next], 0);
    seen[edges[node][next]] = true;
  }
  return order;
}

}  // namespace

Dominators::Dominators(const Edges& edges)
    : parent_(edges.size(), unreached), entered_(edges.size()), size_(edges.size()) {
  const std::vector<uint32_t> order = postorder_of(edges);
  std::vector<uint32_t> rank(edges.size());
  Edges sources(edges.size());
  for (uint32_t place = 0; const uint32_t node : order) {
    rank[node] = place++;
    for (const uint32_t next : edges[node]) sources[next].push_back(node);
  }
  const uint32_t root = order.back();
  const std::vector<uint32_t> downward(order.rbegin() + 1, order.rend());
  parent_[root] = root;
  for (bool changed = true; std::exchange(changed, false);) {
    for (const uint32_t node : downward) {
      uint32_t common = unreached;
      for (uint32_t source : sources[node]) {
        if (parent_[source] == unreached) continue;
        if (common == unreached) common = source;
        while (source != common) {
          uint32_t& lower = rank[source] < rank[common] ? source : common;
          lower = parent_[lower];
        }
      }
      changed |= std::exchange(parent_[node], common) != common;
    }
  }
  for (const uint32_t node : std::span(order).first(downward.size())) size_[parent_[node]] += ++size_[node];
  std::vector<uint32_t> next_place(edges.size(), 1);
  for (const uint32_t node : downward) {
    entered_[node] = next_place[parent_[node]];
    next_place[parent_[node]] += size_[node];
    next_place[node] = entered_[node] + 1;
  }
}

Dominators Dominators::of(const Cfg& graph) {
  Edges edges;
  edges.reserve(graph.blocks.size() + 1);
  for (const Block& block : graph.blocks) edges.push_back(block.local_successors);
  edges.push_back(graph.roots);
  return Dominators(edges);
}

Dominators Dominators::post(const Cfg& graph) {
  Edges edges(graph.blocks.size() + 1);
  for (uint32_t block = 0; block < graph.blocks.size(); ++block) {
    if (!graph.blocks[block].reachable) continue;
    for (const uint32_t next : graph.blocks[block].local_successors) edges[next].push_back(block);
    if (graph.blocks[block].local_successors.empty()) edges.back().push_back(block);
  }
  return Dominators(edges);
}

std::optional<uint32_t> Dominators::parent(uint32_t block) const {
  return parent_[block] < parent_.size() - 1 ? std::optional(parent_[block]) : std::nullopt;
}

}  // namespace warpsight::ir
