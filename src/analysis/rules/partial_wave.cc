// A grid that leaves multiprocessors idle: throughout, in its last wave, or while a few long blocks finish. That is a
// fault only if the work can be cut finer, so the gain is held to the pieces that the code shows.
#include <cmath>

#include "analysis/rules/shared/patterns.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

constexpr double least_imbalance = 1.2;
constexpr double least_gain_of_a_new_grid = 1.2;
// A shorter launch is mostly the filling and draining of the GPU, whatever its grid.
constexpr double shortest_launch_seconds = 20e-6;
constexpr uint32_t smallest_useful_block = 64;

// Without a run the grid is not known, but a kernel that never asks for its block's index is meant for one block.
Claims find_lone_block(const Analysis& analysis) {
  const auto moves_along = [](const Access& one) {
    return one.is_global() && !one.per_trip.empty() && (one.origins & origin::thread) != 0;
  };
  const Accesses walks = accesses_where(analysis, moves_along);
  if ((analysis.warps.indices_used() & origin::block) != 0 || walks.empty()) return {};
  Claim claim{instructions_of(walks)};
  claim.change.saved = analysis.costs.total() * 0.5;
  claim.message = "the kernel loops over its data and never reads blockIdx, so it can use only one multiprocessor";
  claim.depends_on = "the data being large";
  claim.fix = Fixes{"Launch a block or more for each multiprocessor, and stride the loop by gridDim.x * blockDim.x.",
                    "Launch many programs, and let tl.program_id choose each one's part.",
                    "Launch a block or more for each multiprocessor, and stride the loop by cuda.gridsize(1)."}
                  .in_language_of(analysis.code.kernel);
  return {claim};
}

// Whether a variable of the loop advances by something made from the size of the grid.
bool strides_by_grid(const Analysis& analysis, uint32_t loop) {
  constexpr size_t most_values = 256;
  const Code& code = analysis.code;
  const uint32_t grid_size = analysis.slice.constants.block_shape + sizeof(Shape3);
  std::vector<ValueId> met;
  for (const ValueId id : analysis.slice.members) {
    if (code.values[id].kind == ir::Value::Kind::phi && code.values[id].at == code.nest.loops[loop].header)
      met.push_back(id);
  }
  for (size_t next = 0; next < std::min(met.size(), most_values); ++next) {
    const ir::Value& value = code.values[met[next]];
    const bool is_merge = value.kind == ir::Value::Kind::phi;
    if (value.kind == ir::Value::Kind::result) {
      const std::optional<sass::Source> constant = sass::constant_operand(code.native(value.at));
      if (constant && constant->bank == 0 && constant->number - grid_size < sizeof(Shape3)) return true;
    }
    for (const ir::Use& input : code.values.inputs(value)) {
      const bool enters =
          is_merge && value.at == code.nest.loops[loop].header && !code.nest.contains(loop, input.through);
      if (!enters && std::ranges::count(met, input.value) == 0) met.push_back(input.value);
    }
  }
  return false;
}

// Into how many pieces a thread's work could be cut.
struct Pieces {
  double count = 1;
  bool by_grid = false;  // a larger grid is all that it takes
};

// The trips of a loop that walks through memory can be shared out, unless barriers tie each to the one before.
Pieces pieces_of(const Analysis& analysis, uint32_t busiest) {
  const Code& code = analysis.code;
  Pieces pieces;
  for (uint32_t loop = 0; loop < code.nest.loops.size(); ++loop) {
    const Indices& body = code.body_of(loop);
    const bool is_hot = code.is_in(loop, busiest) || code.graph.blocks[code.block_of(busiest)].in_callee;
    if (!is_hot || body.empty() || code.depends_on_timing(loop)) continue;
    const auto walks = [&](uint32_t at) {
      const Access* access = analysis.access_at(at);
      return access != nullptr && access->is_global() && !is_invariant(analysis, loop, *access);
    };
    const bool by_grid = strides_by_grid(analysis, loop);
    if (!by_grid && (std::ranges::none_of(body, walks) ||
                     std::ranges::any_of(body, [&](uint32_t at) { return code.is_barrier(at); })))
      continue;
    pieces.count *= analysis.workload.trips[loop];
    pieces.by_grid |= by_grid;
  }
  return pieces;
}

std::string describe_grid(const Launch& launch, uint64_t blocks, uint32_t wave) {
  const uint32_t multiprocessors = launch.speeds.multiprocessors;
  if (4 * blocks <= 3 * uint64_t{multiprocessors}) {
    return fmt::format("a grid of {} leaves {} of {} multiprocessors idle", counted(blocks, "block"),
                       multiprocessors - blocks, multiprocessors);
  }
  if (blocks <= wave) {
    return fmt::format("a grid of {} blocks fills {:.0f}% of the {} that the GPU holds at once", blocks,
                       100 * launch.waves(), wave);
  }
  return fmt::format("the GPU holds {} blocks at once, so the last of {} waves runs with only {}", wave,
                     (blocks + wave - 1) / wave, (blocks - 1) % wave + 1);
}

// A constant that is read by an index takes a multiprocessor this long, however many warps ask.
bool is_bound_by_constants(const Analysis& analysis) {
  constexpr double cycles_for_each = 2;
  double loads = 0;
  for (const Access& access : analysis.accesses)
    loads += access.space == sass::Space::constant ? analysis.workload.warps[access.at] : 0;
  const Launch& launch = analysis.launch;
  return launch.cycles && cycles_for_each * loads / launch.speeds.multiprocessors >= busy_enough * *launch.cycles;
}

void choose_new_grid(const Analysis& analysis, uint32_t wave, Claim& claim) {
  const Launch& launch = analysis.launch;
  const Pieces pieces = pieces_of(analysis, claim.instructions.front());
  const double useful = std::min<double>(wave, launch.blocks * pieces.count);
  if (launch.waves() <= 1)
    claim.change.resident_warps = useful * launch.warps_in_block() / launch.speeds.multiprocessors;
  const Indices running = running_instructions(analysis);
  const bool is_tied = std::ranges::any_of(running, [&](uint32_t at) { return analysis.code.is_barrier(at); });
  Fixes fixes;
  if (pieces.by_grid && pieces.count > 1) {
    fixes = {fmt::format("Launch {:.0f} blocks: the loop already strides by the grid's size.", useful)};
  } else if (pieces.count >= 2) {
    fixes = {fmt::format("Share each thread's loop among more threads, for {:.0f} blocks or more.", useful),
             fmt::format("Split the loop among more programs, for {:.0f} or more.", useful)};
  } else if (launch.block.threads > smallest_useful_block && (!is_tied || launch.waves() > 1)) {
    fixes = {"Launch the same threads in more and smaller blocks, which spread evenly.",
             "Use a smaller block size, for more programs."};
  } else {
    claim.strength = Strength::remark;
    claim.change.resident_warps.reset();
    fixes = {
        "The code shows no loop to share out. Use smaller tiles if it has any, put more work in one launch, or run "
        "other launches beside it in other streams."};
  }
  claim.fix = fixes.in_language_of(analysis.code.kernel);
}

Claims find_partial_wave(const Analysis& analysis) {
  const Launch& launch = analysis.launch;
  if (!launch.grid) return find_lone_block(analysis);
  const std::optional<profile::Spread>& spread = analysis.code.kernel.measured.spread;
  const double waves = launch.waves();
  const bool is_uneven =
      spread && spread->imbalance >= least_imbalance && launch.blocks >= launch.speeds.multiprocessors;
  const bool ends_thin = waves < 4 && waves - std::floor(waves) < 0.75;
  const Indices running = running_instructions(analysis);
  if ((!ends_thin && !is_uneven) || running.empty()) return {};
  const uint32_t busiest = analysis.busiest_of(running);
  // A kernel that mostly polls or waits for the clock has no work to share out.
  if (const auto loop = analysis.code.loop_of(busiest); loop && analysis.code.depends_on_timing(*loop)) return {};
  Claim claim{{busiest}, Strength::likely, {.fills_gpu = true}};
  const uint32_t wave = launch.occupancy.blocks_per_sm * launch.speeds.multiprocessors;
  const auto blocks = static_cast<uint64_t>(std::llround(launch.blocks));
  const bool is_short = launch.cycles && *launch.cycles < shortest_launch_seconds * launch.speeds.cycles_per_second;
  claim.least_gain = is_short ? INFINITY : least_gain_of_a_new_grid;
  claim.metrics = {{"blocks", launch.blocks}, {"blocks_per_wave", wave}, {"waves", waves}};
  if (spread) claim.metrics.insert({{"tail", spread->tail}, {"imbalance", spread->imbalance}});
  if (is_uneven && (waves <= 1 || waves >= 4 || blocks % wave == 0)) {
    claim.message =
        fmt::format("blocks differ in length: the busiest multiprocessor works {:.1f} times as long as the mean",
                    spread->imbalance);
    claim.fix = "Split the long blocks' work, start them first, or let blocks take small pieces from a shared counter.";
    return {claim};
  }
  // One block on each multiprocessor is enough to keep bulk copies and warpgroups' products going.
  const auto is_asynchronous = [&](uint32_t at) { return analysis.code.native(at).has(sass::asynchronous); };
  if (waves <= 1 && launch.blocks >= 0.9 * launch.speeds.multiprocessors &&
      (std::ranges::any_of(running, is_asynchronous) || is_bound_by_constants(analysis)))
    return {};
  claim.message = describe_grid(launch, blocks, wave);
  choose_new_grid(analysis, wave, claim);
  return {claim};
}

}  // namespace

const Rule rules::partial_wave = {.place = 16,
                                  .name = "partial-wave",
                                  .fires_on = "A grid that leaves multiprocessors idle, throughout or in its last wave",
                                  .find = find_partial_wave};

}  // namespace warpsight::analysis
