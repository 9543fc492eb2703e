// Warps that wait for their next instruction, in code that is too long to stay in the caches.
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

constexpr double least_share_of_samples = 0.2;
constexpr size_t least_hot_bytes = 32 << 10;

Claims find_instruction_cache(const Analysis& analysis) {
  Indices hot = running_instructions(analysis);
  const double share = share_of_samples(analysis, hot, {"no_instruction", "no_instructions"});
  std::erase_if(hot, [&](uint32_t at) { return analysis.workload.warps[at] < analysis.launch.warps() / 4; });
  const size_t bytes = hot.size() * binary::instruction_bytes;
  if (share < least_share_of_samples || bytes < least_hot_bytes) return {};
  return {{.instructions = hot,
           .strength = Strength::remark,
           .change = {.cycles = cycles_without(analysis, share)},
           .message = fmt::format("warps wait for instructions for {:.0f}% of their time, in {} KiB of hot code",
                                  100 * share, bytes >> 10),
           .fix = Fixes{"Unroll less, with #pragma unroll 4 or so, and make large functions that are inlined many "
                        "times __noinline__.",
                        "Use range in place of tl.static_range, or smaller blocks."}
                      .in_language_of(analysis.code.kernel),
           .metrics = {{"hot_bytes", bytes}, {"share_of_samples", share}},
           .from_samples = true}};
}

}  // namespace

const Rule rules::instruction_cache = {.place = 24,
                                       .name = "instruction-cache",
                                       .fires_on = "Hot code too large for the instruction caches",
                                       .find = find_instruction_cache};

}  // namespace warpsight::analysis
