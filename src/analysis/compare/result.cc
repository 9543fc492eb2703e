#include "analysis/compare/result.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "analysis/compare/differences.h"
#include "analysis/compare/explanation.h"
#include "analysis/compare/suspicions.h"
#include "base/parallel.h"
#include "base/text.h"

namespace warpsight::compare {
namespace {

void warn_of_conditions(const Variant& baseline, const Variant& other, Result& result) {
  if (!baseline.device.empty() && !other.device.empty() && baseline.device != other.device) {
    result.note("different-gpus", fmt::format("different GPUs: {} ran on {}, and {} on {}", baseline.name,
                                              baseline.device, other.name, other.device));
  }
  std::vector<std::string> new_rules = other.rules;
  std::erase_if(new_rules, [&](const std::string& rule) { return std::ranges::count(baseline.rules, rule) != 0; });
  if (!new_rules.empty()) {
    const std::string rules = baseline.rules.empty() ? "any rule" : fmt::format("{}", fmt::join(new_rules, ", "));
    result.note("rules-not-in-baseline",
                fmt::format("{} did not run {}, so those findings are not compared", baseline.name, rules));
  }
}

void warn_of_pair(const Comparison& comparison, Result& result) {
  const auto& [old_kernel, new_kernel, candidates] = comparison.kernels;
  if (!candidates.empty()) {
    std::vector<std::string> names(candidates.size());
    std::ranges::transform(candidates, names.begin(), &KernelFacts::display_name);
    result.complete = false;
    result.note("ambiguous-pairing",
                fmt::format("ambiguous: {} ({}) in {} could be {} in {}; choose with --pair OLD=NEW",
                            new_kernel->display_name, new_kernel->arch, comparison.new_variant->name,
                            fmt::join(names, " or "), comparison.old_variant->name));
  }
  if (old_kernel == nullptr || new_kernel == nullptr) return;
  const auto [old_mode, new_mode] = std::tie(old_kernel->cache_mode, new_kernel->cache_mode);
  if (old_mode != new_mode && !old_mode.empty() && !new_mode.empty()) {
    result.note("different-cache-modes",
                fmt::format("different cache modes: {} in {}, but {} in {}", old_mode, comparison.old_variant->name,
                            new_mode, comparison.new_variant->name));
  }
  if (old_kernel->arch != new_kernel->arch && !old_kernel->arch.empty() && !new_kernel->arch.empty()) {
    result.note("different-architectures",
                fmt::format("different architectures: {} in {}, and {} in {}", old_kernel->arch,
                            comparison.old_variant->name, new_kernel->arch, comparison.new_variant->name));
  }
}

// Programs that launch the same code at the same shapes can still differ in their data.
void warn_of_identical_code(Result& result) {
  std::map<std::set<std::string>, std::vector<std::string>> names;
  for (const Variant& variant : result.variants) {
    std::set<std::string> ids;
    for (const KernelFacts& kernel : variant.kernels) ids.insert(kernel.id);
    if (variant.failure.empty()) names[ids].push_back(variant.name);
  }
  for (const auto& [ids, group] : names) {
    if (group.size() > 1)
      result.note("identical-code", fmt::format("these variants run identical code: {}", fmt::join(group, "; ")));
  }
}

// What all its kernels do in one run, which is how a fused kernel compares with its parts.
Metrics metrics_of_run(const Variant& variant) {
  Metrics sums = {{"run_time_ns", median_of(variant.run_ns)}};
  const auto all_have = [&](std::string_view metric) {
    return std::ranges::all_of(variant.kernels, [&](const KernelFacts& kernel) {
      return metric.starts_with("stall.") ? !kernel.stall_shares.empty()
                                          : value_or_none_of(kernel.metrics, metric).has_value();
    });
  };
  for (const KernelFacts& kernel : variant.kernels) {
    const double launches = value_of(kernel.metrics, "launches").value_or(0);
    sums["launches"] += launches;
    for (const auto& [name, value] : metrics_of(kernel, nullptr, usual_block_threads)) {
      const Metric& metric = *find_metric(name);
      if ((metric.needs_counts && metric.unit == Unit::count) || name.starts_with("stall."))
        sums[name] += value * launches;
    }
  }
  std::erase_if(sums, [&](const auto& entry) { return !all_have(entry.first); });
  return sums;
}

// With one kernel a side, that kernel's comparison is the total.
void add_total(const Variant& baseline, const Variant& other, double tolerance, std::vector<Comparison>& comparisons) {
  if (comparisons.size() == 1 && comparisons.front().time) {
    comparisons.front().is_total = true;
    return;
  }
  Comparison total{&baseline, &other, {}, true};
  total.old_metrics = metrics_of_run(baseline);
  total.new_metrics = metrics_of_run(other);
  total.time = estimate_from_rounds(baseline.run_ns, other.run_ns);
  total.verdict = verdict_on(*total.time, tolerance);
  add_changes(total);
  comparisons.push_back(std::move(total));
}

// Totals in the order of the variants; then the kernels that moved most, or changed most.
auto importance_of(const Comparison& one) {
  double time_moved = 0;
  if (one.verdict != Verdict::same && one.verdict != Verdict::undecided) {
    const char* metric = one.old_variant->run_ns.empty() ? "time_ns" : "run_time_ns";
    time_moved =
        std::abs(value_of(one.new_metrics, metric).value_or(0) - value_of(one.old_metrics, metric).value_or(0));
  }
  const bool spills = std::ranges::count(one.changes, "spill_store_bytes", &Change::metric) != 0;
  const KernelFacts* kernel = one.is_total ? nullptr : one.kernel();
  if (kernel == nullptr) return std::tuple(false, 0.0, false, false, false, std::string_view(), std::string_view());
  return std::tuple(true, -time_moved, !spills, one.findings_added.empty(), !one.differs(),
                    std::string_view(kernel->name), std::string_view(kernel->arch));
}

void compare_with(const Variant& baseline, const Variant& other, const Pairing& pairing, const Request& request,
                  Result& result) {
  std::vector<std::vector<Comparison>> of_pair(pairing.pairs.size());
  parallel_for(of_pair.size(),
               [&](size_t index) { of_pair[index] = compare_kernels(baseline, other, pairing.pairs[index], request); });
  std::vector<Comparison> comparisons;
  for (std::vector<Comparison>& some : of_pair) std::ranges::move(some, std::back_inserter(comparisons));
  warn_of_conditions(baseline, other, result);
  for (const auto& [code, message] : suspicions_of(baseline, other)) result.note(code, message);
  for (const Comparison& comparison : comparisons) warn_of_pair(comparison, result);
  if (baseline.run_ns.empty() &&
      std::ranges::none_of(pairing.pairs, [](auto& pair) { return pair.old_kernel && pair.new_kernel; }) &&
      std::ranges::all_of(pairing.pairs, [](auto& pair) { return pair.candidates.empty(); })) {
    result.note("nothing-paired", fmt::format("no kernel of {} has a namesake in {}; --pair OLD=NEW pairs two by hand",
                                              other.name, baseline.name));
  }
  if (!baseline.run_ns.empty()) add_total(baseline, other, request.tolerance, comparisons);
  std::ranges::move(comparisons, std::back_inserter(result.comparisons));
}

}  // namespace

bool Comparison::differs() const {
  // Stalls are sampled, so they never come out the same twice.
  const auto is_exact = [](const Change& change) { return !change.metric.starts_with("stall."); };
  const bool may_be_noise = verdict == Verdict::undecided && time;
  return (verdict != Verdict::same && !may_be_noise) || std::ranges::any_of(changes, is_exact) ||
         !findings_added.empty() || !findings_removed.empty() || (code && !code->identical);
}

void Result::note(std::string code, std::string message) {
  profile::Diagnostic diagnostic{std::move(code), std::move(message)};
  if (std::ranges::find(diagnostics, diagnostic) == diagnostics.end()) diagnostics.push_back(std::move(diagnostic));
}

Result compare_variants(std::vector<Variant> variants, const Request& request) {
  Result result;
  result.kind = request.kind;
  result.tolerance = request.tolerance;
  result.variants = std::move(variants);
  const Variant* baseline = nullptr;
  std::set<const NamedPair*> pairs_used;
  for (const Variant& variant : result.variants) {
    result.complete &= variant.complete && variant.failure.empty();
    if (!variant.failure.empty()) continue;
    for (const auto& [code, message] : variant.diagnostics)
      result.note(code, fmt::format("{}: {}", variant.name, message));
    if (baseline == nullptr) {
      baseline = &variant;
      continue;
    }
    const Pairing pairing = pair_kernels(*baseline, variant, request.pairs, request.kind == "bench");
    pairs_used.insert(pairing.named_pairs_used.begin(), pairing.named_pairs_used.end());
    compare_with(*baseline, variant, pairing, request, result);
  }
  for (const NamedPair& pair : request.pairs) {
    if (pairs_used.contains(&pair)) continue;
    const std::string complaint =
        fmt::format("--pair {0}={1}: there is no kernel '{0}' on the old side, or no '{1}' on the new",
                    pair.old_pattern, pair.new_pattern);
    if (request.kind != "bench") throw Error("{}", complaint);
    result.note("pair-unused", complaint);  // which is no reason to throw the measurements away
  }
  if (baseline != nullptr && baseline != result.variants.data())
    result.note("baseline-failed", fmt::format("the first variant failed, so {} is the baseline", baseline->name));
  if (request.kind == "bench") warn_of_identical_code(result);
  std::ranges::stable_sort(result.comparisons, {}, importance_of);
  result.tables = make_tables(result.comparisons);
  return result;
}

}  // namespace warpsight::compare
