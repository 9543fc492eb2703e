// A loop is a strongly connected set of blocks. Its header is the first of them in reverse postorder, and its inner
// loops are the strongly connected sets that remain without the header. Kosaraju's method finds such sets: in
// reverse postorder, the blocks not yet taken that can reach a block form its set. The outer order serves at every
// depth, since a search that enters a loop at its header finishes the rest of the loop first.
#include "ir/loops.h"

#include <algorithm>
#include <numeric>

namespace warpsight::ir {
namespace {

constexpr double trips_per_loop = 16;
constexpr double unlikely_weight = 1.0 / 64;

class LoopFinder {
 public:
  explicit LoopFinder(const Cfg& graph)
      : graph_(graph), predecessors_(graph.blocks.size()), waiting_(graph.blocks.size()), rank_(graph.blocks.size()) {
    nest_.loop_of.resize(graph.blocks.size());
  }

  LoopNest find() {
    const std::vector<uint32_t> order = reverse_postorder(graph_);
    for (uint32_t rank = 0; rank < order.size(); ++rank) {
      rank_[order[rank]] = rank;
      for (const uint32_t next : graph_.blocks[order[rank]].local_successors)
        predecessors_[next].push_back(order[rank]);
    }
    // A stack, not recursion: the depth of the nest is up to the input.
    push_loops_among(order, std::nullopt);
    while (!pending_.empty()) {
      const auto [body, parent] = std::move(pending_.back());
      pending_.pop_back();
      const uint32_t loop = nest_.loops.size();
      nest_.loops.push_back({body.front(), parent, parent ? nest_.loops[*parent].depth + 1 : 1});
      for (const uint32_t block : body) nest_.loop_of[block] = loop;
      push_loops_among(std::span(body).subspan(1), loop);
    }
    return std::move(nest_);
  }

 private:
  struct Pending {
    std::vector<uint32_t> body;  // in reverse postorder
    std::optional<uint32_t> parent;
  };

  void push_loops_among(std::span<const uint32_t> blocks, std::optional<uint32_t> parent) {
    const size_t before = pending_.size();
    for (const uint32_t block : blocks) waiting_[block] = true;
    for (const uint32_t header : blocks) {
      if (!waiting_[header]) continue;
      std::vector<uint32_t> body = take_blocks_that_reach(header);
      if (body.size() == 1 && std::ranges::count(predecessors_[header], header) == 0) continue;
      std::ranges::sort(body, {}, [&](uint32_t block) { return rank_[block]; });
      pending_.push_back({std::move(body), parent});
    }
    std::ranges::sort(std::span(pending_).subspan(before), std::greater(),
                      [](auto& loop) { return loop.body.front(); });
  }

  std::vector<uint32_t> take_blocks_that_reach(uint32_t header) {
    std::vector<uint32_t> body = {header};
    waiting_[header] = false;
    for (size_t next = 0; next < body.size(); ++next) {
      for (const uint32_t block : predecessors_[body[next]]) {
        if (waiting_[block]) body.push_back(block);
        waiting_[block] = false;
      }
    }
    return body;
  }

  const Cfg& graph_;
  std::vector<std::vector<uint32_t>> predecessors_;
  std::vector<bool> waiting_;
  std::vector<uint32_t> rank_;
  std::vector<Pending> pending_;
  LoopNest nest_;
};

bool is_unlikely(std::span<const Instruction> instructions, const Cfg& graph, uint32_t from, uint32_t to) {
  const Instruction& taken = instructions[graph.blocks[from].last()];
  const Instruction& next_transfer = instructions[graph.blocks[to].last()];
  return (taken.unlikely && to != from + 1) || (next_transfer.unlikely && !next_transfer.conditional);
}

// How likely the edge is, against the block's other edges.
double edge_weight(std::span<const Instruction> instructions, const Cfg& graph, const LoopNest& nest, uint32_t from,
                   uint32_t to) {
  if (is_unlikely(instructions, graph, from, to)) return unlikely_weight;
  const std::optional<uint32_t> loop = nest.loop_of[from];
  return loop && !nest.contains(*loop, to) ? 1 / trips_per_loop : 1;
}

}  // namespace

uint32_t LoopNest::depth_of(uint32_t block) const { return loop_of[block] ? loops[*loop_of[block]].depth : 0; }

bool LoopNest::contains(uint32_t loop, uint32_t block) const {
  std::optional<uint32_t> around = loop_of[block];
  while (around && *around > loop) around = loops[*around].parent;
  return around == loop;
}

LoopNest find_loops(const Cfg& graph) { return LoopFinder(graph).find(); }

std::vector<bool> find_rare_blocks(std::span<const Instruction> instructions, const Cfg& graph) {
  std::vector<bool> rare(graph.blocks.size(), true);
  rare[0] = false;
  for (std::vector<uint32_t> work = {0}; !work.empty();) {
    const uint32_t block = work.back();
    work.pop_back();
    for (const uint32_t next : graph.blocks[block].successors) {
      // Where there is no other way, nothing is unlikely.
      const bool has_choice = instructions[graph.blocks[block].last()].conditional;
      if (!rare[next] || (has_choice && is_unlikely(instructions, graph, block, next))) continue;
      rare[next] = false;
      work.push_back(next);
    }
  }
  return rare;
}

std::vector<double> estimate_frequencies(std::span<const Instruction> instructions, const Cfg& graph,
                                         const LoopNest& nest) {
  std::vector<double> frequency(graph.blocks.size());
  std::vector<bool> done(graph.blocks.size());
  frequency[0] = 1;
  for (const uint32_t index : reverse_postorder(graph)) {
    const Block& block = graph.blocks[index];
    done[index] = true;
    if (nest.loop_of[index] && nest.loops[*nest.loop_of[index]].header == index) frequency[index] *= trips_per_loop;
    double total = 0;
    for (const uint32_t next : block.local_successors) total += edge_weight(instructions, graph, nest, index, next);
    for (const uint32_t next : block.local_successors) {
      if (!done[next])
        frequency[next] += frequency[index] * edge_weight(instructions, graph, nest, index, next) / total;
    }
    if (!graph.calls_return || instructions[block.last()].transfer != Transfer::call) continue;
    for (const uint32_t callee : block.successors) {
      if (!done[callee] && std::ranges::count(block.local_successors, callee) == 0)
        frequency[callee] += frequency[index];
    }
  }
  return frequency;
}

}  // namespace warpsight::ir
