// Which blocks lie on every way to a block, or on every way on from it. Only local edges count.
#pragma once

#include <optional>

#include "ir/cfg.h"

namespace warpsight::ir {

class Dominators {
 public:
  static Dominators of(const Cfg& graph);
  // Lanes that leave by a conditional exit are not waited for, so it does not count as a way on.
  static Dominators post(const Cfg& graph);

  // The nearest other block that dominates this one.
  std::optional<uint32_t> parent(uint32_t block) const;
  // True also for the block itself.
  bool dominates(uint32_t upper, uint32_t lower) const {
    return entered_[upper] <= entered_[lower] && entered_[lower] < entered_[upper] + size_[upper];
  }

 private:
  using Edges = std::vector<std::vector<uint32_t>>;
  // The last node is a root above all blocks.
  explicit Dominators(const Edges& edges);

  std::vector<uint32_t> parent_;
  std::vector<uint32_t> entered_;  // a node's place in a walk of the tree
  std::vector<uint32_t> size_;     // of the tree under it
};

}  // namespace warpsight::ir
