// The exponent is folded into the routine, or passed in registers. But where the base is not a number, pow returns the
// sum of base and exponent, and that addition shows the exponent in both precisions.
#include "analysis/rules/shared/powers.h"

#include <fmt/ranges.h>

#include <bit>
#include <cmath>

#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

constexpr double largest_exponent = 16;
constexpr double most_factors_spelt_out = 4;
// In instructions.
constexpr double special_cases_of_pow = 12;
constexpr double length_of_powf = 62;
constexpr double length_of_a_root_or_division = 10;

// With those of the float that it was widened from.
Indices comparisons_of(const Code& code, ValueId value) {
  Indices users(code.values.users(value).begin(), code.values.users(value).end());
  const ir::Value& made = code.values[value];
  if (made.kind == ir::Value::Kind::result && code.native(made.at).is(sass::Op::F2F)) {
    for (const ir::Use& narrow : code.values.uses_of(made.at))
      std::ranges::copy(code.values.users(narrow.value), std::back_inserter(users));
  }
  std::erase_if(users, [&](uint32_t at) { return !code.native(at).is(sass::Op::FSETP, sass::Op::DSETP); });
  return users;
}

std::optional<double> exponent_shown_by(const Code& code, uint32_t at) {
  using enum sass::Mod;
  const sass::Operand* exponent = code.native(at).operand_of(sass::Operand::Kind::real);
  if (!code.native(at).is(sass::Op::FADD, sass::Op::DADD) || exponent == nullptr) return std::nullopt;
  const ir::Block& block = code.graph.blocks[code.block_of(at)];
  if (!code[at].guard && block.end - block.first > 2) return std::nullopt;
  const auto tests_for_nan = [&](uint32_t test) { return code.native(test).has(nNAN, NUM, GTU); };
  // That tells it from the exponent of pow(2, y).
  const auto tests_for_one = [&](uint32_t test) {
    return std::ranges::count(code.native(test).operands, 1, &sass::Operand::real) != 0;
  };
  const auto is_base = [&](const ir::Use& input) {
    const Indices tests = comparisons_of(code, input.value);
    return std::ranges::any_of(tests, tests_for_nan) && std::ranges::any_of(tests, tests_for_one);
  };
  return std::ranges::any_of(code.values.uses_of(at), is_base) ? std::optional(exponent->real) : std::nullopt;
}

double instructions_when_written_out(double exponent) {
  const auto whole = static_cast<unsigned>(std::abs(exponent));
  const double products = whole == 0 ? 0 : std::bit_width(whole) + std::popcount(whole) - 2;
  return products + length_of_a_root_or_division * ((exponent < 0 ? 1 : 0) + (whole != std::abs(exponent) ? 1 : 0));
}

Cost saved_by(const Analysis& analysis, const SimplePower& power) {
  const Costs& costs = analysis.costs;
  Cost saved;
  if (power.is_double) {
    const double calls = std::max(analysis.workload.warps[power.routine.front()], analysis.workload.warps[power.at]);
    saved = costs.of(power.routine) * (analysis.workload.warps[power.at] / calls);
    saved += costs.of_simple(integer, power.at, special_cases_of_pow);
  } else {
    saved = costs.of_simple(fp32, power.at, length_of_powf * 2 / 3);
    saved += costs.of_simple(integer, power.at, length_of_powf / 3);
  }
  saved -= costs.of_simple(power.is_double ? fp64 : fp32, power.at, instructions_when_written_out(power.exponent));
  // Most of its code is in line, where its waits cannot be told from others.
  const double share = saved.busy[issue] / costs.total().busy[issue];
  saved.waiting = share * costs.total().waiting;
  saved.samples = share * costs.total().samples;
  return saved;
}

std::string replacement_of(const SimplePower& power) {
  const double exponent = power.exponent;
  const double size = std::abs(exponent);
  const std::string_view suffix = power.is_double ? "" : "f";
  if (size > most_factors_spelt_out) return fmt::format("products of squares for pow{}(x, {})", suffix, exponent);
  std::vector<std::string> factors(static_cast<size_t>(size), "x");
  if (size != std::floor(size)) factors.push_back(fmt::format("sqrt{}(x)", suffix));
  std::string product = fmt::format("{}", fmt::join(factors, " * "));
  if (exponent < 0) product = factors.size() == 1 ? "1 / " + product : fmt::format("1 / ({})", product);
  return fmt::format("{} for pow{}(x, {})", product, suffix, exponent);
}

}  // namespace

bool marks_powf(const sass::Instruction& native) {
  return has_integer(native, 0x3f3504f3) || has_integer(native, 0xc0cafb0d);
}

std::vector<SimplePower> find_simple_powers(const Analysis& analysis) {
  const Code& code = analysis.code;
  std::vector<SimplePower> calls;
  for (const uint32_t at : running_instructions(analysis)) {
    if (routine_called_by(code, at).ends_with("_accurate_pow"))
      calls.push_back({.at = at, .is_double = true, .routine = instructions_called_by(code, at)});
    if (marks_powf(code.native(at))) calls.push_back({.at = at});
  }
  for (uint32_t at = 0; !calls.empty() && at < code.size(); ++at) {
    const std::optional<double> exponent = exponent_shown_by(code, at);
    if (!exponent) continue;
    // The last call before it or, failing that, the first after.
    SimplePower* owner = nullptr;
    for (SimplePower& call : calls) {
      if (call.is_double == code.native(at).is(sass::Op::DADD) && analysis.line_of(call.at) == analysis.line_of(at) &&
          (call.at < at || owner == nullptr))
        owner = &call;
    }
    if (owner != nullptr && owner->exponent == 0) owner->exponent = *exponent;
  }
  std::erase_if(calls, [](const SimplePower& call) {
    return call.exponent == 0 || std::abs(call.exponent) > largest_exponent || std::fmod(call.exponent, 0.5) != 0;
  });
  for (SimplePower& call : calls) call.saved = saved_by(analysis, call);
  return calls;
}

std::string fix_for_powers(const std::vector<SimplePower>& powers) {
  std::set<std::string> replacements;
  for (const SimplePower& power : powers) replacements.insert(replacement_of(power));
  return fmt::format("Write {}.", fmt::join(replacements, ", and "));
}

}  // namespace warpsight::analysis
