// Instructions issued with lanes idle, each put down to the condition that idled most of them. A short `if` becomes
// predicates and no branch, so those count too.
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

constexpr double same_lanes = 1.05;
constexpr double least_guessed_percent = 66;
constexpr double most_guessed_lanes = 22;
constexpr double least_scatter = 4;
constexpr double shortest_lone_arm = 40;  // what a leader does for its warp, such as one atomic, is shorter
constexpr double most_lanes_of_two_arms = 17;
constexpr double least_gain_of_regrouping = 1.22;
constexpr double shortest_arm = 12;             // in instructions; a shorter one costs less than any way around it
constexpr double least_idle_instructions = 12;  // for each warp

struct Idling {
  Cost wasted;
  double issued = 0;
  double lanes = 0;  // summed over those
  bool is_guess = false;
  bool is_loop = false;
  bool is_meant = false;  // one lane starts work that the hardware does for all
};

struct Culprit {
  std::optional<uint32_t> at;
  double drop = 1;  // lanes before it, over lanes after
  bool is_guess = false;
  bool is_loop = false;
};

class IdleLanes {
 public:
  explicit IdleLanes(const Analysis& analysis)
      : analysis_(analysis), code_(analysis.code), lanes_(code_.graph.blocks.size()), culprits_(lanes_.size()) {
    for (const uint32_t block : code_.order) {
      if (!analysis.runs(code_.graph.blocks[block].first)) continue;
      find_culprit(block);
      for (uint32_t at = code_.graph.blocks[block].first; at < code_.graph.blocks[block].end; ++at) charge(block, at);
    }
  }

  std::map<uint32_t, Idling> by_condition;

 private:
  bool follows_data(uint32_t block) const {
    const std::optional<sass::Condition>& condition = analysis_.slice.conditions[block];
    return condition && analysis_.warps.first().split(code_.graph.blocks[block].last(), *condition).follows_data;
  }

  std::optional<uint32_t> way_out_of(uint32_t loop) const {
    std::optional<uint32_t> found;
    for (const uint32_t at : code_.body_of(loop)) {
      const ir::Block& block = code_.graph.blocks[code_.block_of(at)];
      const bool leaves =
          std::ranges::any_of(block.local_successors, [&](uint32_t next) { return !code_.nest.contains(loop, next); });
      if (at != block.last() || !code_[at].conditional || (!leaves && code_[at].transfer != ir::Transfer::exit))
        continue;
      if (!found || follows_data(code_.block_of(at))) found = at;
    }
    return found;
  }

  // Without counts, a choice by data is taken to halve the warp, if both ways have work or it ends a loop.
  bool halves_by_data(uint32_t block, uint32_t fork, std::optional<uint32_t> way_out) const {
    if (analysis_.workload.counted) return false;
    if (way_out) return follows_data(code_.block_of(*way_out)) && !code_.depends_on_timing(*code_.nest.loop_of[block]);
    const std::vector<uint32_t>& ways = code_.graph.blocks[fork].local_successors;
    const bool by_table =
        ways.size() > 2 && (analysis_.slice.origins_of_inputs(code_.graph.blocks[fork].last()) & origin::thread) != 0;
    return !code_.post_dominators.dominates(block, fork) && ways.size() > 1 && (follows_data(fork) || by_table);
  }

  void find_culprit(uint32_t block) {
    lanes_[block] = analysis_.workload.lanes[code_.graph.blocks[block].first];
    std::optional<uint32_t> fork = code_.dominators.parent(block);
    if (!fork) return;
    const std::optional<uint32_t> loop = code_.nest.loop_of[block];
    const std::optional<uint32_t> way_out =
        loop && code_.nest.loops[*loop].header == block ? way_out_of(*loop) : std::nullopt;
    if (halves_by_data(block, *fork, way_out)) {
      lanes_[block] = lanes_[*fork] / 2;
      culprits_[block] = culprits_[*fork].at ? culprits_[*fork]
                                             : Culprit{way_out.value_or(code_.graph.blocks[*fork].last()), 2, true,
                                                       way_out.has_value()};
      return;
    }
    const auto has_left = [&](uint32_t above) {
      return code_.nest.loop_of[above] && !code_.nest.contains(*code_.nest.loop_of[above], block);
    };
    while (code_.dominators.parent(*fork) &&
           (analysis_.workload.counted ? lanes_[*fork] * same_lanes < lanes_[block] : has_left(*fork)))
      fork = code_.dominators.parent(*fork);
    culprits_[block] = culprits_[*fork];
    if (culprits_[block].is_guess) lanes_[block] = std::min(lanes_[block], lanes_[*fork]);
    const double drop = lanes_[*fork] / lanes_[block];
    if (drop > same_lanes && drop > culprits_[block].drop)
      culprits_[block] = {way_out.value_or(code_.graph.blocks[*fork].last()), drop, false, way_out.has_value()};
  }

  void add(const Culprit& culprit, uint32_t at, double before, double after) {
    Idling& idling = by_condition[*culprit.at];
    // Each lane of a scattered access makes a trip of its own, whichever warp it is in.
    const Access* access = analysis_.access_at(at);
    const bool is_scattered = access != nullptr && access->is_global() && access->excess() >= least_scatter;
    if (culprit.is_loop || !is_scattered) idling.wasted.add(analysis_.costs.of(at), (before - after) / lanes_[0]);
    idling.issued += analysis_.workload.warps[at];
    idling.lanes += analysis_.workload.warps[at] * after;
    idling.is_guess = culprit.is_guess;
    idling.is_loop = culprit.is_loop;
    idling.is_meant |= code_.native(at).has(sass::asynchronous);
  }

  void charge(uint32_t block, uint32_t at) {
    if (culprits_[block].at && lanes_[block] < lanes_[0]) add(culprits_[block], at, lanes_[0], lanes_[block]);
    const double active = analysis_.workload.lanes[at];
    const double on = analysis_.workload.lanes_on[at];
    // A guard that is off in whole warps parts none.
    if (!code_[at].guard || code_[at].opcode_class == ir::OpcodeClass::control || on * same_lanes > active) return;
    const Split split = analysis_.warps.first().split_by_guard(at);
    if (!split.parts_warp() && !split.follows_data) return;
    // One or two instructions under a guard are how the compiler writes a select.
    const ValueId predicate = code_.values.read(at, code_[at].guard->reg);
    if (code_.values.users(predicate).size() < 3 || on < 0.5) return;
    const Indices tests = code_.producers(predicate);
    if (!tests.empty()) add({tests.front()}, at, active, on);
  }

  const Analysis& analysis_;
  const Code& code_;
  std::vector<double> lanes_;
  std::vector<Culprit> culprits_;
};

// Lanes that leave a loop which polls or retries are not short of work.
bool can_be_mended(const Analysis& analysis, uint32_t condition, const Idling& idling) {
  const std::optional<uint32_t> loop = analysis.code.loop_of(condition);
  if (idling.is_loop) return !loop || !analysis.code.depends_on_timing(*loop);
  return !idling.is_meant && idling.issued >= (idling.lanes < 1.5 * idling.issued ? shortest_lone_arm : shortest_arm) *
                                                  analysis.workload.warps[condition];
}

bool is_for_one_thread(const Analysis& analysis, uint32_t condition, const Idling& idling) {
  const std::optional<sass::Condition>& test = analysis.slice.conditions[analysis.code.block_of(condition)];
  return idling.lanes < 1.5 * idling.issued && analysis.warps.count() > 1 && analysis.code[condition].conditional &&
         test && !analysis.warps.last().split(condition, *test).parts_warp();
}

// As on the diagonal of a triangle, where only a few blocks are cut and the one that was run may be among them.
bool parts_only_some_blocks(const Analysis& analysis, uint32_t condition) {
  const std::optional<sass::Condition>& test = analysis.slice.conditions[analysis.code.block_of(condition)];
  if (!test || !analysis.code[condition].conditional || !analysis.warps.first().split(condition, *test).parts_warp())
    return false;
  WarpInputs elsewhere = analysis.warps.first().inputs();
  elsewhere.other_block = elsewhere.other_arguments = true;
  return !WarpRun(analysis.slice, elsewhere).split(condition, *test).parts_warp();
}

std::string_view fix_for_idle_lanes(const Analysis& analysis, uint32_t condition, const Idling& idling) {
  const bool by_data = (analysis.slice.origins_of_inputs(condition) & origin::opaque) != 0;
  if (idling.is_loop && by_data)
    return "Give the lanes of a warp similar amounts of work: sort the items by length, or let a warp share each item.";
  if (idling.is_loop)
    return "Give the lanes of a warp the same number of trips: deal the work out evenly, or let a warp share each "
           "item.";
  if (by_data) {
    return idling.lanes < 4 * idling.issued
               ? "Few items need this work: gather them first, and do it in whole warps."
               : "Sort or group the items by kind, so that the lanes of a warp go the same way.";
  }
  return idling.lanes < 4 * idling.issued
             ? "Spread this work over the lanes of the warp, or give it to the lowest threads of the block."
             : "The thread's index decides this. Number the work so that the threads that go one way fill whole warps.";
}

// The one value that differs between lanes, of those that a condition compares.
std::optional<ValueId> value_tested_by(const Analysis& analysis, uint32_t condition) {
  const Code& code = analysis.code;
  std::set<ValueId> tested;
  for (const ir::Use& predicate : code.values.uses_of(condition)) {
    for (const uint32_t test : code.producers(predicate.value)) {
      for (const ir::Use& input : code.native(test).has(sass::Mod::EQ, sass::Mod::NE) ? code.values.uses_of(test)
                                                                                      : std::span<const ir::Use>()) {
        if (input.through < sass::uniform.first &&
            (analysis.slice.origins[input.value] & (origin::thread | origin::own)) != 0)
          tested.insert(input.value);
      }
    }
  }
  return tested.size() == 1 ? std::optional(*tested.begin()) : std::nullopt;
}

// Arms that are chosen by one value are mended together, whatever their lines.
std::vector<Indices> by_what_they_test(const Analysis& analysis, const Indices& conditions) {
  std::vector<Indices> groups;
  std::map<ValueId, size_t> places;
  for (const Indices& line : analysis.by_line(conditions)) {
    const std::optional<ValueId> tested = value_tested_by(analysis, line.front());
    const size_t place = tested ? places.try_emplace(*tested, groups.size()).first->second : groups.size();
    groups.resize(std::max(groups.size(), place + 1));
    std::ranges::copy(line, std::back_inserter(groups[place]));
  }
  return groups;
}

Claims find_divergent_branches(const Analysis& analysis) {
  const std::map<uint32_t, Idling> idlings = IdleLanes(analysis).by_condition;
  Indices conditions;
  for (const auto& [at, idling] : idlings) {
    if (can_be_mended(analysis, at, idling)) conditions.push_back(at);
  }
  Claims claims;
  for (const Indices& group : by_what_they_test(analysis, conditions)) {
    Idling all = {.is_guess = true};
    for (const uint32_t at : group) {
      const Idling& one = idlings.at(at);
      all = {Cost(all.wasted) += one.wasted, all.issued + one.issued, all.lanes + one.lanes,
             all.is_guess && one.is_guess, all.is_loop || one.is_loop};
    }
    const double idle_instructions = 4 * all.wasted.busy[issue] / analysis.launch.warps();
    if (idle_instructions < least_idle_instructions) continue;
    // Full warps move the same bytes.
    all.wasted.busy[l2] = all.wasted.busy[dram] = all.wasted.busy[atomics] = 0;
    // Where all warps already run side by side, packing the busy lanes of a lone arm shortens no wait.
    if (!all.is_loop && analysis.launch.waves() <= 1 && all.lanes > most_lanes_of_two_arms * all.issued)
      all.wasted.waiting = all.wasted.samples = 0;
    if (all.is_loop) all.wasted = all.wasted * analysis.launch.tuning.saved_by_even_loops;
    Claim& claim = claims.emplace_back(Claim{group, all.is_guess ? Strength::pattern : Strength::likely, {all.wasted}});
    const double share = 100 * all.issued / (4 * analysis.costs.total().busy[issue]);
    claim.metrics = {{"share_of_instructions", std::min(share / 100, 1.0)}};
    if (all.is_guess) {
      claim.depends_on = "the data differing between neighbouring lanes";
      claim.message =
          all.is_loop
              ? "each lane's own data ends this loop, and the warp stays until its last lane is done"
              : fmt::format("each lane's own data decides this branch, which governs about {:.0f}% of the instructions",
                            std::min(share, 100.0));
    } else {
      claim.metrics["lanes_busy"] = all.lanes / all.issued;
      claim.message =
          fmt::format("{}, {} of 32 lanes are busy for {}{:.0f}% of the instructions",
                      all.is_loop ? "as lanes leave this loop" : "after this condition", figure(all.lanes / all.issued),
                      analysis.workload.counted ? "" : "about ", std::min(share, 100.0));
    }
    // A tree's last steps, a tile's loading and a block's ending are short, and only counts can say otherwise.
    if (!analysis.workload.counted && (share < least_guessed_percent || all.lanes > most_guessed_lanes * all.issued ||
                                       is_for_one_thread(analysis, analysis.busiest_of(group), all) ||
                                       parts_only_some_blocks(analysis, analysis.busiest_of(group))))
      claim.strength = Strength::pattern;
    claim.least_gain = least_gain_of_regrouping;
    claim.fix = fix_for_idle_lanes(analysis, analysis.busiest_of(group), all);
  }
  return claims;
}

Claims find_divergent_branches_in_listing(const Listing& code) {
  Claims claims;
  if (!code.is_counted || code.kernel.simd_width < 2) return claims;
  const auto busy_in = [&](const Indices& indices) {
    double lanes = 0;
    double room = 0;
    for (const uint32_t index : indices) {
      const profile::Counts counts = code[index].counts.value_or(profile::Counts());
      lanes += code.facts[index].lanes == 0 ? 0 : static_cast<double>(counts.lanes);
      room += static_cast<double>(counts.warps) * code.facts[index].lanes;
    }
    return room == 0 ? 1 : lanes / room;
  };
  // Lanes that were never launched are not the fault of a branch.
  const double at_entry = code.has_unlaunched_lanes ? busy_in({0}) : 1;
  for (const Indices& body : code.groups([](uint32_t) { return true; }, &profile::Instruction::loop)) {
    const double busy = busy_in(body);
    if (busy > 0.6 * at_entry || code.share(body) < 0.1) continue;
    claims.push_back(claim_by_share(
        body, 0.3,
        fmt::format("only {:.0f}% of the lanes are busy in {} that has {}", 100 * busy,
                    code[body[0]].loop ? "a loop" : "code", code.part(body)),
        "Give the work-items of a sub-group similar work: sort or bin it, or let them share one item's loop.",
        {{"lanes_busy", busy}}));
  }
  return claims;
}

}  // namespace

const Rule rules::divergent_branch = {.place = 11,
                                      .name = "divergent-branch",
                                      .fires_on = "Lanes of a warp parted or idle where it costs",
                                      .find = find_divergent_branches,
                                      .find_in_listing = find_divergent_branches_in_listing,
                                      .is_for_triton = false};

}  // namespace warpsight::analysis
