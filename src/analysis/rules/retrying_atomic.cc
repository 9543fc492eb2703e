// An update that reads, computes and swaps, and starts again whenever another lane came first.
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

constexpr double least_tries = 1.5;
constexpr double least_crowd_in_shared_memory = 4;  // lanes
constexpr size_t longest_update = 40;               // instructions

bool swaps(const Code& code, uint32_t at) {
  return code[at].opcode_class == ir::OpcodeClass::atomic && code.native(at).has(sass::Mod::CAS, sass::Mod::CAST);
}

// A lock computes nothing from what it finds, and a hash table's probe moves on to another address.
bool updates_in_place(const Analysis& analysis, uint32_t loop, uint32_t swap) {
  const Code& code = analysis.code;
  const Access* access = analysis.access_at(swap);
  const auto computes = [&](uint32_t at) {
    return is_floating_point(code[at].opcode_class) || code.function(at) == sass::Function::extreme;
  };
  // In shared memory that is the only way to add floats, and it is cheap unless lanes meet.
  if (access == nullptr ||
      (access->space == sass::Space::shared && access->lanes_per_address < least_crowd_in_shared_memory))
    return false;
  return is_invariant(analysis, loop, *access) && code.body_of(loop).size() <= longest_update &&
         std::ranges::any_of(code.body_of(loop), computes);
}

// Only one of the lanes that share a word gets through on each try.
void fit_to_shared_memory(const Analysis& analysis, const Access& swap, Claim& claim) {
  claim.strength = Strength::proof;
  claim.metrics["lanes_per_address"] = swap.lanes_per_address;
  if (!analysis.workload.counted) {
    claim.change.saved = analysis.costs.of(claim.instructions) * (1 - 1 / swap.lanes_per_address);
    claim.message += fmt::format(", and {} lanes of a warp take turns at one word", figure(swap.lanes_per_address));
  }
  claim.fix =
      "Combine the values of those lanes first, in a register and with __shfl_xor_sync, and let one lane make the "
      "atomic.";
}

Claims find_retrying_atomic(const Analysis& analysis) {
  const Code& code = analysis.code;
  Indices found;
  for (const uint32_t at : running_instructions(analysis)) {
    const std::optional<uint32_t> loop = code.loop_of(at);
    if (loop && swaps(code, at) && code.depends_on_timing(*loop) && updates_in_place(analysis, *loop, at) &&
        analysis.workload.trips[*loop] >= least_tries)
      found.push_back(at);
  }
  Claims claims;
  for (const Indices& line : analysis.by_line(found)) {
    Claim& claim = claims.emplace_back(Claim{.anchor = analysis.busiest_of(line), .is_root = true});
    bool has_halves = false;
    for (const uint32_t at : line) {
      const Indices& body = code.body_of(*code.loop_of(at));
      std::ranges::copy(body, std::back_inserter(claim.instructions));
      claim.change.saved += analysis.costs.of(body) * (1 - 1 / analysis.workload.trips[*code.loop_of(at)]);
      has_halves |=
          std::ranges::any_of(body, [&](uint32_t other) { return code[other].opcode_class == ir::OpcodeClass::fp16; });
    }
    const double tries = analysis.workload.trips[*code.loop_of(*claim.anchor)];
    claim.message = "this atomic is a compare-and-swap loop";
    if (analysis.workload.counted) {
      claim.metrics = {{"tries", tries}};
      claim.message +=
          fmt::format(", which a warp goes round {} times until all its lanes have got through", figure(tries));
    }
    claim.fix =
        has_halves
            ? "Add a __half2 or __nv_bfloat162 with zero in its other half, which is one instruction; or sum in float."
            : "Use an atomic that the hardware has: atomicAdd, or for a float's maximum atomicMax on its bits. "
              "Otherwise combine the "
              "values of a warp first, and let one lane swap.";
    if (const Access& swap = *analysis.access_at(*claim.anchor); swap.space == sass::Space::shared)
      fit_to_shared_memory(analysis, swap, claim);
  }
  return claims;
}

}  // namespace

const Rule rules::retrying_atomic = {.place = 22,
                                     .name = "retrying-atomic",
                                     .fires_on = "An atomic that is a compare-and-swap loop",
                                     .find = find_retrying_atomic};

}  // namespace warpsight::analysis
