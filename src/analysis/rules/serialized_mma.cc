// Products of a warpgroup that are each waited for before the next is issued, so the tensor cores drain every time.
#include "analysis/rules/shared/pipelines.h"

namespace warpsight::analysis {
namespace {

constexpr double least_share_waited_for = 0.75;

Claims find_serialized_mma(const Analysis& analysis) {
  const Code& code = analysis.code;
  // ptxas serializes the products whose sums it spills, and that is the fault.
  if (code.kernel.resources.registers == 255 && code.kernel.resources.stack_bytes.value_or(0) != 0) return {};
  Claims claims;
  for (uint32_t loop = 0; loop < code.nest.loops.size(); ++loop) {
    Indices products;
    double waited_for = 0;
    bool is_open = false;
    for (const uint32_t at : code.body_of(loop)) {
      const sass::Instruction& native = code.native(at);
      if (code.loop_of(at) != loop || !analysis.runs(at)) continue;
      if (native.facts().shape == sass::Shape::warpgroup_matrix) {
        products.push_back(at);
        is_open = true;
      } else if (native.is(sass::Op::WARPGROUP) && native.last_number() == 0 && std::exchange(is_open, false)) {
        ++waited_for;
      }
    }
    if (products.size() < 3 || waited_for < least_share_waited_for * static_cast<double>(products.size())) continue;
    Claim& claim = claims.emplace_back(Claim{products, Strength::pattern});
    claim.change.saved = analysis.costs.of(products) * 0.25;
    if (analysis.tiles && analysis.tiles->loop == loop) claim.change.cycles = cycles_when_fed(analysis);
    claim.metrics = {{"products", products.size()}, {"waits", waited_for}};
    claim.message =
        fmt::format("{:.0f} of a trip's {} wgmma are waited for at once, so the tensor cores drain after each",
                    waited_for, products.size());
    claim.fix =
        Fixes{
            "Issue a stage's wgmma together, commit once, and wait with wgmma.wait_group 1. If ptxas warns that they "
            "are serialized (C7510), "
            "keep calls and other uses of the accumulators out of the loop.",
            "Pass the accumulator to tl.dot, touch it nowhere else in the loop, and remove any device_print or "
            "device_assert."}
            .in_language_of(code.kernel);
  }
  return claims;
}

}  // namespace

const Rule rules::serialized_mma = {.place = 19,
                                    .name = "serialized-mma",
                                    .fires_on = "wgmma that waits for each product before the next",
                                    .find = find_serialized_mma};

}  // namespace warpsight::analysis
