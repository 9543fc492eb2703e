#include "analysis/findings.h"

#include <cmath>

#include "base/hash.h"
#include "profile/rollup.h"
#include "target/object/names.h"

namespace warpsight::analysis {
namespace {

constexpr double static_warning_gain = 1.2;
constexpr double least_gain_of_a_pattern = 1.03;
constexpr double least_gain_of_a_grid = 1.08;  // hardly any ends on a full wave
constexpr double warning_share = 0.25;         // of one unit's work
constexpr double prominent_share = 0.6;
constexpr double least_share = 0.05;

struct Weighed {
  profile::Finding finding;
  double value = 0;  // to rank by
  bool is_root = false;
  bool is_about_speed = true;
};

double largest_share(const Analysis& analysis, const Cost& saved) {
  double largest = 0;
  for (const Unit unit : {issue, l1, l2}) {
    if (const double total = analysis.costs.total().busy[unit]; total > 0)
      largest = std::max(largest, saved.busy[unit] / total);
  }
  return largest;
}

void place(const profile::Kernel& kernel, uint32_t anchor, const profile::UserCode& user_code,
           profile::Finding& finding) {
  const std::optional<uint32_t> location = kernel.listing.instructions[anchor].location;
  if (!location) return;
  finding.inline_stack = kernel.listing.locations[*location];
  const binary::SourceFrame& frame = user_code.place_of(finding.inline_stack);
  finding.file = frame.file;
  finding.line = frame.line;
}

profile::Finding finding_of(const profile::Kernel& kernel, Claim& claim, bool warns) {
  profile::Finding finding{.severity = warns ? "warning" : "note",
                           .evidence = "static",
                           .fingerprint = std::move(claim.identity),
                           .message = std::move(claim.message),
                           .fix = std::move(claim.fix),
                           .depends_on = std::move(claim.depends_on),
                           .patch = std::move(claim.patch)};
  std::ranges::sort(claim.instructions);
  for (const uint32_t at : claim.instructions) finding.offsets.push_back(kernel.listing.instructions[at].offset);
  finding.offsets.erase(std::ranges::unique(finding.offsets).begin(), finding.offsets.end());
  for (const auto& [name, value] : claim.metrics) finding.metrics[name] = std::round(1000 * value) / 1000;
  return finding;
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
  profile::Finding finding = finding_of(analysis.code.kernel, claim, warns);
  if (analysis.workload.counted && !claim.about_correctness)
    finding.evidence = claim.from_samples ? "sampled" : "exact";
  if (analysis.launch.cycles && !claim.about_correctness && !is_remark)
    finding.estimated_speedup = std::round(100 * std::max(gain, 1.0)) / 100;
  return Weighed{std::move(finding), claim.strength == Strength::hazard ? INFINITY : gain + share / 100, claim.is_root,
                 !claim.about_correctness};
}

// A finding is known by its rule, its kernel, what the rule tells it by, and its turn among those that this leaves
// alike.
void fingerprint(const profile::Kernel& kernel, std::vector<Weighed>& all) {
  std::ranges::stable_sort(
      all, {}, [](const Weighed& one) { return std::tie(one.finding.file, one.finding.line, one.finding.offsets); });
  const binary::NameParts name = binary::split_name(binary::demangle(kernel.name));
  std::map<std::string, int> turns;
  for (Weighed& one : all) {
    profile::Finding& finding = one.finding;
    std::string identity = fmt::format("{} {}{} {}", finding.rule, name.scope, name.base, finding.fingerprint);
    identity += fmt::format(" {}", turns[identity]++);
    finding.fingerprint = short_hash(identity);
  }
}

void drop_symptoms(std::vector<Weighed>& all) {
  std::vector<Weighed> roots;
  std::ranges::copy_if(all, std::back_inserter(roots),
                       [](const Weighed& one) { return one.is_root && one.finding.severity == "warning"; });
  std::erase_if(all, [&](const Weighed& one) {
    return one.is_about_speed && std::ranges::any_of(roots, [&](const Weighed& root) {
             return (!one.is_root || root.finding.offsets.size() > one.finding.offsets.size()) &&
                    std::ranges::includes(root.finding.offsets, one.finding.offsets);
           });
  });
}

std::vector<profile::Finding> ranked(std::vector<Weighed> all) {
  std::ranges::stable_sort(all, std::greater(),
                           [](const Weighed& one) { return std::pair(one.finding.severity == "warning", one.value); });
  std::vector<profile::Finding> findings(all.size());
  std::ranges::transform(all, findings.begin(), [](Weighed& one) { return std::move(one.finding); });
  return findings;
}

// The compiler copies loops, and the copies of one line have one cause. The busiest speaks for them.
Claims with_copies_merged(const Listing& listing, Claims claims, const profile::UserCode& user_code) {
  const auto anchor = [&](Claim& claim) {
    std::map<profile::Place, double> lines;
    std::pair<double, profile::Place> busiest(-1, {});
    for (const uint32_t at : claim.instructions) {
      if (!listing[at].location) continue;
      const binary::SourceFrame& frame = user_code.place_of(listing.kernel.listing.locations[*listing[at].location]);
      const profile::Place line{frame.file, frame.line};
      lines[line] += listing.weights[at];
      if (lines[line] > busiest.first) std::tie(busiest, claim.anchor) = std::pair(std::pair(lines[line], line), at);
    }
    return busiest.second;
  };
  Claims merged;
  std::map<profile::Place, size_t> by_line;
  for (Claim& claim : claims) {
    const auto [entry, is_new] = by_line.try_emplace(anchor(claim), merged.size());
    if (is_new || entry->first.line == 0) {
      merged.push_back(std::move(claim));
      continue;
    }
    Claim& first = merged[entry->second];
    if (listing.share(claim.instructions) > listing.share(first.instructions)) std::swap(first, claim);
    std::ranges::copy(claim.instructions, std::back_inserter(first.instructions));
    std::ranges::sort(first.instructions);
    anchor(first);
  }
  return merged;
}

}  // namespace

std::span<const Rule> rule_table() {
  static const std::vector<Rule> table = [] {
    std::vector<Rule> all = {
#define RULE(name) rules::name,
#include "rule_list.def"
#undef RULE
    };
    std::ranges::stable_sort(all, {}, &Rule::place);
    return all;
  }();
  return table;
}

std::vector<profile::Finding> find_faults(const Analysis& analysis, const std::vector<std::string>& rules,
                                          const profile::UserCode& user_code) {
  const bool is_triton = language_of(analysis.code.kernel) == Language::triton;
  std::vector<Weighed> all;
  for (const Rule& rule : rule_table()) {
    if (rule.find == nullptr || std::ranges::count(rules, rule.name) == 0 || (is_triton && !rule.is_for_triton))
      continue;
    for (Claim& claim : rule.find(analysis)) {
      const uint32_t anchor = claim.anchor ? *claim.anchor : analysis.busiest_of(claim.instructions);
      std::optional<Weighed> weighed = weigh(analysis, std::move(claim));
      if (!weighed) continue;
      weighed->finding.rule = rule.name;
      place(analysis.code.kernel, anchor, user_code, weighed->finding);
      all.push_back(std::move(*weighed));
    }
  }
  drop_symptoms(all);
  if (!all.empty()) fingerprint(analysis.code.kernel, all);
  return ranked(std::move(all));
}

std::vector<profile::Finding> find_faults(const Listing& listing, const std::vector<std::string>& rules,
                                          const profile::UserCode& user_code) {
  const binary::NameParts name = binary::split_name(binary::demangle(listing.kernel.name));
  std::vector<Weighed> all;
  for (const Rule& rule : rule_table()) {
    if (rule.find_in_listing == nullptr || std::ranges::count(rules, rule.name) == 0) continue;
    for (size_t turn = 0; Claim & claim : with_copies_merged(listing, rule.find_in_listing(listing), user_code)) {
      claim.identity = short_hash(fmt::format("{} {}{} {}", rule.name, name.scope, name.base, turn++));
      const double share = claim.metrics["share"] = listing.share(claim.instructions);
      const bool warns = share >= claim.warning_share && share > 0;
      if (!warns && share < least_listed_share) continue;
      profile::Finding finding = finding_of(listing.kernel, claim, warns);
      finding.rule = rule.name;
      if (listing.is_counted) finding.evidence = "exact";
      if (claim.anchor) place(listing.kernel, *claim.anchor, user_code, finding);
      all.push_back({finding, finding.metrics.at("share")});
    }
  }
  return ranked(std::move(all));
}

}  // namespace warpsight::analysis
