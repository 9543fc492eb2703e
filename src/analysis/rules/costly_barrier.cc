// Barriers at which a block spends its time: a sum or a scan that goes through shared memory a step at a time, or one
// thread's work that all the others wait for.
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

constexpr double least_share_at_barriers = 0.2;
constexpr double longest_step = 24;  // instructions
constexpr double fewest_steps = 5;
constexpr double shuffles_for_a_barrier = 0.5;
constexpr double shortest_lone_work = 100;  // instructions

// What follows a barrier, up to the next one or the end of its loop.
Indices step_after(const Analysis& analysis, uint32_t barrier) {
  const Code& code = analysis.code;
  Indices step = {barrier};
  for (uint32_t at = barrier + 1; at < code.size() && !code.is_barrier(at) && code.loop_of(at) == code.loop_of(barrier);
       ++at) {
    if (analysis.runs(at)) step.push_back(at);
  }
  return step;
}

// It only adds or compares what is in shared memory.
bool is_step_of_a_tree(const Analysis& analysis, const Indices& step) {
  const auto does_more = [&](uint32_t at) {
    const Access* access = analysis.access_at(at);
    return (access != nullptr && access->space != sass::Space::shared && access->space != sass::Space::constant) ||
           analysis.code.native(at).is(sass::Op::FFMA, sass::Op::FMUL, sass::Op::DFMA, sass::Op::DMUL, sass::Op::HFMA2,
                                       sass::Op::MUFU, sass::Op::SHFL, sass::Op::ATOMS, sass::Op::LDGSTS);
  };
  return analysis.per_warp(step) <= longest_step * analysis.per_warp({step.front()}) &&
         std::ranges::none_of(step, does_more);
}

void add_tree(const Analysis& analysis, const Indices& barriers, Claims& claims) {
  Indices steps;
  Indices of_tree;
  for (const uint32_t barrier : barriers) {
    const Indices step = step_after(analysis, barrier);
    if (!is_step_of_a_tree(analysis, step)) continue;
    of_tree.push_back(barrier);
    steps.insert(steps.end(), step.begin(), step.end());
  }
  const auto loads = [&](uint32_t at) { return analysis.code.native(at).is(sass::Op::LDS); };
  if (analysis.per_warp(of_tree) < fewest_steps || std::ranges::none_of(steps, loads)) return;
  Claim claim{.instructions = steps,
              .change = {analysis.costs.of(steps) * analysis.launch.tuning.saved_by_shuffles},
              .anchor = analysis.busiest_of(of_tree),
              .from_samples = true,
              .least_gain = gain_worth_a_redesign};
  for (const uint32_t barrier : of_tree)
    claim.change.saved -= analysis.costs.of_simple(l1, barrier, shuffles_for_a_barrier);
  claim.metrics = {{"barriers_per_warp", analysis.per_warp(of_tree)}};
  claim.message = fmt::format("values are combined through shared memory, with a barrier for each short step; {}",
                              how_often(analysis, of_tree, "such barrier"));
  claim.fix =
      Fixes{.cuda =
                "Combine within each warp by __shfl_xor_sync or __shfl_up_sync, and pass only the warps' results "
                "through shared memory, with one barrier; cub::BlockReduce and cub::BlockScan do that.",
            .numba =
                "Combine within each warp by cuda.shfl_xor_sync, and pass only the warps' results through "
                "shared memory, with one barrier."}
          .in_language_of(analysis.code.kernel);
  claims.push_back(std::move(claim));
}

void add_lone_work(const Analysis& analysis, const Indices& barriers, Claims& claims) {
  const Code& code = analysis.code;
  for (size_t next = 1; next < barriers.size(); ++next) {
    Indices lone;
    for (uint32_t at = barriers[next - 1]; at < barriers[next]; ++at) {
      if (analysis.runs(at) && analysis.workload.lanes[at] < 1.5 && !code.native(at).has(sass::asynchronous))
        lone.push_back(at);
    }
    const double each_time =
        analysis.per_warp(lone) * analysis.launch.warps_in_block() / analysis.per_warp({barriers[next]});
    const double share = share_of_samples(analysis, {barriers[next]}, {"barrier"});
    const auto polls = [&](uint32_t at) { return code.loop_of(at) && code.depends_on_timing(*code.loop_of(at)); };
    if (each_time < shortest_lone_work || share < least_share_at_barriers || std::ranges::any_of(lone, polls)) continue;
    Claim& claim =
        claims.emplace_back(Claim{.instructions = lone, .from_samples = true, .least_gain = gain_worth_a_redesign});
    Cost saved = analysis.costs.of(lone);
    saved.busy[l2] = saved.busy[dram] = 0;
    claim.change.cycles = cycles_without(
        analysis, analysis.launch.tuning.barrier_waits_for_tile * share + share_of_samples(analysis, lone), saved);
    claim.metrics = {{"lone_instructions", each_time}, {"share_of_samples", share}};
    claim.message = fmt::format(
        "one thread runs {:.0f} instructions here while its block waits at a barrier, which takes {:.0f}% of the "
        "warps' time",
        each_time, 100 * share);
    claim.fix = "Share this work out: for a sum or a maximum, let each warp combine its own values by shuffles first.";
  }
}

Claims find_costly_barriers(const Analysis& analysis) {
  Indices barriers = running_instructions(analysis);
  std::erase_if(barriers, [&](uint32_t at) { return !analysis.code.is_barrier(at); });
  if (!analysis.workload.counted || analysis.launch.warps_in_block() < 2 || analysis.tiles ||
      share_of_samples(analysis, barriers, {"barrier"}) < least_share_at_barriers)
    return {};
  Claims claims;
  add_tree(analysis, barriers, claims);
  add_lone_work(analysis, barriers, claims);
  return claims;
}

}  // namespace

const Rule rules::costly_barrier = {.place = 27,
                                    .name = "costly-barrier",
                                    .fires_on = "A block that spends its time at barriers, with little between them",
                                    .find = find_costly_barriers,
                                    .is_for_triton = false};

}  // namespace warpsight::analysis
