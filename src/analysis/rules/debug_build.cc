// Code that was not optimised. It is known by its moves of a register to itself, which any optimiser removes.
#include "analysis/rules/shared/patterns.h"

#include <numeric>

namespace warpsight::analysis {
namespace {

constexpr double least_share_of_idle_moves = 0.03;
constexpr size_t fewest_idle_moves = 4;
// Without its moves, calls and stack, and with loops unrolled and products fused.
constexpr double share_that_is_left = 0.08;

bool moves_to_itself(const Code& code, uint32_t at) {
  return code.native(at).is(sass::Op::MOV) && code[at].writes.any() && code[at].writes == code[at].reads;
}

Claims find_debug_build(const Analysis& analysis) {
  const Code& code = analysis.code;
  Indices all(code.size());
  std::iota(all.begin(), all.end(), 0);
  const auto moves =
      static_cast<size_t>(std::ranges::count_if(all, [&](uint32_t at) { return moves_to_itself(code, at); }));
  if (moves < fewest_idle_moves || static_cast<double>(moves) < least_share_of_idle_moves * code.size()) return {};
  Claim claim{.instructions = all, .strength = Strength::proof, .anchor = 0, .is_root = true};
  claim.change.saved = analysis.costs.total() * (1 - share_that_is_left);
  for (const Unit unit : {l2, dram, atomics}) claim.change.saved.busy[unit] = 0;
  for (const Access* access :
       accesses_where(analysis, [](const Access& one) { return one.space == sass::Space::local; }))
    claim.change.saved.busy[l2] += analysis.costs.of_traffic(*access).busy[l2];
  claim.metrics = {{"idle_moves", moves}};
  claim.message = "this kernel was built without optimisation, so nothing else about its speed is of use";
  claim.fix = Fixes{.cuda = "Build without -G; -lineinfo gives the source lines at no cost.",
                    .triton = "Unset DISABLE_PTXAS_OPT.",
                    .numba = "Use lineinfo=True in place of debug=True and opt=False."}
                  .in_language_of(code.kernel);
  return {claim};
}

}  // namespace

const Rule rules::debug_build = {.place = 0,
                                 .name = "debug-build",
                                 .fires_on = "Code built with -G, or without optimisation",
                                 .find = find_debug_build};

}  // namespace warpsight::analysis
