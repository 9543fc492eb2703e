#include "analysis/model/rates.h"

#include "target/nvidia/sass/arithmetic.h"

namespace warpsight::analysis {
namespace {

// Times come from the host's clock, and the GPU's keeps to its nominal rate no better than this.
constexpr double error_of_the_clock = 0.01;

struct ArithmeticSum {
  double operations = 0;
  double cycles = 0;  // of one multiprocessor at its peak
};

// A twin goes round a loop that polls more often, or less, than the launch that was timed.
bool counts_hold_at(const Code& code, uint32_t at) {
  const std::optional<uint32_t> loop = code.loop_of(at);
  return !loop || !code.depends_on_timing(*loop);
}

}  // namespace

Rates::Rates(const Analysis& analysis) : seconds(*analysis.launch.cycles / analysis.launch.speeds.cycles_per_second) {
  const Code& code = analysis.code;
  const device::Speeds& speeds = analysis.launch.speeds;
  const double cycles = *analysis.launch.cycles * speeds.multiprocessors;
  const auto check = [&](std::string_view what, double share) {
    if (share > 1 + error_of_the_clock && impossible.empty())
      impossible = fmt::format("{} at {:.0f}% of the peak", what, 100 * share);
  };
  std::map<std::string, ArithmeticSum> sums;
  double issued = 0;
  for (uint32_t at = 0; at < code.size(); ++at) {
    const double warps = analysis.workload.warps[at];
    if (warps == 0) continue;
    issued += counts_hold_at(code, at) ? warps : 0;
    const ir::OpcodeClass kind = code[at].opcode_class;
    if (kind != ir::OpcodeClass::tensor && !is_floating_point(kind)) continue;
    const sass::Instruction& native = code.native(at);
    if (sass::is_uncounted_product(native))
      unrated = fmt::format("the work of its {} instructions", native.facts().name);
    const std::optional<sass::Arithmetic> work = sass::arithmetic_of(native);
    if (!work) continue;
    if (!speeds.knows(work->pace)) {
      unrated = fmt::format("this GPU's peak for {}", work->precision);
      continue;
    }
    const double operations = warps * analysis.workload.lanes_on[at] * work->per_lane;
    sums[work->precision].operations += operations;
    sums[work->precision].cycles += operations / speeds.peak_flops(work->pace);
  }
  double longest = 0;
  for (const auto& [precision, sum] : sums) {
    check(precision + " arithmetic", sum.cycles / cycles);
    if (precision.ends_with("integer") || sum.cycles <= longest) continue;
    longest = sum.cycles;
    arithmetic = {precision, sum.operations / seconds, sum.operations / seconds * cycles / sum.cycles};
  }
  check("instruction issue", issued * device::warp_size / device::Speeds::issue / cycles);
  const std::optional<Flow> measured = measured_dram(code.kernel);
  check("DRAM", (measured ? measured->total() : analysis.traffic.least_dram) / seconds / speeds.dram_bytes_per_second);
}

}  // namespace warpsight::analysis
