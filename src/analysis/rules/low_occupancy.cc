// Too few resident warps to hide the waits. Low occupancy alone is no fault: the gain is what the model leaves once
// the busiest unit has had its say, at a target that the kernel can reach, and after the spills that it takes.
#include "analysis/rules/shared/patterns.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

// Beside the values that are live: the stack pointer, and the two registers that the hardware keeps.
constexpr uint32_t reserved_registers = 3;
// Beside the values that stay live through a loop: its operands and addresses.
constexpr uint32_t working_registers = 12;
constexpr uint32_t register_step = 8;
constexpr uint32_t fewest_registers = 32;
constexpr uint32_t usual_block = 256;
constexpr uint32_t largest_block = 1024;

struct Target {
  Change change;
  Fixes fixes;
  std::map<std::string, double> metrics;
};

uint32_t peak_of_registers(const Analysis& analysis) {
  uint32_t peak = 0;
  for (uint32_t at = 0; at < analysis.code.size(); ++at) {
    if (analysis.runs(at) && analysis.code.live_registers(at) > analysis.code.live_registers(peak)) peak = at;
  }
  return peak;
}

uint32_t longest_waited_for(const Analysis& analysis) {
  std::pair<double, uint32_t> longest;
  for (uint32_t at = 0; at < analysis.code.size(); ++at) {
    const Cost cost = analysis.costs.of_waiting_for(at);
    if (const double time = analysis.blames.empty() ? cost.waiting : cost.samples; time > longest.first)
      longest = {time, at};
  }
  return longest.second;
}

// Bulk copies and warpgroups' products run beside the warps, so more warps hide nothing.
bool works_asynchronously(const Analysis& analysis) {
  return std::ranges::any_of(running_instructions(analysis),
                             [&](uint32_t at) { return analysis.code.native(at).has(sass::asynchronous); });
}

double warps_that_fit(const Launch& launch, const device::BlockDemand& block) {
  return std::min(device::occupancy_of(launch.limits, block).theoretical * launch.limits.warps_per_sm,
                  launch.warps() / launch.speeds.multiprocessors);
}

// Such as a tile of sums: no scheduling frees them.
uint32_t live_throughout_hot_loop(const Analysis& analysis) {
  const Code& code = analysis.code;
  const std::optional<uint32_t> loop = code.loop_of(analysis.busiest_of(running_instructions(analysis)));
  if (!loop) return 0;
  uint32_t fewest = code.kernel.resources.registers;
  for (const uint32_t at : code.body_of(*loop)) {
    if (analysis.runs(at)) fewest = std::min(fewest, code.live_registers(at));
  }
  return fewest;
}

// Each value too many is stored and loaded once on each trip of the loop in which it does not fit.
std::pair<Cost, uint32_t> spills_under(const Analysis& analysis, uint32_t registers) {
  const Code& code = analysis.code;
  std::map<std::optional<uint32_t>, uint32_t> peaks;  // by loop
  for (const uint32_t at : running_instructions(analysis)) {
    uint32_t& peak = peaks.try_emplace(code.loop_of(at), at).first->second;
    if (code.live_registers(at) > code.live_registers(peak)) peak = at;
  }
  Cost cost;
  uint32_t most = 0;
  for (const auto& [loop, peak] : peaks) {
    const uint32_t excess = std::max(code.live_registers(peak) + reserved_registers, registers) - registers;
    cost += analysis.costs.of_simple(l1, peak, 2.0 * excess);
    most = std::max(most, excess);
  }
  return {cost, most};
}

// Of the register counts at which one more block fits, the one that gains most.
std::optional<Target> fewer_registers(const Analysis& analysis) {
  const Launch& launch = analysis.launch;
  device::BlockDemand leaner = launch.block;
  // A kernel gets the registers of its hungriest path, whether or not that runs.
  const uint32_t needed = analysis.code.live_registers(peak_of_registers(analysis)) + register_step;
  if (analysis.workload.counted && 2 * needed < launch.block.registers) {
    leaner.registers = std::max(needed, fewest_registers);
    return Target{{.resident_warps = warps_that_fit(launch, leaner)},
                  {fmt::format("The code that ran needs about {} registers. Make what did not run a kernel, or a "
                               "template instance, of its own.",
                               needed),
                   "Most of them are for code that did not run. Choose that code by a tl.constexpr.",
                   "Most of them are for code that did not run. Make that a kernel of its own."},
                  {{"target_registers", leaner.registers}}};
  }
  const uint32_t lowest =
      std::max({live_throughout_hot_loop(analysis) + working_registers, fewest_registers, launch.block.registers / 2});
  std::optional<Target> best;
  uint32_t blocks = launch.occupancy.blocks_per_sm;
  for (leaner.registers = launch.block.registers / register_step * register_step; leaner.registers >= lowest;
       leaner.registers -= register_step) {
    const uint32_t fitting = device::occupancy_of(launch.limits, leaner).blocks_per_sm;
    if (fitting <= std::exchange(blocks, std::max(blocks, fitting))) continue;
    const auto [spills, spilled] = spills_under(analysis, leaner.registers);
    // Registers that are given up were hiding latency too.
    const Change change{spills * -1, (warps_that_fit(launch, leaner) + analysis.model.resident_warps()) / 2};
    if (best && analysis.model.speedup(change) <= analysis.model.speedup(best->change)) continue;
    const std::string outcome =
        fmt::format("so that {} blocks fit; {}", fitting,
                    spilled == 0 ? "nothing need spill"
                                 : fmt::format("the gain allows for spilling about {}", counted(spilled, "value")));
    best = {change,
            {fmt::format("Hold it to {} registers with __launch_bounds__({}, {}), {}.", leaner.registers,
                         leaner.threads, fitting, outcome),
             fmt::format("Launch it with maxnreg={}, {}.", leaner.registers, outcome),
             fmt::format("Compile it with max_registers={}, {}.", leaner.registers, outcome)},
            {{"target_registers", leaner.registers}, {"spilled_at_target", spilled}}};
  }
  return best;
}

// A block cannot use more shared memory than it writes.
double shared_bytes_written(const Analysis& analysis) {
  double bytes = 0;
  for (const Access& access : analysis.accesses) {
    if (access.space != sass::Space::global && access.space != sass::Space::local && access.kind != Access::Kind::load)
      bytes += analysis.workload.warps[access.at] * analysis.workload.lanes_on[access.at] * access.bytes;
  }
  return bytes / analysis.launch.blocks;
}

std::optional<Target> less_shared_memory(const Analysis& analysis) {
  const Launch& launch = analysis.launch;
  device::BlockDemand leaner = launch.block;
  if (const double written = shared_bytes_written(analysis); 1.5 * written <= launch.block.shared_bytes) {
    leaner.shared_bytes = static_cast<uint32_t>(written);
    return Target{{.resident_warps = warps_that_fit(launch, leaner)},
                  {analysis.workload.counted
                       ? fmt::format("A block writes no more than {} of those bytes on average. Give it only what it "
                                     "needs, sized at the launch if that varies.",
                                     figure(std::ceil(written)))
                       : "Give each block only the shared memory that it needs, sized at the launch if that varies.",
                   "Lower num_stages, or use smaller blocks."}};
  }
  leaner.threads *= 2;
  if (leaner.threads > largest_block || warps_that_fit(launch, leaner) <= analysis.model.resident_warps())
    return std::nullopt;
  return Target{{.resident_warps = warps_that_fit(launch, leaner)},
                {fmt::format("Let {} threads share it, or work on half as much at a time.", leaner.threads),
                 fmt::format("Use num_warps={}, or lower num_stages.", leaner.threads / device::warp_size)}};
}

Target larger_blocks(const Analysis& analysis) {
  device::BlockDemand larger = analysis.launch.block;
  larger.shared_bytes *= usual_block / larger.threads;
  larger.threads = usual_block;
  return {{.resident_warps = warps_that_fit(analysis.launch, larger),
           .share_of_blocks = static_cast<double>(analysis.launch.block.threads) / usual_block},
          {"Use blocks of 128 or 256 threads.", "Use num_warps=4, with a block size to match."}};
}

Target fewer_barriers(const Analysis& analysis) {
  device::BlockDemand leaner = analysis.launch.block;
  leaner.barriers = 1;
  return {{.resident_warps = warps_that_fit(analysis.launch, leaner)},
          {"A block takes every barrier up to the highest that it names: number them from 0 and reuse them, or use "
           "larger blocks."}};
}

Target larger_carveout(const Analysis& analysis) {
  device::BlockDemand roomier = analysis.launch.block;
  roomier.carveout_bytes = 0;
  return {
      {.resident_warps = warps_that_fit(analysis.launch, roomier)},
      {"Raise cudaFuncAttributePreferredSharedMemoryCarveout, or leave it and the cache's preference to the driver."}};
}

std::optional<Target> target_for(const Analysis& analysis, std::string_view limiter) {
  if (limiter == "registers") return fewer_registers(analysis);
  if (limiter == "blocks") return larger_blocks(analysis);
  if (limiter == "barriers") return fewer_barriers(analysis);
  if (limiter == "carveout") return larger_carveout(analysis);
  return less_shared_memory(analysis);
}

std::string limit_in_words(const Launch& launch) {
  const std::string& limiter = launch.occupancy.limiter;
  const std::string threads = counted(launch.block.threads, "thread");
  if (limiter == "registers") return fmt::format("{} registers a thread", launch.block.registers);
  if (limiter == "blocks") return "blocks of only " + threads;
  if (limiter == "barriers") return fmt::format("{} barriers for {}", launch.block.barriers, threads);
  if (limiter == "carveout") return fmt::format("a carve-out of {} bytes", launch.block.carveout_bytes);
  return fmt::format("{} bytes of shared memory for {}", launch.block.shared_bytes, threads);
}

Claims find_low_occupancy(const Analysis& analysis) {
  const Launch& launch = analysis.launch;
  const auto& [blocks, theoretical, limiter] = launch.occupancy;
  const bool by_registers = limiter == "registers";
  // With less than a wave, the grid is the limit.
  if (theoretical > 0.5 || limiter == "warps" || launch.waves() <= 1) return {};
  if (launch.cycles && analysis.model.utilization(analysis.model.busiest_unit()) >= busy_enough) return {};
  if (running_instructions(analysis).empty() || works_asynchronously(analysis)) return {};
  const bool is_plain = theoretical <= 0.25 && !by_registers && !analysis.warps.block_is_assumed();
  Claim claim{{by_registers ? peak_of_registers(analysis) : longest_waited_for(analysis)},
              is_plain ? Strength::likely : Strength::pattern};
  const double resident = analysis.model.resident_warps();
  claim.least_gain = gain_worth_a_redesign;
  claim.depends_on = assumed_block(analysis);
  claim.from_samples = !analysis.blames.empty();
  claim.metrics = {{"occupancy", theoretical}, {"resident_warps", resident}, {"blocks_per_sm", blocks}};
  if (analysis.code.kernel.measured.spread)
    claim.metrics["achieved_occupancy"] = analysis.code.kernel.measured.spread->achieved_occupancy;
  claim.message = fmt::format("with {}, {} of {} warps fit on a multiprocessor: too few to hide their waits",
                              limit_in_words(launch), figure(resident), launch.limits.warps_per_sm);
  std::optional<Target> target = target_for(analysis, limiter);
  if (target) {
    claim.change = target->change;
    claim.fix = target->fixes.in_language_of(analysis.code.kernel);
    claim.metrics.merge(target->metrics);
    return {claim};
  }
  if (!by_registers || !launch.cycles) return {};
  claim.strength = Strength::remark;
  claim.change.resident_warps = 2 * resident;
  claim.fix = fmt::format(
      "Do not cap the registers: with {} values live throughout the hot loop, any cap that lets another block fit "
      "would "
      "spill them. Only a smaller tile for each thread frees them.",
      live_throughout_hot_loop(analysis));
  return {claim};
}

}  // namespace

const Rule rules::low_occupancy = {.place = 15,
                                   .name = "low-occupancy",
                                   .fires_on = "Too few warps to hide the stalls, with the resource that limits them",
                                   .find = find_low_occupancy};

}  // namespace warpsight::analysis
