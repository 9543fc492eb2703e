#include "ir/cfg.h"

#include <algorithm>
#include <map>
#include <set>

namespace warpsight::ir {
namespace {

using Edges = std::vector<uint32_t> Block::*;

void add_edge(std::vector<uint32_t>& edges, uint32_t block) {
  if (std::ranges::find(edges, block) == edges.end()) edges.push_back(block);
}

std::vector<uint32_t> postorder_from(const Cfg& graph, std::span<const uint32_t> roots, Edges edges) {
  std::vector<uint32_t> order;
  std::vector<bool> seen(graph.blocks.size());
  std::vector<std::pair<uint32_t, size_t>> path;
  const auto enter = [&](uint32_t block) {
    if (!seen[block]) path.emplace_back(block, 0);
    seen[block] = true;
  };
  for (size_t root = roots.size(); root-- > 0;) {
    for (enter(roots[root]); !path.empty();) {
      const auto [block, next] = path.back();
      if (const std::vector<uint32_t>& successors = graph.blocks[block].*edges; next < successors.size()) {
        ++path.back().second;
        enter(successors[next]);
      } else {
        order.push_back(block);
        path.pop_back();
      }
    }
  }
  return order;
}

class GraphBuilder {
 public:
  GraphBuilder(std::span<const Instruction> instructions, std::span<const uint32_t> routines)
      : instructions_(instructions), routines_(routines.begin(), routines.end()) {}

  Cfg build() {
    split_into_blocks();
    for (uint32_t block = 0; block < graph_.blocks.size(); ++block) connect(block);
    connect_returns();
    graph_.roots = {0};
    for (const uint32_t block : postorder_from(graph_, graph_.roots, &Block::successors)) {
      graph_.blocks[block].reachable = true;
    }
    if (graph_.calls_return) {
      for (const auto& [entry, sites] : return_sites_) {
        if (graph_.blocks[entry].reachable) graph_.roots.push_back(entry);
      }
    } else {
      for (Block& block : graph_.blocks) block.local_successors = block.successors;
    }
    return std::move(graph_);
  }

 private:
  const Instruction& terminator(uint32_t block) const { return instructions_[graph_.blocks[block].last()]; }

  void split_into_blocks() {
    std::vector<bool> starts(instructions_.size() + 1);
    starts[0] = true;
    for (const uint32_t routine : routines_) starts[routine] = true;
    for (size_t index = 0; index < instructions_.size(); ++index) {
      if (instructions_[index].transfer != Transfer::next) starts[index + 1] = true;
      for (const uint32_t target : instructions_[index].targets) starts[target] = true;
    }
    for (uint32_t index = 0; index < instructions_.size(); ++index) {
      if (starts[index]) graph_.blocks.push_back({index});
      graph_.blocks.back().end = index + 1;
      graph_.block_of.push_back(graph_.blocks.size() - 1);
    }
  }

  void connect(uint32_t index) {
    Block& block = graph_.blocks[index];
    const Instruction& last = terminator(index);
    const bool has_next = index + 1 < graph_.blocks.size();
    const bool goes_on = last.conditional || last.transfer == Transfer::next || last.transfer == Transfer::regroup ||
                         last.transfer == Transfer::foreign_call;
    if (goes_on && has_next) block.successors = block.local_successors = {index + 1};
    for (const uint32_t instruction : last.targets) {
      const uint32_t target = graph_.block_of[instruction];
      add_edge(block.successors, target);
      // ptxas also uses a call as a plain jump, to a place where no function starts.
      const bool is_call = last.transfer == Transfer::call && routines_.contains(instruction);
      if (!is_call) {
        add_edge(block.local_successors, target);
      } else if (has_next) {
        add_edge(block.local_successors, index + 1);
        return_sites_[target].push_back(index + 1);
      }
    }
  }

  std::vector<uint32_t> body_of(uint32_t entry) const {
    return postorder_from(graph_, std::span(&entry, 1), &Block::local_successors);
  }

  void connect_returns() {
    for (const auto& [entry, sites] : return_sites_) {
      for (const uint32_t block : body_of(entry)) {
        graph_.blocks[block].in_callee = true;
        if (terminator(block).transfer == Transfer::exit) graph_.calls_return = false;
        if (terminator(block).transfer != Transfer::ret) continue;
        for (const uint32_t site : sites) add_edge(graph_.blocks[block].successors, site);
      }
    }
    // A return that the kernel's own body reaches ends a function that has no symbol. Any call may be its caller.
    const auto returns = [&](uint32_t block) { return terminator(block).transfer == Transfer::ret; };
    if (std::ranges::none_of(body_of(0), returns)) return;
    graph_.calls_return = false;
    for (uint32_t call = 0; call + 1 < graph_.blocks.size(); ++call) {
      if (terminator(call).transfer != Transfer::call) continue;
      for (uint32_t block = 0; block < graph_.blocks.size(); ++block) {
        if (returns(block)) add_edge(graph_.blocks[block].successors, call + 1);
      }
    }
  }

  std::span<const Instruction> instructions_;
  std::set<uint32_t> routines_;
  std::map<uint32_t, std::vector<uint32_t>> return_sites_;  // by the callee's first block
  Cfg graph_;
};

}  // namespace

Cfg build_cfg(std::span<const Instruction> instructions, std::span<const uint32_t> routines) {
  return GraphBuilder(instructions, routines).build();
}

std::vector<uint32_t> reverse_postorder(const Cfg& graph) {
  std::vector<uint32_t> order = postorder_from(graph, graph.roots, &Block::local_successors);
  std::ranges::reverse(order);
  return order;
}

}  // namespace warpsight::ir
