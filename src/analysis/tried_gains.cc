#include "analysis/tried_gains.h"

#include <cmath>

#include "analysis/findings.h"

namespace warpsight::analysis {
namespace {

// A trial's launch has its caches to itself, and may be the first of several that differ.
// A patch only stands in for the fix, and may leave some of the fault.
constexpr double most_gain_refuted = 1.5;
constexpr double most_spread_from_the_class = 1.6;

bool is_about(const profile::Trial& trial, const profile::Finding& finding) {
  std::vector<uint32_t> shared;
  std::ranges::set_intersection(trial.offsets, finding.offsets, std::back_inserter(shared));
  return trial.rule == finding.rule && 2 * shared.size() > std::max(trial.offsets.size(), finding.offsets.size());
}

double gain_in(const profile::Trial& trial) {
  return std::round(100 * static_cast<double>(trial.untouched_ns) / static_cast<double>(trial.patched_ns)) / 100;
}

}  // namespace

void add_tried_gains(profile::Kernel& kernel) {
  const profile::Config* main = kernel.main_launches();
  if (kernel.measured.trials.empty() || !kernel.advice || main == nullptr) return;
  const uint64_t usual_ns = main->launches.best_timing().value_or(profile::Timing()).median_ns;
  const auto stands_for_it = [&](const profile::Trial& trial) {
    return trial.patched_ns != 0 && profile::have_like_shapes(trial.shape, main->shape, most_spread_from_the_class) &&
           profile::have_like_times(trial.untouched_ns, usual_ns, most_spread_from_the_class);
  };
  std::vector<profile::Finding>& findings = kernel.advice->findings;
  for (profile::Finding& finding : findings) {
    if (!finding.estimated_speedup) continue;
    const bool has_patch = !finding.patch.instructions().empty();
    finding.why_not_tried =
        has_patch ? "it was not among the top findings of the launch that was tried" : "no patch stands in for its fix";
    for (const profile::Trial& trial : kernel.measured.trials) {
      if (!has_patch || !(trial.rule.empty() || is_about(trial, finding))) continue;
      if (stands_for_it(trial)) finding.measured_speedup = gain_in(trial);
      finding.why_not_tried =
          !trial.refusal.empty() ? trial.refusal : "the launch that was tried is unlike those with most time";
    }
    if (finding.measured_speedup) finding.why_not_tried.clear();
    if (finding.measured_speedup.value_or(INFINITY) < measured_warning_gain &&
        finding.estimated_speedup < most_gain_refuted)
      finding.severity = "note";
  }
  for (const profile::Trial& trial : kernel.measured.trials) {
    if (trial.rule == profile::Trial::of_all && stands_for_it(trial)) kernel.advice->measured_speedup = gain_in(trial);
  }
  std::ranges::stable_partition(findings, [](const profile::Finding& one) { return one.severity == "warning"; });
}

}  // namespace warpsight::analysis
