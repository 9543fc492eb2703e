#include "advice/findings.h"

#include <cmath>

#include "base/hash.h"
#include "binary/names.h"

namespace warpsight::advice {
namespace {

constexpr double measured_warning_gain = 1.1;
constexpr double static_warning_gain = 1.2;
constexpr double least_gain_of_a_pattern = 1.03;
constexpr double least_gain_of_a_grid = 1.08;  // hardly any ends on a full wave
constexpr double warning_share = 0.25;         // of one unit's work
constexpr double prominent_share = 0.6;
constexpr double least_share = 0.05;

constexpr auto rule_list = std::to_array<Rule>({
    {"register-spill", "Spill traffic, by loop, with the peak of live registers", find_register_spills},
    {"local-array", "An array kept in local memory by a dynamic index", find_local_arrays, false},
    {"missing-restrict", "Reloads or lost read-only loads that __restrict__ or const would remove",
     find_missing_restrict, false},
    {"unvectorized-access", "Adjacent narrow loads or stores that could be one wide one", find_unvectorized_accesses},
    {"uncoalesced-access", "A warp touching more sectors than its bytes need", find_uncoalesced_accesses},
    {"bank-conflict", "A shared access taking more wavefronts than its width needs", find_bank_conflicts, false},
    {"wants-shared-memory", "Threads of a block loading the same global data again and again", find_wants_shared_memory,
     false},
    {"wants-texture", "Read-only neighbourhood access, where the texture path would help", find_wants_texture, false},
    {"unpipelined-load", "A tile loop that waits for its loads", find_unpipelined_loads},
    {"hot-atomic", "Contended global atomics that could be summed nearer the thread", find_hot_atomics},
    {"divergent-branch", "Lanes of a warp parted or idle where it costs", find_divergent_branches, false},
    {"type-conversion", "Conversions in a hot loop", find_type_conversions},
    {"accidental-fp64", "Double arithmetic between single-precision inputs and outputs", find_accidental_fp64},
    {"integer-division", "Division or remainder by a run-time value in a hot loop", find_integer_divisions},
    {"low-occupancy", "Too few warps to hide the stalls, with the resource that limits them", find_low_occupancy},
    {"partial-wave", "A grid that leaves multiprocessors idle, throughout or in its last wave", find_partial_wave},
    {"deadlock-risk", "A barrier under divergent control, or inside a spin lock", find_deadlock_risks, false},
});

struct Weighed {
  profile::Finding finding;
  double value = 0;  // to rank by
};

double largest_share(const Analysis& analysis, const Cost& saved) {
  double largest = 0;
  for (const Unit unit : {issue, l1, l2}) {
    if (const double total = analysis.costs.total().busy[unit]; total > 0)
      largest = std::max(largest, saved.busy[unit] / total);
  }
  return largest;
}

void place(const Analysis& analysis, uint32_t anchor, const profile::UserCode& user_code, profile::Finding& finding) {
  const profile::Kernel& kernel = analysis.code.kernel;
  const std::optional<uint32_t> location = kernel.instructions[anchor].location;
  if (!location) return;
  finding.inline_stack = kernel.locations[*location];
  const binary::SourceFrame& frame = user_code.place_of(finding.inline_stack);
  finding.file = frame.file;
  finding.line = frame.line;
}

std::optional<Weighed> weigh(const Analysis& analysis, Claim claim) {
  const bool measured = analysis.workload.counted && analysis.launch.cycles;
  const double gain = analysis.model.speedup(claim.change);
  const double share = largest_share(analysis, claim.change.saved);
  const bool is_waste = claim.strength == Strength::proof && share >= least_share;
  // What makes up much of the kernel is worth a note, if only to say that there is little to gain.
  const bool is_prominent = claim.change.saved.waiting != 0 &&
                            (largest_share(analysis, analysis.costs.of(claim.instructions)) >= prominent_share ||
                             claim.change.saved.waiting >= warning_share * analysis.costs.total().waiting);
  if (!claim.about_correctness && !is_waste && !is_prominent &&
      gain < (claim.change.fills_gpu ? least_gain_of_a_grid : least_gain_of_a_pattern))
    return std::nullopt;
  bool warns = claim.strength == Strength::hazard;
  if (measured) {
    warns |= gain >= measured_warning_gain && analysis.model.share_of_launch() <= mostly_launch;
  } else if (claim.strength != Strength::pattern) {
    warns |= gain >= static_warning_gain || (claim.strength == Strength::proof && share >= warning_share);
  }
  const bool is_remark = claim.strength == Strength::remark;
  if (is_remark || (analysis.launch.cycles && claim.least_gain > std::max(gain, 1.0))) warns = false;
  profile::Finding finding{.severity = warns ? "warning" : "note", .evidence = "static"};
  if (analysis.workload.counted && !claim.about_correctness)
    finding.evidence = claim.from_samples ? "sampled" : "exact";
  if (analysis.launch.cycles && !claim.about_correctness && !is_remark)
    finding.estimated_speedup = std::round(100 * std::max(gain, 1.0)) / 100;
  std::ranges::sort(claim.instructions);
  for (const uint32_t at : claim.instructions) finding.offsets.push_back(analysis.code[at].offset);
  finding.offsets.erase(std::ranges::unique(finding.offsets).begin(), finding.offsets.end());
  for (const auto& [name, value] : claim.metrics) finding.metrics[name] = std::round(1000 * value) / 1000;
  finding.message = std::move(claim.message);
  finding.fix = std::move(claim.fix);
  finding.depends_on = std::move(claim.depends_on);
  finding.fingerprint = std::move(claim.identity);
  return Weighed{std::move(finding), claim.strength == Strength::hazard ? INFINITY : gain + share / 100};
}

// A finding is known by its rule, its kernel, what the rule tells it by, and its turn among those that this leaves
// alike.
void fingerprint(const profile::Kernel& kernel, std::vector<Weighed>& all) {
  std::ranges::stable_sort(
      all, {}, [](const Weighed& one) { return std::tie(one.finding.file, one.finding.line, one.finding.offsets); });
  const binary::NameParts name = binary::split_name(binary::demangle(kernel.name));
  std::map<std::string, int> turns;
  for (auto& [finding, value] : all) {
    std::string identity = fmt::format("{} {}{} {}", finding.rule, name.scope, name.base, finding.fingerprint);
    identity += fmt::format(" {}", turns[identity]++);
    finding.fingerprint = short_hash(identity);
  }
}

}  // namespace

std::span<const Rule> rule_table() { return rule_list; }

std::vector<profile::Finding> find_faults(const Analysis& analysis, const std::vector<std::string>& rules,
                                          const profile::UserCode& user_code) {
  const bool is_triton = language_of(analysis.code.kernel) == Language::triton;
  std::vector<Weighed> all;
  for (const Rule& rule : rule_list) {
    if (std::ranges::count(rules, rule.name) == 0 || (is_triton && !rule.is_for_triton)) continue;
    for (Claim& claim : rule.find(analysis)) {
      const uint32_t anchor = claim.anchor ? *claim.anchor : analysis.busiest_of(claim.instructions);
      std::optional<Weighed> weighed = weigh(analysis, std::move(claim));
      if (!weighed) continue;
      weighed->finding.rule = rule.name;
      place(analysis, anchor, user_code, weighed->finding);
      all.push_back(std::move(*weighed));
    }
  }
  if (!all.empty()) fingerprint(analysis.code.kernel, all);
  std::ranges::stable_sort(all, std::greater(),
                           [](const Weighed& one) { return std::pair(one.finding.severity == "warning", one.value); });
  std::vector<profile::Finding> findings(all.size());
  std::ranges::transform(all, findings.begin(), [](Weighed& one) { return std::move(one.finding); });
  return findings;
}

}  // namespace warpsight::advice
