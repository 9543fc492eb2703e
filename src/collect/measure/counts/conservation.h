// Counts that follow from other counts, because what enters a junction leaves it.
//
// Each block is an edge from the junction where it starts to the one where it ends. If the edges of a spanning
// tree are left unmeasured, they can be worked out from the rest, leaves first; so the tree takes the busiest.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace warpsight::builtin {

class FlowNetwork {
 public:
  // Nothing is conserved at this junction, or at any that is joined with it.
  static constexpr uint32_t outside = 0;

  uint32_t add_junction();
  void join(uint32_t first, uint32_t second);
  uint32_t add_edge(uint32_t from, uint32_t to);
  size_t edge_count() const { return edges_.size(); }

  // For each edge, whether it can go unmeasured. `wanted` lists those that may, the most wanted first.
  std::vector<bool> derivable(const std::vector<uint32_t>& wanted) const;
  // Fills in all that follows. False if the values contradict each other.
  bool solve(std::vector<std::optional<uint64_t>>& flows) const;

 private:
  struct Edge {
    uint32_t from;
    uint32_t to;
  };

  std::vector<uint32_t> parent_ = {outside};  // a union-find forest, in which the lowest number is the root
  std::vector<Edge> edges_;
};

}  // namespace warpsight::builtin
