// Lanes are conserved everywhere. Warps are conserved only where they can neither part nor meet, so a junction at
// which they can is joined with the outside, and its blocks are measured. Lanes that wait at one address go on as
// one warp, so how often a branch parted a warp does not follow from the blocks after it, and is measured too.
#include "tool.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <sstream>
#include <stdexcept>

#include "conservation.h"

namespace warpsight::builtin {
namespace {

using Flows = std::vector<std::optional<uint64_t>>;

// Edge i is block i. After those come the lanes that take each conditional branch and exit.
class BlockNetwork {
 public:
  BlockNetwork(const tool::Kernel& kernel, uint32_t kind) : kernel_(kernel) {
    const std::vector<tool::Block>& blocks = kernel.blocks;
    for (size_t index = 0; index < blocks.size(); ++index) {
      const uint32_t start = network.add_junction();
      network.add_edge(start, network.add_junction());
    }
    for (uint32_t index = 0; index < blocks.size(); ++index) {
      if (blocks[index].starts_routine) network.join(start_of(index), FlowNetwork::outside);
      if (blocks[index].reachable) connect(index, kind);
    }
  }

  FlowNetwork network;
  std::map<uint32_t, uint32_t> taken_edges;  // by the instruction

 private:
  static uint32_t start_of(uint32_t block) { return 2 * block + 1; }
  static uint32_t end_of(uint32_t block) { return 2 * block + 2; }

  // A collective stretch may be run for lanes from elsewhere, or by none, so the flow passes it by.
  uint32_t arrival_at(uint32_t index) const {
    const tool::Block& block = kernel_.blocks[index];
    const bool passes_by =
        kernel_.instructions[block.first].is(WARPSIGHT_COLLECTIVE) && !block.local_successors.empty();
    return start_of(passes_by ? block.local_successors.front() : index);
  }

  void connect(uint32_t index, uint32_t kind) {
    const tool::Block& block = kernel_.blocks[index];
    const tool::Instruction& last = kernel_.instructions[block.end - 1];
    if (last.is(WARPSIGHT_COLLECTIVE)) {
      network.join(start_of(index), FlowNetwork::outside);
      network.join(end_of(index), FlowNetwork::outside);
      return;
    }
    std::span<const uint32_t> successors = block.local_successors;
    if (kind == WARPSIGHT_COUNT_LANES && last.is(WARPSIGHT_DECIDED_BY_PREDICATES)) {
      const uint32_t to =
          last.targets.empty() ? FlowNetwork::outside : arrival_at(kernel_.instructions[last.targets.front()].block);
      taken_edges[block.end - 1] = network.add_edge(end_of(index), to);
      successors = successors.first(std::min<size_t>(successors.size(), 1));
    }
    for (const uint32_t next : successors) network.join(end_of(index), arrival_at(next));
    bool conserved = !successors.empty() && (last.transfer != WARPSIGHT_RETURN || !kernel_.calls_return);
    if (kind == WARPSIGHT_COUNT_WARPS) {
      const bool can_stay_whole = last.transfer == WARPSIGHT_BRANCH || last.transfer == WARPSIGHT_REGROUP;
      conserved &= last.transfer == WARPSIGHT_NEXT || (can_stay_whole && last.is(WARPSIGHT_KEEPS_WARP_WHOLE));
    }
    if (!conserved) network.join(end_of(index), FlowNetwork::outside);
  }

  const tool::Kernel& kernel_;
};

bool always_exits(const tool::Kernel& kernel, const tool::Block& block) {
  const tool::Instruction& last = kernel.instructions[block.end - 1];
  return last.transfer == WARPSIGHT_EXIT && !last.is(WARPSIGHT_CONDITIONAL);
}

// A launch that passes through a trap fails, and has no counts at all.
bool never_runs(const tool::Kernel& kernel, const tool::Block& block) {
  const tool::Instruction& last = kernel.instructions[block.end - 1];
  return !block.reachable || (last.transfer == WARPSIGHT_TRAP && !last.is(WARPSIGHT_CONDITIONAL));
}

bool needs_divergence_probe(const tool::Instruction& instruction) {
  return !instruction.is(WARPSIGHT_KEEPS_WARP_WHOLE) && instruction.is(WARPSIGHT_DIVERGENCE_COUNTABLE);
}

// Adds the probes for the edges that the dearest others do not give. The entry and the exits are the proof.
void plan_network(const tool::Kernel& kernel, uint32_t kind, Coverage coverage, tool::Plan& plan) {
  const std::vector<tool::Block>& blocks = kernel.blocks;
  const BlockNetwork network(kernel, kind);
  std::vector<double> cost(network.network.edge_count());
  std::vector<uint32_t> wanted;
  for (uint32_t index = 0; index < blocks.size(); ++index) {
    const bool proves = kind == WARPSIGHT_COUNT_LANES && (index == 0 || always_exits(kernel, blocks[index]));
    if (!proves && !never_runs(kernel, blocks[index])) wanted.push_back(index);
    cost[index] = 3 * blocks[index].frequency;
  }
  for (const auto& [instruction, edge] : network.taken_edges) {
    const tool::Instruction& transfer = kernel.instructions[instruction];
    if (transfer.transfer != WARPSIGHT_EXIT) wanted.push_back(edge);
    // Beside a probe for divergence, one of its three instructions is there already. And a warp that parts runs
    // both ways, so that the blocks after it run more often than estimated.
    cost[edge] = (needs_divergence_probe(transfer) ? 1.2 : 3) * blocks[transfer.block].frequency;
  }
  if (coverage == Coverage::every_block) wanted.clear();
  std::ranges::stable_sort(wanted, std::greater(), [&](uint32_t edge) { return cost[edge]; });
  const std::vector<bool> derived = network.network.derivable(wanted);
  const auto count = kind == WARPSIGHT_COUNT_LANES ? tool::count_lanes : tool::count_warps;
  for (uint32_t index = 0; index < blocks.size(); ++index) {
    if (!derived[index] && !never_runs(kernel, blocks[index])) plan.ask(count(blocks[index].first));
  }
  for (const auto& [instruction, edge] : network.taken_edges) {
    if (!derived[edge]) plan.ask(tool::count_taken(instruction));
  }
}

// Instructions under one guard, or its opposite, are counted at just one of them. That is the block's branch or exit
// wherever it is among them, since the flow may then give the count.
std::vector<uint32_t> find_leaders(const tool::Kernel& kernel) {
  std::map<int32_t, uint32_t> by_guard;
  for (const tool::Instruction& one : kernel.instructions) {
    uint32_t& leader = by_guard.try_emplace(std::abs(one.guard), one.index).first->second;
    if (one.is(WARPSIGHT_DECIDED_BY_GUARD)) leader = one.index;
  }
  std::vector<uint32_t> leaders(kernel.instructions.size());
  for (const tool::Instruction& one : kernel.instructions) leaders[one.index] = by_guard[std::abs(one.guard)];
  return leaders;
}

template <class... Parts>
[[noreturn]] void fail_check(const Parts&... parts) {
  std::ostringstream why;
  (why << ... << parts);
  throw std::runtime_error("its counts failed their check: " + why.str());
}

class CountSolver {
 public:
  CountSolver(const tool::Kernel& kernel, std::span<const tool::Result> results)
      : kernel_(kernel), lane_network_(kernel, WARPSIGHT_COUNT_LANES) {
    for (const tool::Result& result : results) {
      const uint32_t kind = result.probe.kind;
      const tool::Instruction& at = kernel.instructions.at(result.probe.instruction);
      const bool of_block = kind == WARPSIGHT_COUNT_WARPS || kind == WARPSIGHT_COUNT_LANES;
      if (result.missing.empty()) results_[{kind, of_block ? kernel.blocks[at.block].first : at.index}] = result.count;
    }
  }

  void fold(std::optional<uint64_t> threads, tool::Report& report) {
    const BlockNetwork warp_network(kernel_, WARPSIGHT_COUNT_WARPS);
    lanes_ = known_flows(lane_network_, WARPSIGHT_COUNT_LANES);
    Flows warps = known_flows(warp_network, WARPSIGHT_COUNT_WARPS);
    check_entry_and_exits(threads);
    if (!lane_network_.network.solve(lanes_) || !warp_network.network.solve(warps))
      fail_check("what enters some block does not leave it");
    const std::vector<uint32_t> leaders = find_leaders(kernel_);
    for (const tool::Instruction& instruction : kernel_.instructions) {
      const std::optional<uint64_t> issued = warps[instruction.block];
      const std::optional<uint64_t> active = lanes_[instruction.block];
      require(issued && active && *active >= *issued &&
                  (*active + WARPSIGHT_WARP_LANES - 1) / WARPSIGHT_WARP_LANES <= *issued,
              instruction.index);
      add_count(report, "warps", instruction.index, *issued);
      add_count(report, "lanes", instruction.index, *active);
      add_count(report, "lanes_on", instruction.index, lanes_on(instruction, leaders[instruction.index], *active));
      if (instruction.transfer == WARPSIGHT_BRANCH && kernel_.blocks[instruction.block].reachable)
        describe_branch(instruction.index, *issued, *active, report);
    }
  }

 private:
  void require(bool holds, uint32_t instruction) const {
    if (!holds) fail_check("they do not agree at offset 0x", std::hex, kernel_.instructions[instruction].offset);
  }

  std::optional<uint64_t> result(uint32_t kind, uint32_t instruction) const {
    const auto found = results_.find({kind, instruction});
    return found == results_.end() ? std::nullopt : std::optional(found->second);
  }

  Flows known_flows(const BlockNetwork& blocks, uint32_t kind) const {
    Flows flows(blocks.network.edge_count());
    for (size_t index = 0; index < kernel_.blocks.size(); ++index)
      flows[index] = never_runs(kernel_, kernel_.blocks[index]) ? 0 : result(kind, kernel_.blocks[index].first);
    for (const auto& [instruction, edge] : blocks.taken_edges) flows[edge] = result(WARPSIGHT_COUNT_TAKEN, instruction);
    return flows;
  }

  void check_entry_and_exits(std::optional<uint64_t> threads) const {
    uint64_t left = 0;
    for (const auto& [instruction, edge] : lane_network_.taken_edges)
      left += kernel_.instructions[instruction].transfer == WARPSIGHT_EXIT ? lanes_[edge].value_or(0) : 0;
    for (size_t index = 0; index < kernel_.blocks.size(); ++index)
      left += always_exits(kernel_, kernel_.blocks[index]) ? lanes_[index].value_or(0) : 0;
    const uint64_t entered = lanes_[0].value_or(0);
    if (entered != threads.value_or(entered) || left != entered)
      fail_check(threads.value_or(entered), " threads were launched, ", entered, " entered and ", left, " left");
  }

  std::optional<uint64_t> taken_at(uint32_t instruction) const {
    const auto edge = lane_network_.taken_edges.find(instruction);
    return edge == lane_network_.taken_edges.end() ? std::nullopt : lanes_[edge->second];
  }

  uint64_t lanes_on(const tool::Instruction& instruction, uint32_t leader, uint64_t active) const {
    if (instruction.is(WARPSIGHT_NEVER_ON)) return 0;
    if (instruction.guard == 0 || active == 0) return active;
    std::optional<uint64_t> at_leader = result(WARPSIGHT_COUNT_LANES_ON, leader);
    if (!at_leader) at_leader = taken_at(leader);
    require(at_leader && *at_leader <= active, leader);
    return instruction.guard == kernel_.instructions[leader].guard ? *at_leader : active - *at_leader;
  }

  // No probe can ask what a branch like BRA.DIV asks of the whole warp, but a block that only it leads to tells.
  std::optional<uint64_t> taken_by_flow(uint32_t instruction, uint64_t lanes) const {
    const std::vector<uint32_t>& next = kernel_.blocks[kernel_.instructions[instruction].block].successors;
    for (size_t way = 0; next.size() == 2 && way < next.size(); ++way) {
      const auto leads_there = [&](const tool::Block& block) {
        return block.reachable && std::ranges::count(block.successors, next[way]) != 0;
      };
      const std::optional<uint64_t> arrived = lanes_[next[way]];
      if (arrived && next[way] != 0 && std::ranges::count_if(kernel_.blocks, leads_there) == 1 &&
          !kernel_.instructions[kernel_.blocks[next[way]].first].is(WARPSIGHT_COLLECTIVE))
        return way == 0 ? lanes - *arrived : *arrived;
    }
    return std::nullopt;
  }

  void describe_branch(uint32_t index, uint64_t warps, uint64_t lanes, tool::Report& report) const {
    const tool::Instruction& instruction = kernel_.instructions[index];
    std::optional<uint64_t> taken = instruction.is(WARPSIGHT_CONDITIONAL) ? taken_at(index) : lanes;
    std::optional<uint64_t> divergent = result(WARPSIGHT_COUNT_DIVERGENT, index);
    const bool warp_decides = !taken && instruction.targets.size() == 1;
    if (warp_decides) taken = taken_by_flow(index, lanes);
    if ((instruction.is(WARPSIGHT_KEEPS_WARP_WHOLE) || warp_decides) && !divergent) divergent = 0;
    require(taken.value_or(0) <= lanes && divergent.value_or(0) <= warps, index);
    if (taken) add_count(report, "taken", index, *taken);
    if (divergent) add_count(report, "divergent", index, *divergent);
  }

  const tool::Kernel& kernel_;
  BlockNetwork lane_network_;
  std::map<std::pair<uint32_t, uint32_t>, uint64_t> results_;
  Flows lanes_;
};

}  // namespace

void CountsTool::plan(const tool::Kernel& kernel, tool::Plan& plan) {
  plan_network(kernel, WARPSIGHT_COUNT_LANES, coverage_, plan);
  plan_network(kernel, WARPSIGHT_COUNT_WARPS, coverage_, plan);
  const std::vector<uint32_t> leaders = find_leaders(kernel);
  for (const tool::Instruction& one : kernel.instructions) {
    if (never_runs(kernel, kernel.blocks[one.block])) continue;
    if (one.guard != 0 && leaders[one.index] == one.index && !one.is(WARPSIGHT_DECIDED_BY_GUARD))
      plan.ask(tool::count_lanes_on(one.index));
    if (coverage_ == Coverage::every_block ? one.is(WARPSIGHT_DIVERGENCE_COUNTABLE) : needs_divergence_probe(one))
      plan.ask(tool::count_divergent(one.index));
  }
}

void CountsTool::fold(const tool::Kernel& kernel, const std::vector<tool::Result>& results, tool::Report& report) {
  const uint64_t threads = results.empty() ? 0 : results.front().threads;
  CountSolver(kernel, results).fold(threads != 0 ? std::optional(threads) : std::nullopt, report);
}

void add_count(tool::Report& report, const std::string& column, uint32_t instruction, uint64_t count) {
  const uint64_t low = count % (uint64_t{1} << std::numeric_limits<double>::digits);
  report.add_to_column(column, instruction, static_cast<double>(low));
  if (low != count) report.add_to_column(column, instruction, static_cast<double>(count - low));
}

}  // namespace warpsight::builtin
