#include "analysis/program/findings.h"

#include <cmath>

#include "analysis/findings.h"
#include "base/hash.h"

namespace warpsight::analysis {
namespace {

constexpr double least_gain_of_a_note = 1.03;
constexpr double least_gain_of_a_warning = 1.15;
constexpr double least_gain_when_uncovered = 1.08;
constexpr double least_saved_ns = 2e6;
constexpr double least_share_of_the_run = 0.03;
constexpr size_t most_claims_of_a_rule = 24;

struct WeighedClaim : ProgramClaim {
  std::string_view rule;
  double gain = 1;
};

std::string_view framework_of(const Replay& replay) {
  std::map<std::string_view, size_t> calls;
  for (const uint32_t index : replay.calls()) {
    if (const profile::Caller* caller = replay.events.profile.timeline.caller(replay.events.calls[index].caller))
      ++calls[caller->framework];
  }
  return calls.empty() ? "" : std::ranges::max_element(calls, {}, [](auto& one) { return one.second; })->first;
}

const std::string& fix_in(std::string_view framework, const HostFixes& fixes) {
  const std::string& own = framework == "PyTorch" ? fixes.pytorch
                           : framework == "JAX"   ? fixes.jax
                           : framework == "CuPy"  ? fixes.cupy
                                                  : fixes.cuda;
  return own.empty() ? fixes.cuda : own;
}

profile::Finding program_finding_of(const Events& events, const WeighedClaim& claim, double gain, bool warns) {
  profile::Finding finding{.rule = std::string(claim.rule),
                           .severity = warns ? "warning" : "note",
                           .evidence = "exact",
                           .message = claim.message,
                           .estimated_speedup = std::round(100 * gain) / 100};
  for (const auto& [name, value] : claim.metrics) finding.metrics[name] = std::round(1000 * value) / 1000;
  if (const binary::SourceFrame* frame = events.frame_of(claim.caller)) {
    std::tie(finding.file, finding.line) = std::tie(frame->file, frame->line);
    finding.inline_stack = {*frame};
  }
  return finding;
}

}  // namespace

std::vector<profile::Finding> find_program_faults(const Replay& replay, const std::vector<std::string>& rules,
                                                  double steps_ns, double share) {
  std::vector<WeighedClaim> claims;
  for (const Rule& rule : rule_table()) {
    if (rule.find_in_program == nullptr || std::ranges::count(rules, rule.name) == 0) continue;
    ProgramClaims found = rule.find_in_program(replay);
    found.resize(std::min(found.size(), most_claims_of_a_rule));
    for (const ProgramClaim& claim : found) claims.push_back({claim, rule.name, replay.speedup(claim.edit)});
  }
  std::ranges::stable_sort(claims, std::greater(), &WeighedClaim::gain);
  const auto is_worth = [&](double gain) {
    return (1 - 1 / gain) * steps_ns >= least_saved_ns && (1 - 1 / gain) * share >= least_share_of_the_run;
  };
  const auto warns_alone = [&](const WeighedClaim& one) {
    return one.gain >= least_gain_of_a_warning && is_worth(one.gain);
  };
  const bool has_warning = std::ranges::any_of(claims, warns_alone);
  const std::string_view framework = framework_of(replay);
  std::vector<profile::Finding> findings;
  std::map<std::string, int> turns;
  for (const WeighedClaim& claim : claims) {
    Edit others;
    for (const WeighedClaim& other : claims) {
      if (&other != &claim && !other.edit.as_graph) others.add(other.edit);
    }
    const bool may_be_uncovered = has_warning && claim.may_be_hidden && !warns_alone(claim);
    double uncovered = may_be_uncovered ? replay.speedup(claim.edit, others) : 1;
    // With all the others fixed, a slow host may hide it again.
    if (may_be_uncovered && &claim != claims.data() && !claims.front().edit.as_graph)
      uncovered = std::max(uncovered, replay.speedup(claim.edit, claims.front().edit));
    const bool warns_later = uncovered >= least_gain_when_uncovered && is_worth(uncovered);
    const bool is_hidden = warns_later || (claim.gain < least_gain_of_a_note && uncovered > claim.gain);
    const double gain = is_hidden ? uncovered : claim.gain;
    if (gain < least_gain_of_a_note) continue;
    profile::Finding& finding =
        findings.emplace_back(program_finding_of(replay.events, claim, gain, warns_later || warns_alone(claim)));
    if (is_hidden) finding.depends_on = "a fix of the program's other faults";
    finding.fix = fix_in(framework, claim.fixes);
    const std::string identity =
        fmt::format("{} {}", claim.rule, finding.inline_stack.empty() ? "" : finding.inline_stack.front().function);
    finding.fingerprint = short_hash(fmt::format("{} {}", identity, turns[identity]++));
  }
  std::ranges::stable_partition(findings, [](const profile::Finding& one) { return one.severity == "warning"; });
  return findings;
}

}  // namespace warpsight::analysis
