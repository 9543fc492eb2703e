// Functions of floats that are exact to the last bit or two, where the hardware's own take one or two instructions. The
// compiler inlines them, so each is known by one instruction that only it has.
#include "analysis/rules/shared/double_webs.h"
#include "analysis/rules/shared/patches.h"
#include "analysis/rules/shared/patterns.h"
#include "analysis/rules/shared/powers.h"

#include <fmt/ranges.h>

namespace warpsight::analysis {
namespace {

constexpr double least_share_of_issue = 0.3;
constexpr double gain_worth_some_bits = 2;

struct ExactFunction {
  std::string_view name;
  double instructions;  // more than the fast form has
  std::string_view fast_form;
};

std::optional<ExactFunction> function_marked_by(const sass::Instruction& native) {
  const sass::Operand* real = native.operand_of(sass::Operand::Kind::real);
  if (native.is(sass::Op::FCHK)) return ExactFunction{"division", 10, "__fdividef"};
  if (native.is(sass::Op::ISETP) && has_integer(native, 0x727fffff)) return ExactFunction{"sqrtf", 11, "x * rsqrtf(x)"};
  if (native.is(sass::Op::FSETP) && real != nullptr && real->real == 105615)
    return ExactFunction{"sinf or cosf", 24, "__sinf and __cosf"};
  if (has_integer(native, 0x3f2aaaab) || has_integer(native, 0xc0d55555)) return ExactFunction{"logf", 22, "__logf"};
  if (marks_powf(native)) return ExactFunction{"powf", 55, "__powf, or products for a whole exponent"};
  return std::nullopt;
}

// Of all that the functions' lines compute from their arguments, only what the hardware's own functions do stays.
rewrite::Patch with_fast_forms(const Analysis& analysis, const Indices& marks) {
  const Code& code = analysis.code;
  if (code.kernel.listing.locations.empty()) return {};
  std::set<uint32_t> lines;
  for (const uint32_t at : marks) lines.insert(analysis.line_of(at));
  std::set<uint32_t> removed(marks.begin(), marks.end());
  Indices open;
  for (const uint32_t at : marks) {
    for (const ir::Use& input : code.values.uses_of(at))
      std::ranges::copy(code.producers(input.value), std::back_inserter(open));
  }
  while (!open.empty()) {
    const uint32_t at = open.back();
    open.pop_back();
    for (const uint32_t user : code.consumers(at)) {
      if (analysis.runs(user) && lines.contains(analysis.line_of(user)) && code[user].transfer == ir::Transfer::next &&
          analysis.access_at(user) == nullptr && removed.insert(user).second)
        open.push_back(user);
    }
  }
  std::erase_if(removed, [&](uint32_t at) { return code.native(at).is(sass::Op::MUFU); });
  return shortening(analysis, with_their_feeders(analysis, {removed.begin(), removed.end()}), marks);
}

// One claim for all, since the calls of pow share a routine and a kernel that has one seldom has only one.
Claims find_powers_to_write_out(const Analysis& analysis, std::vector<SimplePower> powers) {
  for (const DoubleWeb& web : powers.empty() ? std::vector<DoubleWeb>() : find_double_webs(analysis))
    std::erase_if(powers, [&](const SimplePower& one) { return std::ranges::count(web.instructions, one.at) != 0; });
  if (powers.empty()) return {};
  Claim claim{.strength = Strength::likely, .identity = "powers", .is_root = true};
  Indices calls;
  for (const SimplePower& power : powers) {
    calls.push_back(power.at);
    std::ranges::copy(power.routine, std::back_inserter(claim.instructions));
    claim.change.saved += power.saved;
  }
  std::ranges::copy(calls, std::back_inserter(claim.instructions));
  claim.anchor = analysis.busiest_of(calls);
  const double share = claim.change.saved.busy[issue] / analysis.costs.total().busy[issue];
  claim.metrics = {{"share_of_instructions", std::min(share, 1.0)}};
  claim.message = fmt::format("a constant power is computed as a logarithm and an exponential; {}",
                              how_often(analysis, calls, "such power"));
  claim.fix = fix_for_powers(powers);
  return {claim};
}

Claims find_exact_functions(const Analysis& analysis, const std::vector<SimplePower>& powers) {
  const Code& code = analysis.code;
  Claim claim{.least_gain = gain_worth_some_bits};
  double most = 0;
  double extra = 0;
  std::map<uint32_t, double> lines;
  std::set<std::string_view> fast_forms;
  for (const uint32_t at : running_instructions(analysis)) {
    const std::optional<ExactFunction> function =
        code.is_rare(code.block_of(at)) ? std::nullopt : function_marked_by(code.native(at));
    if (!function || std::ranges::count(powers, at, &SimplePower::at) != 0) continue;
    claim.instructions.push_back(at);
    claim.change.saved += analysis.costs.of_simple(fp32, at, function->instructions * 2 / 3);
    claim.change.saved += analysis.costs.of_simple(integer, at, function->instructions / 3);
    extra += function->instructions * analysis.workload.warps[at];
    fast_forms.insert(function->fast_form);
    if (const double weight = lines[analysis.line_of(at)] += function->instructions * analysis.workload.warps[at];
        weight > most)
      std::tie(most, claim.anchor) = std::pair(weight, at);
  }
  const double share =
      std::min(extra / (analysis.per_warp(running_instructions(analysis)) * analysis.launch.warps()), 0.9);
  if (!claim.anchor || share < least_share_of_issue) return {};
  claim.change.saved.waiting = share * analysis.costs.total().waiting;
  claim.change.saved.samples = share * analysis.costs.total().samples;
  claim.patch = with_fast_forms(analysis, claim.instructions);
  claim.metrics = {{"share_of_instructions", share}};
  claim.message = fmt::format("exact functions, such as this {}, are about {:.0f}% of the instructions",
                              function_marked_by(code.native(*claim.anchor))->name, 100 * share);
  claim.fix = Fixes{fmt::format("If a few bits of error will do, use {}; or build with --use_fast_math.",
                                fmt::join(fast_forms, "; ")),
                    "If a few bits of error will do, use tl.fdiv, tl.rsqrt and the fast_ functions of libdevice.",
                    "If a few bits of error will do, pass fastmath=True."}
                  .in_language_of(code.kernel);
  return {claim};
}

Claims find_precise_math(const Analysis& analysis) {
  const std::vector<SimplePower> powers = find_simple_powers(analysis);
  Claims claims = find_exact_functions(analysis, powers);
  std::ranges::move(find_powers_to_write_out(analysis, powers), std::back_inserter(claims));
  return claims;
}

}  // namespace

const Rule rules::precise_math = {
    .place = 26,
    .name = "precise-math",
    .fires_on = "Exact division, roots, powers or trigonometry that take much of a kernel",
    .find = find_precise_math};

}  // namespace warpsight::analysis
