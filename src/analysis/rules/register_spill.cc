// Registers that the compiler keeps on the stack. Spill code is spread over many lines, so it is reported by loop.
#include "analysis/rules/shared/patches.h"
#include "analysis/rules/shared/patterns.h"
#include "analysis/rules/shared/pipelines.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

constexpr uint32_t most_registers = 255;

Fixes fix_for_spills(const Analysis& analysis, device::BlockDemand roomier) {
  const Launch& launch = analysis.launch;
  const uint32_t warps = std::lround(launch.warps_in_block());
  if (launch.block.registers >= most_registers) {
    return {"Keep fewer values live at once: unroll less, use a smaller tile for each thread, or split the loop.",
            warps < 8
                ? fmt::format("Spread the tile over more threads with num_warps={}, or make it smaller.", 2 * warps)
                : "Use a smaller tile: more warps would leave each fewer registers."};
  }
  const auto fits = [&] { return device::occupancy_of(launch.limits, roomier).blocks_per_sm != 0; };
  if (fits()) {
    return {
        fmt::format("Allow about {} registers, by loosening __launch_bounds__, __maxnreg__ or -maxrregcount; or keep "
                    "fewer values live, by unrolling less.",
                    roomier.registers),
        fmt::format("Allow about {} registers with maxnreg, or use a smaller tile.", roomier.registers),
        fmt::format("Allow about {} registers with max_registers, or keep fewer values live.", roomier.registers)};
  }
  while (roomier.threads > device::warp_size && !fits()) roomier.threads /= 2;
  return {
      fmt::format("Blocks of {} threads cannot have the {} registers that it needs. Use blocks of {}, with any launch "
                  "bound to match; or keep fewer values live, by unrolling less.",
                  launch.block.threads, roomier.registers, roomier.threads),
      fmt::format("With num_warps={} a thread cannot have more registers. Use a smaller tile.", warps)};
}

Claims find_register_spills(const Analysis& analysis) {
  const Code& code = analysis.code;
  const binary::Resources& resources = code.kernel.resources;
  const Indices spills =
      instructions_of(accesses_where(analysis, [&](const Access& one) { return is_spill(analysis, one); }));
  std::vector<Indices> groups = analysis.by_loop(spills);
  std::ranges::stable_sort(groups, std::greater(), [&](const Indices& group) { return analysis.per_warp(group); });
  // What is saved outside the loops is saved for them.
  const auto outside =
      std::ranges::find_if(groups, [&](const Indices& group) { return !any_in_loop(analysis, group); });
  if (outside != groups.end() && outside != groups.begin()) {
    groups.front().insert(groups.front().end(), outside->begin(), outside->end());
    groups.erase(outside);
  }
  Claims claims;
  for (const Indices& group : groups) {
    Claim& claim = claims.emplace_back(Claim{group, Strength::proof, {analysis.costs.of(group)}});
    claim.patch = silencing(group);
    uint32_t peak = 0;
    double stored = 0;
    double loaded = 0;
    std::set<uint32_t> words;
    for (const uint32_t at : group) {
      const Access& access = *analysis.access_at(at);
      peak = std::max(peak, code.live_registers(at));
      (access.reads() ? loaded : stored) += access.bytes;
      for (uint32_t byte = 0; byte < access.bytes; byte += 4) words.insert(access.address() + byte);
    }
    device::BlockDemand roomier = analysis.launch.block;
    roomier.registers = std::min<uint32_t>(resources.registers + words.size(), most_registers);
    claim.change.resident_warps = std::max(device::occupancy_of(analysis.launch.limits, roomier).blocks_per_sm, 1U) *
                                  analysis.launch.warps_in_block();
    claim.metrics = {{"registers", resources.registers},
                     {"peak_live_registers", peak},
                     {"spilled_registers", words.size()},
                     {"spill_store_bytes", stored},
                     {"spill_load_bytes", loaded}};
    claim.message = fmt::format("{} values do not fit beside the {} that are live in {} registers; {}", words.size(),
                                peak, resources.registers, how_often(analysis, group, "spill access"));
    claim.fix = fix_for_spills(analysis, roomier).in_language_of(code.kernel);
    // The sums of too large a tile: one setting moves the spills, the traffic and the waves.
    const std::optional<Retiling> best = best_tiling(analysis);
    if (best && resources.registers >= most_registers && code.is_in(analysis.tiles->loop, analysis.busiest_of(group))) {
      claim.change.cycles = best->cycles;
      claim.fix = fmt::format("Use {}.", tiling_in_words(analysis, best->tiling));
      add_advised(best->tiling, claim);
    }
  }
  return claims;
}

Claims find_register_spills_in_listing(const Listing& code) {
  Claims claims;
  const auto anywhere = [](const profile::Instruction& /*one*/) { return std::nullopt; };
  for (const Indices& spills : code.groups([&](uint32_t at) { return code.is_spill(at); }, anywhere)) {
    const auto in_loops = std::ranges::count_if(spills, [&](uint32_t index) { return code[index].loop.has_value(); });
    Claim& claim = claims.emplace_back(
        claim_by_share(spills, in_loops != 0 && !code.is_counted ? 0 : 0.02,
                       fmt::format("{} move registers to and from scratch memory, {} of them in loops: {}",
                                   counted(spills.size(), "send"), in_loops, code.part(spills)),
                       "Keep fewer values live, or give each lane more registers: a smaller "
                       "intel_reqd_sub_group_size, or -cl-intel-256-GRF-per-thread where the GPU has it.",
                       {{"sends", spills.size()}, {"sends_in_loops", in_loops}}));
    if (const auto bytes = code.kernel.resources.spill_bytes) claim.metrics["spill_bytes"] = *bytes;
  }
  return claims;
}

}  // namespace

const Rule rules::register_spill = {.place = 1,
                                    .name = "register-spill",
                                    .fires_on = "Spill traffic, by loop, with the peak of live registers",
                                    .find = find_register_spills,
                                    .find_in_listing = find_register_spills_in_listing};

}  // namespace warpsight::analysis
