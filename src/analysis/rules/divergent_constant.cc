// The constant cache serves one address at a time, so a table that each lane indexes for itself is read 32 times over.
#include "analysis/rules/shared/patches.h"
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

constexpr double least_cycles_of_a_parted_load = 8;
constexpr double wavefronts_of_a_random_gather = 3.3;  // the fullest of 32 banks, for 32 lanes

Claims find_divergent_constant(const Analysis& analysis) {
  const Code& code = analysis.code;
  Indices loads;
  Indices others;  // they queue behind those
  for (const uint32_t at : running_instructions(analysis)) {
    const sass::Operand* place = code.native(at).operand_of(sass::Operand::Kind::constant);
    if (!code.native(at).is(sass::Op::LDC) || place == nullptr) continue;
    const bool is_by_lane =
        place->is_indexed && (analysis.slice.origins_of_inputs(at) & (origin::thread_x | origin::own)) != 0;
    (is_by_lane ? loads : others).push_back(at);
  }
  Claims claims;
  for (const Indices& group : analysis.by_loop(loads)) {
    const double requests = analysis.per_warp(group) * analysis.launch.warps();
    const double share = share_of_samples(analysis, group) + share_of_samples(analysis, others, {"mio_throttle"}) *
                                                                 analysis.per_warp(group) / analysis.per_warp(loads);
    const double cycles_each =
        share * analysis.launch.cycles.value_or(0) * analysis.launch.speeds.multiprocessors / requests;
    // The index may differ by the code, and be the same in all lanes by the data.
    if (!analysis.blames.empty() && cycles_each < least_cycles_of_a_parted_load) continue;
    Claim& claim =
        claims.emplace_back(Claim{.instructions = group, .change = {analysis.costs.of(group)}, .from_samples = true});
    if (!analysis.blames.empty() && analysis.launch.cycles) {
      const double gather = requests * wavefronts_of_a_random_gather / analysis.launch.speeds.multiprocessors;
      // The model knows nothing of those turns, so what it foresees is what would be left.
      const double left = std::max(share, 1 - analysis.model.share_foreseen());
      claim.change.cycles = gather + std::max(cycles_without(analysis, left, claim.change.saved).value_or(0),
                                              analysis.model.utilization(l1) * *analysis.launch.cycles);
      claim.metrics = {{"cycles_per_load", cycles_each}};
    }
    claim.patch = broadcasting(group);
    claim.message = fmt::format("each lane indexes constant memory for itself, and it serves one address at a time; {}",
                                how_often(analysis, group, "such load"));
    claim.fix =
        "Copy the table into shared memory when the block starts, or read it from global memory through a const "
        "__restrict__ pointer.";
  }
  return claims;
}

}  // namespace

const Rule rules::divergent_constant = {.place = 21,
                                        .name = "divergent-constant",
                                        .fires_on = "Lanes of a warp reading different addresses of constant memory",
                                        .find = find_divergent_constant,
                                        .is_for_triton = false};

}  // namespace warpsight::analysis
