// Conversions where they run often. Most go through a unit an eighth as wide as the FP32 one.
#include "advice/double_webs.h"
#include "advice/patterns.h"

namespace warpsight::advice {
namespace {

constexpr double least_conversions_per_warp = 8;

// Those that are part of an integer division are that rule's.
bool is_conversion(const Code& code, uint32_t at) {
  if (code.mnemonic(at).text() == "HADD2.F32" ||
      (code.mnemonic(at).is({"UI2F", "UF2I", "UF2F"}) && !code.mnemonic(at).has("RP")))
    return true;
  return code[at].opcode_class == "conversion" && code.function(at) == sass::Function::unknown &&
         !code.mnemonic(at).has("RP");
}

// What is loaded narrow has to be widened once, and what is stored narrow has to be narrowed.
bool is_at_memory(const Analysis& analysis, uint32_t at) {
  const Code& code = analysis.code;
  const auto moves_data = [&](uint32_t other) {
    return analysis.access_at(other) != nullptr || code[other].opcode_class == "tensor";
  };
  const auto unpacks_load = [&](uint32_t other) {
    if (moves_data(other)) return true;
    const std::span<const flow::Link> inputs = code.values.reads_of(other);
    return code.function(other) != sass::Function::unknown && inputs.size() == 1 &&
           std::ranges::any_of(code.producers(inputs[0].value), moves_data);
  };
  return std::ranges::any_of(code.consumers(at), moves_data) ||
         std::ranges::any_of(code.values.reads_of(at), [&](const flow::Link& input) {
           return std::ranges::any_of(code.producers(input.value), unpacks_load);
         });
}

}  // namespace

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
    claim.anchor = analysis.busiest_of(mostly_needed ? group : avoidable);
    claim.metrics = {{"conversions", group.size()}};
    claim.message =
        fmt::format("{}, such as {}", how_often(analysis, group, "conversion"), code.mnemonic(*claim.anchor).text());
    const std::string_view opcode = code.mnemonic(*claim.anchor).opcode();
    const bool with_integers = opcode.starts_with("I2F") || opcode.starts_with("F2I");
    const bool with_doubles = code.mnemonic(*claim.anchor).has("F64");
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

}  // namespace warpsight::advice
