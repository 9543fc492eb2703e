// Double arithmetic between single-precision inputs and outputs: a literal without its f, or sin for sinf.
#include "analysis/rules/shared/double_webs.h"
#include "analysis/rules/shared/patches.h"
#include "analysis/rules/shared/patterns.h"
#include "analysis/rules/shared/powers.h"

namespace warpsight::analysis {
namespace {

// powf would be little better than pow, so what is saved in its routine is all of it.
void write_out(const Analysis& analysis, const std::vector<SimplePower>& powers, Claim& claim) {
  const std::set<uint32_t> routine(powers.front().routine.begin(), powers.front().routine.end());
  Indices others = claim.instructions;
  std::erase_if(others, [&](uint32_t at) { return routine.contains(at); });
  claim.change.saved = analysis.costs.of(others);
  for (const SimplePower& power : powers) claim.change.saved += power.saved;
  for (const uint32_t at : others) {
    if (analysis.code[at].opcode_class == ir::OpcodeClass::fp64)
      claim.change.saved -= analysis.costs.of_simple(fp32, at, 1);
  }
  claim.fix = fix_for_powers(powers) + " " + claim.fix;
}

Claims find_accidental_fp64(const Analysis& analysis) {
  const Code& code = analysis.code;
  std::map<uint32_t, DoubleWeb> webs;  // by the conversion that each was found from
  Indices leaders;
  for (DoubleWeb& web : find_double_webs(analysis)) {
    const uint32_t leader = leaders.emplace_back(web.instructions.front());
    webs[leader] = std::move(web);
  }
  const std::vector<SimplePower> all_powers = webs.empty() ? std::vector<SimplePower>() : find_simple_powers(analysis);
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
    std::erase_if(arithmetic, [&](uint32_t at) { return code[at].opcode_class != ir::OpcodeClass::fp64; });
    if (arithmetic.empty()) continue;

    const auto has_literal = [&](uint32_t at) {
      return !code.native(at).is(sass::Op::DADD) &&
             code.values.uses_of(at).size() < 2 * (code.native(at).is(sass::Op::DFMA) ? 3 : 2);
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
        std::ranges::count_if(group, [&](uint32_t at) { return code[at].opcode_class == ir::OpcodeClass::conversion; });
    // A long run between few conversions is a library function, whose float version is far shorter.
    const double in_float = std::cmp_greater(arithmetic.size(), 4 * conversions) ? 0.5 : 1;
    for (const uint32_t at : arithmetic) claim.change.saved -= analysis.costs.of_simple(fp32, at, in_float);
    Indices in_floats;
    for (size_t index = 0; index < arithmetic.size(); index += in_float == 1 ? 1 : 2)
      in_floats.push_back(arithmetic[index]);
    claim.patch = shortening(analysis, with_their_feeders(analysis, group), in_floats);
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
    std::vector<SimplePower> powers = all_powers;
    std::erase_if(powers, [&](const SimplePower& one) { return std::ranges::count(group, one.at) == 0; });
    if (!powers.empty()) write_out(analysis, powers, claim);
  }
  return claims;
}

// A deliberate sum in double precision is narrowed after its loop, and so in another block.
Claims find_accidental_fp64_in_listing(const Listing& code) {
  Claims claims;
  for (const Indices& work :
       code.groups([&](uint32_t at) { return code.is_double_work(at) && !code.facts[at].is_scalar; },
                   &profile::Instruction::block)) {
    const auto converts = [&](uint8_t to, uint8_t from) {
      return [&code, to, from](uint32_t index) {
        return code.is_conversion(index) && code.facts[index].to_float_bits == to &&
               code.facts[index].from_float_bits == from;
      };
    };
    const auto widened = std::ranges::find_if(work, converts(64, 32));
    const auto computed = std::find_if(
        widened, work.end(), [&](uint32_t index) { return code[index].opcode_class == ir::OpcodeClass::fp64; });
    if (std::find_if(computed, work.end(), converts(32, 64)) == work.end()) continue;
    claims.push_back(claim_by_share(
        work, code[work[0]].loop && !code.is_counted ? 0 : 0.1,
        fmt::format("floats are widened, computed on as doubles and narrowed again: {}", code.part(work)),
        "Write constants with an f, as in 0.1f, and call the float versions of functions."));
  }
  return claims;
}

}  // namespace

const Rule rules::accidental_fp64 = {.place = 13,
                                     .name = "accidental-fp64",
                                     .fires_on = "Double arithmetic between single-precision inputs and outputs",
                                     .find = find_accidental_fp64,
                                     .find_in_listing = find_accidental_fp64_in_listing};

}  // namespace warpsight::analysis
