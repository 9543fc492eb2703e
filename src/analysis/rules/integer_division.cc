// Division by a value that is not known when compiling. There is no instruction for it: the compiler takes a
// reciprocal in floating point, which it often hoists out of the loop, and then multiplies and corrects twice.
#include "analysis/rules/shared/patches.h"
#include "analysis/rules/shared/patterns.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

constexpr int longest_sequence = 14;  // in steps from the conversion
constexpr int steps_to_quotient = 7;

struct Sequences {
  std::set<uint32_t> members;
  Indices choices;    // between 32 and 64 bits, which a patch leaves
  Indices divisions;  // the multiplication by the reciprocal, or the call, of each
};

void follow_reciprocal(const Analysis& analysis, uint32_t conversion, Sequences& found) {
  const Code& code = analysis.code;
  std::map<uint32_t, int> steps = {{conversion, 0}};
  std::map<uint32_t, int> products;  // high multiplications on the way: the first refines, the second divides
  for (Indices work = {conversion}; !work.empty(); work.erase(work.begin())) {
    const uint32_t at = work.front();
    found.members.insert(at);
    // Signs are taken off before, and put back after.
    for (const ir::Use& input : code.values.uses_of(at)) {
      const ir::Value& value = code.values[input.value];
      const bool handles_sign =
          code.native(value.at).opcode == sass::Op::IABS || (value.reg >= sass::predicates.first && products[at] >= 2);
      if (value.kind == ir::Value::Kind::result && handles_sign) found.members.insert(value.at);
    }
    for (const uint32_t user : steps[at] < longest_sequence ? code.consumers(at) : Indices()) {
      const sass::Function function = code.function(user);
      const bool is_high = function == sass::Function::multiply && code.native(user).has(sass::Mod::HI);
      const bool is_past_quotient = products[at] >= 2;
      const bool belongs = function != sass::Function::unknown && function != sass::Function::shift_add &&
                           !code.native(user).has(sass::Mod::WIDE) &&
                           (!is_past_quotient || (analysis.line_of(user) == analysis.line_of(at) && !is_high));
      if (!belongs || !steps.try_emplace(user, steps[at] + 1).second) continue;
      // The refining product adds the estimate to itself, where the dividing one adds nothing.
      const bool divides = is_high && code.operation(user).sources[2].kind == sass::Source::Kind::immediate;
      products[user] = divides ? 2 : products[at];
      if (divides) steps[user] = longest_sequence - steps_to_quotient + 1;
      if (divides) found.divisions.push_back(user);
      work.push_back(user);
    }
  }
}

// The test of the upper words, and both ways from it until they meet.
void add_choice_of_width(const Analysis& analysis, uint32_t call, Sequences& found) {
  constexpr size_t most_blocks = 4;
  const Code& code = analysis.code;
  const std::optional<uint32_t> test = code.dominators.parent(code.block_of(call));
  if (!test || !code[code.graph.blocks[*test].last()].conditional) return;
  const std::vector<uint32_t> blocks = code.blocks_until(*test, code.post_dominators.parent(*test));
  if (blocks.size() > most_blocks) return;
  Indices choice = {code.graph.blocks[*test].last()};
  for (const uint32_t block : blocks) {
    for (uint32_t at = code.graph.blocks[block].first; block != *test && at < code.graph.blocks[block].end; ++at)
      choice.push_back(at);
  }
  const auto is_on_its_line = [&](uint32_t at) { return analysis.line_of(at) == analysis.line_of(call); };
  if (!std::ranges::all_of(choice, is_on_its_line)) return;
  found.choices.insert(found.choices.end(), choice.begin(), choice.end());
  for (const ir::Use& input : code.values.uses_of(choice.front())) {
    if (code.values[input.value].kind == ir::Value::Kind::result) found.choices.push_back(code.values[input.value].at);
  }
}

// 64 bits take a call, unless both numbers happen to fit in 32.
void add_routine(const Analysis& analysis, uint32_t call, Sequences& found) {
  const Code& code = analysis.code;
  const std::string_view name = routine_called_by(code, call);
  if (!name.ends_with("64") || !(contains(name, "_div_") || contains(name, "_rem_")) || name.ends_with("f64")) return;
  found.divisions.push_back(call);
  found.members.insert(call);
  for (const uint32_t at : instructions_called_by(code, call)) found.members.insert(at);
  add_choice_of_width(analysis, call, found);
}

// The last few instructions of each stay, for the multiplication and the shift that a constant takes.
rewrite::Patch without_divisions(const Analysis& analysis, const Indices& members, const Indices& divisions) {
  constexpr size_t kept_for_each = 3;
  const Code& code = analysis.code;
  Indices removed;
  std::ranges::copy_if(members, std::back_inserter(removed), [&](uint32_t at) {
    return analysis.runs(at) && !code.graph.blocks[code.block_of(at)].in_callee &&
           std::ranges::any_of(divisions,
                               [&](uint32_t one) { return code.outermost_loop_of(one) == code.outermost_loop_of(at); });
  });
  Indices kept;
  for (const uint32_t division : divisions) {
    const auto first = std::ranges::lower_bound(removed, division);
    if (code[division].transfer != ir::Transfer::call)
      kept.insert(kept.end(), first, first + std::min<ptrdiff_t>(kept_for_each, removed.end() - first));
  }
  return shortening(analysis, removed, kept);
}

Claims find_integer_divisions(const Analysis& analysis) {
  const Code& code = analysis.code;
  Sequences found;
  for (uint32_t at = 0; at < code.size(); ++at) {
    if (analysis.runs(at) && code.function(at) == sass::Function::to_float) follow_reciprocal(analysis, at, found);
    if (code[at].transfer == ir::Transfer::call) add_routine(analysis, at, found);
  }
  std::erase_if(found.divisions, [&](uint32_t at) { return !analysis.runs(at); });
  std::ranges::sort(found.divisions);
  found.divisions.erase(std::ranges::unique(found.divisions).begin(), found.divisions.end());
  const Indices members(found.members.begin(), found.members.end());
  found.members.insert(found.choices.begin(), found.choices.end());
  const Indices whole(found.members.begin(), found.members.end());
  const Cost all = analysis.costs.of(whole);
  const double divisions = analysis.per_warp(found.divisions);
  Claims claims;
  for (const Indices& group : analysis.by_loop(found.divisions)) {
    const bool is_hot = any_in_loop(analysis, group) || group.size() >= 3;
    Claim& claim = claims.emplace_back(
        Claim{group, is_hot ? Strength::likely : Strength::pattern, {all * (analysis.per_warp(group) / divisions)}});
    // By a constant it is a multiplication and a shift.
    for (const uint32_t at : group) {
      const double words = code[at].transfer == ir::Transfer::call ? 4 : 1;
      claim.change.saved -= analysis.costs.of_simple(multiplier, at, 2 * words);
      claim.change.saved -= analysis.costs.of_simple(integer, at, words);
    }
    claim.patch = without_divisions(analysis, members, group);
    claim.least_gain = gain_worth_a_redesign;
    const double each = analysis.per_warp(whole) / divisions;
    claim.metrics = {{"divisions", group.size()}, {"instructions_per_division", each}};
    claim.message = fmt::format("a division or remainder by a run-time value takes about {:.0f} instructions; {}", each,
                                how_often(analysis, group, "such division"));
    const auto is_call = [&](uint32_t at) { return code[at].transfer == ir::Transfer::call; };
    claim.fix = Fixes{"Make the divisor a compile-time constant or a power of two, or pass a precomputed multiplier.",
                      "Make the divisor a tl.constexpr.", "Make the divisor a global constant, or a power of two."}
                    .in_language_of(code.kernel);
    if (std::ranges::any_of(group, is_call)) claim.fix += " These numbers have 64 bits: use 32 if they fit.";
    if (any_in_loop(analysis, group))
      claim.fix += " A number that grows evenly can carry its quotient and remainder from trip to trip.";
  }
  return claims;
}

// An Xe GPU has no instruction for it, and the sequence that stands in is not told from other arithmetic.
Claims find_integer_divisions_in_listing(const Listing& code) {
  Claims claims;
  for (const Indices& divisions : code.by_loop([&](uint32_t at) { return code.facts[at].divides_by_variable; })) {
    claims.push_back(
        claim_by_share(divisions, 0.05, "a loop divides integers by a value that is not known when it is compiled",
                       "Give the divisor with -D, or keep the quotient and the remainder up to date by adding."));
  }
  return claims;
}

}  // namespace

const Rule rules::integer_division = {.place = 14,
                                      .name = "integer-division",
                                      .fires_on = "Division or remainder by a run-time value in a hot loop",
                                      .find = find_integer_divisions,
                                      .find_in_listing = find_integer_divisions_in_listing};

}  // namespace warpsight::analysis
