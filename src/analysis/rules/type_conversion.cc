// Conversions where they run often. Most go through a unit an eighth as wide as the FP32 one.
#include "analysis/rules/shared/double_webs.h"
#include "analysis/rules/shared/patches.h"
#include "analysis/rules/shared/patterns.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

constexpr double least_conversions_per_warp = 8;

// Those that are part of an integer division are that rule's.
bool is_conversion(const Code& code, uint32_t at) {
  if ((code.native(at).is(sass::Op::HADD2) && code.native(at).modifiers().size() == 1 &&
       code.native(at).has(sass::Mod::F32)) ||
      (code.native(at).is(sass::Op::UI2F, sass::Op::UF2I, sass::Op::UF2F) && !code.native(at).has(sass::Mod::RP)))
    return true;
  return code[at].opcode_class == ir::OpcodeClass::conversion && code.function(at) == sass::Function::unknown &&
         !code.native(at).has(sass::Mod::RP);
}

// What is loaded narrow has to be widened once, and what is stored narrow has to be narrowed.
bool is_at_memory(const Analysis& analysis, uint32_t at) {
  const Code& code = analysis.code;
  const auto moves_data = [&](uint32_t other) {
    return analysis.access_at(other) != nullptr || code[other].opcode_class == ir::OpcodeClass::tensor;
  };
  const auto unpacks_load = [&](uint32_t other) {
    if (moves_data(other)) return true;
    const std::span<const ir::Use> inputs = code.values.uses_of(other);
    return code.function(other) != sass::Function::unknown && inputs.size() == 1 &&
           std::ranges::any_of(code.producers(inputs[0].value), moves_data);
  };
  return std::ranges::any_of(code.consumers(at), moves_data) ||
         std::ranges::any_of(code.values.uses_of(at), [&](const ir::Use& input) {
           return std::ranges::any_of(code.producers(input.value), unpacks_load);
         });
}

Claims find_type_conversions(const Analysis& analysis) {
  const Code& code = analysis.code;
  std::set<uint32_t> accidental;
  for (const DoubleWeb& web : find_double_webs(analysis))
    accidental.insert(web.instructions.begin(), web.instructions.end());
  Indices conversions;
  for (uint32_t at = 0; at < code.size(); ++at) {
    if (analysis.runs(at) && is_conversion(code, at) && !accidental.contains(at)) conversions.push_back(at);
  }
  Claims claims;
  for (const Indices& group : analysis.by_loop(conversions)) {
    if (analysis.per_warp(group) < least_conversions_per_warp) continue;
    Indices avoidable = group;
    std::erase_if(avoidable, [&](uint32_t at) { return is_at_memory(analysis, at); });
    const bool mostly_needed = 3 * analysis.per_warp(avoidable) < analysis.per_warp(group);
    Claim& claim = claims.emplace_back(
        Claim{group, mostly_needed ? Strength::pattern : Strength::likely, {analysis.costs.of(group)}});
    for (const uint32_t at : group) claim.change.saved -= analysis.costs.of_simple(integer, at, 0.5);
    claim.patch = shortening(analysis, {}, group);
    claim.anchor = analysis.busiest_of(mostly_needed ? group : avoidable);
    claim.metrics = {{"conversions", group.size()}};
    claim.message = fmt::format("{}, such as {}", how_often(analysis, group, "conversion"),
                                sass::mnemonic_text(code[*claim.anchor].text));
    const bool with_integers =
        code.native(*claim.anchor).is(sass::Op::I2F, sass::Op::I2FP, sass::Op::F2I, sass::Op::F2IP);
    const bool with_doubles = code.native(*claim.anchor).has(sass::Mod::F64);
    Fixes fixes = {.triton = "Keep the value in one type through the loop, and convert before and after it."};
    if (!mostly_needed) {
      fixes.cuda = fmt::format("Keep the value in one type{}{}",
                               any_in_loop(analysis, group) ? " through the loop, and convert before and after it" : "",
                               with_integers ? "; count in float where a counter is used as one." : ".");
    } else if (with_doubles) {
      fixes.cuda = "Store the data in the type that it is computed in, or convert once and keep the result.";
    } else {
      fixes.cuda = fmt::format("Compute in the stored type ({}), or convert once and keep the result.",
                               with_integers ? "integers, with __dp4a for bytes" : "half2 or its bfloat16 kin");
    }
    // What is loaded or stored narrow has to be converted at least once.
    if (mostly_needed) claim.least_gain = gain_worth_a_redesign;
    claim.fix = fixes.in_language_of(code.kernel);
  }
  return claims;
}

Claims find_type_conversions_in_listing(const Listing& code) {
  Claims claims;
  for (const Indices& work : code.by_loop([&](uint32_t at) {
         return code.is_conversion(at) && !code.facts[at].is_scalar && !code.is_double_work(at);
       })) {
    if (code.share(work) < 0.05) continue;
    claims.push_back(
        claim_by_share(work, 0.2, fmt::format("a loop has {}: {}", counted(work.size(), "conversion"), code.part(work)),
                       "Keep the values in one type through the loop, and convert before or after it."));
  }
  return claims;
}

}  // namespace

const Rule rules::type_conversion = {.place = 12,
                                     .name = "type-conversion",
                                     .fires_on = "Conversions in a hot loop",
                                     .find = find_type_conversions,
                                     .find_in_listing = find_type_conversions_in_listing};

}  // namespace warpsight::analysis
