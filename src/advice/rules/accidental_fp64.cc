// Double arithmetic between single-precision inputs and outputs: a literal without its f, or sin for sinf.
#include "advice/double_webs.h"
#include "advice/patterns.h"

namespace warpsight::advice {

Claims find_accidental_fp64(const Analysis& analysis) {
  const Code& code = analysis.code;
  std::map<uint32_t, DoubleWeb> webs;  // by the conversion that each was found from
  Indices leaders;
  for (DoubleWeb& web : find_double_webs(analysis)) {
    const uint32_t leader = leaders.emplace_back(web.instructions.front());
    webs[leader] = std::move(web);
  }
  Claims claims;
  for (const Indices& its_leaders : analysis.by_loop(leaders)) {
    Indices group;
    bool only_sums = true;
    for (const uint32_t leader : its_leaders) {
      std::ranges::copy_if(webs[leader].instructions, std::back_inserter(group),
                           [&](uint32_t at) { return analysis.runs(at); });
      only_sums &= webs[leader].accumulates;
    }
    Indices arithmetic = group;
    std::erase_if(arithmetic, [&](uint32_t at) { return code[at].opcode_class != "fp64"; });
    if (arithmetic.empty()) continue;

    const auto has_literal = [&](uint32_t at) {
      return !code.mnemonic(at).is({"DADD"}) &&
             code.values.reads_of(at).size() < 2 * (code.mnemonic(at).is({"DFMA"}) ? 3 : 2);
    };
    const bool on_purpose = only_sums && std::ranges::none_of(arithmetic, has_literal);
    Claim& claim = claims.emplace_back(Claim{group,
                                             on_purpose ? Strength::likely : Strength::proof,
                                             {analysis.costs.of(with_their_feeders(analysis, group))}});

    // A library routine that is called has no line of the user's.
    Indices in_line = arithmetic;
    std::erase_if(in_line, [&](uint32_t at) { return code.graph.blocks[code.block_of(at)].in_callee; });
    claim.anchor = analysis.busiest_of(in_line.empty() ? its_leaders : in_line);
    const auto conversions =
        std::ranges::count_if(group, [&](uint32_t at) { return code[at].opcode_class == "conversion"; });
    // A long run between few conversions is a library function, whose float version is far shorter.
    const double in_float = std::cmp_greater(arithmetic.size(), 4 * conversions) ? 0.5 : 1;
    for (const uint32_t at : arithmetic) claim.change.saved -= analysis.costs.of_simple(fp32, at, in_float);
    claim.metrics = {{"fp64_instructions", arithmetic.size()}, {"conversions", conversions}};
    claim.message = fmt::format("floats are widened, computed on as doubles and rounded back; {}",
                                how_often(analysis, arithmetic, "FP64 instruction"));
    const Fixes of_literals = {
        "Write literals as 0.5f, call sinf, expf and sqrtf, and make constants and scalar arguments float.",
        "Keep the values in tl.float32.",
        "Wrap literals and scalar arguments in float32(): Python's numbers, and an integer times a float32, are "
        "doubles."};
    claim.fix =
        on_purpose
            ? "If the sum needs the precision, keep it, or try compensated summation in float; else make it a float."
            : of_literals.in_language_of(code.kernel);
  }
  return claims;
}

}  // namespace warpsight::advice
