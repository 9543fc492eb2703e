// Lanes are conserved everywhere. Warps are conserved only where they can neither part nor meet, so a junction at
// which they can is joined with the outside, and its blocks are measured.
#include "tools/counts.h"

#include <algorithm>

#include "tools/conservation.h"

namespace warpsight::tools {
namespace {

using flow::Transfer;
using rewrite::Probe;

// Edge i is block i. After those come the lanes that leave at each conditional exit.
class BlockNetwork {
 public:
  BlockNetwork(const sass::Program& program, Probe::Kind kind) : program_(program) {
    const std::vector<flow::Block>& blocks = program.graph.blocks;
    for (size_t index = 0; index < blocks.size(); ++index) {
      const uint32_t start = network.add_junction();
      network.add_edge(start, network.add_junction());
    }
    for (const uint32_t root : program.graph.roots) network.join(start_of(root), FlowNetwork::outside);
    for (uint32_t index = 0; index < blocks.size(); ++index) {
      if (blocks[index].reachable) connect(index, kind);
    }
  }

  FlowNetwork network;
  std::map<uint32_t, uint32_t> exit_edges;  // by the exit instruction

 private:
  static uint32_t start_of(uint32_t block) { return 2 * block + 1; }
  static uint32_t end_of(uint32_t block) { return 2 * block + 2; }

  void connect(uint32_t index, Probe::Kind kind) {
    const flow::Block& block = program_.graph.blocks[index];
    const flow::Instruction& last = program_.instructions[block.last()];
    // A collective stretch may be run for lanes from elsewhere, or by none, so the flow passes it by.
    if (last.collective) {
      network.join(start_of(index), FlowNetwork::outside);
      network.join(end_of(index), FlowNetwork::outside);
      return;
    }
    for (const uint32_t next : block.local_successors) {
      const flow::Block& successor = program_.graph.blocks[next];
      const bool passes_by = program_.instructions[successor.first].collective && !successor.local_successors.empty();
      network.join(end_of(index), start_of(passes_by ? successor.local_successors.front() : next));
    }
    bool conserved =
        !block.local_successors.empty() && !(last.transfer == Transfer::ret && program_.graph.calls_return);
    if (kind == Probe::Kind::warps) {
      conserved &= last.transfer == Transfer::next || (last.transfer == Transfer::branch && last.uniform);
    } else if (last.transfer == Transfer::exit && last.conditional) {
      exit_edges[block.last()] = network.add_edge(end_of(index), FlowNetwork::outside);
    }
    if (!conserved) network.join(end_of(index), FlowNetwork::outside);
  }

  const sass::Program& program_;
};

bool always_exits(const sass::Program& program, const flow::Block& block) {
  const flow::Instruction& last = program.instructions[block.last()];
  return last.transfer == Transfer::exit && !last.conditional;
}

// A launch that passes through a trap fails, and has no counts at all.
bool never_runs(const sass::Program& program, const flow::Block& block) {
  const flow::Instruction& last = program.instructions[block.last()];
  return !block.reachable || (last.transfer == Transfer::trap && !last.conditional);
}

std::vector<std::optional<uint64_t>> known_flows(const sass::Program& program, const BlockNetwork& blocks,
                                                 Probe::Kind kind, std::span<const Probe> probes,
                                                 std::span<const uint64_t> results) {
  std::vector<std::optional<uint64_t>> flows(blocks.network.edge_count());
  for (size_t index = 0; index < program.graph.blocks.size(); ++index) {
    if (never_runs(program, program.graph.blocks[index])) flows[index] = 0;
  }
  for (size_t probe = 0; probe < probes.size(); ++probe) {
    const auto exit = blocks.exit_edges.find(probes[probe].instruction);
    if (probes[probe].kind == kind) flows[program.graph.block_of.at(probes[probe].instruction)] = results[probe];
    if (probes[probe].kind == Probe::Kind::lanes_on && exit != blocks.exit_edges.end())
      flows[exit->second] = results[probe];
  }
  return flows;
}

void check_entry_and_exits(const sass::Program& program, const BlockNetwork& blocks,
                           const std::vector<std::optional<uint64_t>>& lanes, uint64_t threads) {
  uint64_t left = 0;
  for (const auto& [instruction, edge] : blocks.exit_edges) left += lanes[edge].value_or(0);
  for (size_t index = 0; index < program.graph.blocks.size(); ++index) {
    if (always_exits(program, program.graph.blocks[index])) left += lanes[index].value_or(0);
  }
  const uint64_t entered = lanes[0].value_or(0);
  if (entered != threads || left != threads) {
    throw Error("its counts failed their check: {} threads were launched, {} entered and {} left", threads, entered,
                left);
  }
}

}  // namespace

std::vector<Probe> plan_counts(const sass::Program& program, Coverage coverage) {
  const std::vector<flow::Block>& blocks = program.graph.blocks;
  const std::vector<double> frequency = flow::estimate_frequencies(program.instructions, program.graph, program.nest);
  std::vector<Probe> probes;
  for (const Probe::Kind kind : {Probe::Kind::lanes, Probe::Kind::warps}) {
    std::vector<uint32_t> wanted;
    for (uint32_t index = 0; index < blocks.size() && coverage == Coverage::fewest_probes; ++index) {
      const bool proves = kind == Probe::Kind::lanes && (index == 0 || always_exits(program, blocks[index]));
      if (!proves && !never_runs(program, blocks[index])) wanted.push_back(index);
    }
    std::ranges::stable_sort(wanted, std::greater(), [&](uint32_t block) { return frequency[block]; });
    const BlockNetwork network(program, kind);
    const std::vector<bool> derived = network.network.derivable(wanted);
    for (uint32_t index = 0; index < blocks.size(); ++index) {
      if (!derived[index] && !never_runs(program, blocks[index])) probes.push_back({blocks[index].first, kind});
    }
    for (const auto& [instruction, edge] : network.exit_edges) probes.push_back({instruction, Probe::Kind::lanes_on});
  }
  return probes;
}

std::vector<profile::Counts> fold_counts(const sass::Program& program, std::span<const Probe> probes,
                                         std::span<const uint64_t> results, uint64_t threads) {
  const BlockNetwork lane_network(program, Probe::Kind::lanes);
  const BlockNetwork warp_network(program, Probe::Kind::warps);
  std::vector<std::optional<uint64_t>> lanes = known_flows(program, lane_network, Probe::Kind::lanes, probes, results);
  std::vector<std::optional<uint64_t>> warps = known_flows(program, warp_network, Probe::Kind::warps, probes, results);
  check_entry_and_exits(program, lane_network, lanes, threads);
  if (!lane_network.network.solve(lanes) || !warp_network.network.solve(warps)) {
    throw Error("its counts failed their check: what enters some block does not leave it");
  }
  std::vector<profile::Counts> counts;
  for (size_t index = 0; index < program.graph.blocks.size(); ++index) {
    const std::optional<uint64_t> issued = warps[index];
    const std::optional<uint64_t> active = lanes[index];
    if (!issued || !active || *active < *issued || (*active + device::warp_size - 1) / device::warp_size > *issued) {
      throw Error("its counts failed their check: warps and lanes do not agree at offset {:#x}",
                  program.instructions[program.graph.blocks[index].first].offset);
    }
    counts.push_back({*issued, *active});
  }
  return counts;
}

}  // namespace warpsight::tools
