#include "analysis/compare/differences.h"

#include <algorithm>
#include <cmath>

#include "analysis/compare/explanation.h"
#include "base/text.h"

namespace warpsight::compare {
namespace {

using profile::Finding;
using ShapePair = std::pair<const Launched*, const Launched*>;

constexpr size_t longest_quoted_source = 100;

// Equal shapes go together, and so do two that alone remain: the block size is often what was changed.
std::vector<ShapePair> pair_shapes(const KernelFacts& old_kernel, const KernelFacts& new_kernel) {
  const auto first_of = [](const KernelFacts& kernel) {
    return kernel.launched.empty() ? nullptr : kernel.launched.data();
  };
  if (old_kernel.launched.empty() || new_kernel.launched.empty() || !old_kernel.run_ns.empty())
    return {{first_of(old_kernel), first_of(new_kernel)}};
  std::map<std::optional<profile::Shape>, const Launched*> new_only;
  for (const Launched& launched : new_kernel.launched) new_only.try_emplace(launched.shape, &launched);
  std::vector<ShapePair> pairs;
  std::vector<const Launched*> old_only;
  for (const Launched& launched : old_kernel.launched) {
    if (const auto found = new_only.extract(launched.shape)) {
      pairs.emplace_back(&launched, found.mapped());
    } else {
      old_only.push_back(&launched);
    }
  }
  if (old_only.size() == 1 && new_only.size() == 1) {
    pairs.emplace_back(old_only.front(), new_only.begin()->second);
    return pairs;
  }
  if (pairs.empty()) pairs.emplace_back(nullptr, nullptr);  // the code can still be compared
  for (const Launched* launched : old_only) pairs.emplace_back(launched, nullptr);
  for (const auto& [shape, launched] : new_only) pairs.emplace_back(nullptr, launched);
  return pairs;
}

// Counts and stalls are of the kernel, so over several shapes they compare only if the mix is the same.
bool have_the_same_mix(const KernelFacts& old_kernel, const KernelFacts& new_kernel) {
  if (old_kernel.launched.size() <= 1 && new_kernel.launched.size() <= 1) return true;
  std::array<std::set<std::optional<profile::Shape>>, 2> shapes;
  for (const Launched& launched : old_kernel.launched) shapes[0].insert(launched.shape);
  for (const Launched& launched : new_kernel.launched) shapes[1].insert(launched.shape);
  return shapes[0] == shapes[1] && old_kernel.counted_launches == new_kernel.counted_launches;
}

// Takes from both each pair of findings that are alike.
template <class Key>
void cancel_alike(std::vector<Finding>& removed, std::vector<Finding>& added, const Key& key) {
  std::erase_if(added, [&](const Finding& finding) {
    const auto match = std::ranges::find(removed, key(finding), key);
    if (match == removed.end()) return false;
    // A note that has become a warning is news, unless it costs no more and only the rest of the program has shrunk.
    const bool costs_no_more = match->estimated_speedup && finding.estimated_speedup &&
                               *finding.estimated_speedup <= 1.05 * *match->estimated_speedup;
    if (match->severity != "warning" && finding.severity == "warning" && !costs_no_more) return false;
    removed.erase(match);
    return true;
  });
}

void compare_findings(Comparison& comparison) {
  const auto [old_kernel, new_kernel, candidates] = comparison.kernels;
  if ((old_kernel != nullptr && !old_kernel->findings) || (new_kernel != nullptr && !new_kernel->findings)) return;
  // A side can only be blamed, or credited, for what the other could have shown too.
  const auto comparable = [](const KernelFacts* kernel, const Variant& other) {
    std::vector<Finding> findings = kernel != nullptr ? *kernel->findings : std::vector<Finding>();
    std::erase_if(findings, [&](const Finding& finding) { return !profile::was_run(other.rules, finding.rule); });
    return findings;
  };
  std::vector<Finding>& removed = comparison.findings_removed = comparable(old_kernel, *comparison.new_variant);
  std::vector<Finding>& added = comparison.findings_added = comparable(new_kernel, *comparison.old_variant);
  cancel_alike(removed, added, [](const Finding& one) { return one.rule + one.severity + one.fingerprint; });
  cancel_alike(removed, added, [](const Finding& one) { return one.rule + one.fingerprint; });
  if (old_kernel == nullptr) {
    // Building for one more architecture does not make a kernel's findings new.
    for (const KernelFacts& namesake : comparison.old_variant->kernels) {
      if (namesake.name != new_kernel->name || !namesake.findings) continue;
      std::vector<Finding> known = *namesake.findings;
      cancel_alike(known, added, [](const Finding& one) { return one.rule + one.severity; });
    }
  }
  if (old_kernel == nullptr || new_kernel == nullptr) return;
  // A fingerprint says nothing across two different kernels, nor from one architecture to another.
  if (old_kernel->name != new_kernel->name || old_kernel->arch != new_kernel->arch) {
    cancel_alike(removed, added, [](const Finding& one) { return one.rule + one.severity; });
    cancel_alike(removed, added, [](const Finding& one) { return one.rule; });
  }
  // The same code has mended nothing. The old side's comments are not read once its source has changed.
  if (new_kernel->launched.empty() && !old_kernel->id.empty() && old_kernel->id == new_kernel->id &&
      old_kernel->launched.empty())
    removed.clear();
  if (old_kernel->launched.empty()) std::erase_if(added, [](auto& one) { return one.evidence != "static"; });
  if (new_kernel->launched.empty()) std::erase_if(removed, [](auto& one) { return one.evidence != "static"; });
}

void quote_sources(Comparison& comparison) {
  std::map<const std::string*, std::vector<std::string_view>> lines_of;
  for (Hunk& hunk : comparison.code->hunks) {
    const Variant& variant = hunk.new_line != 0 ? *comparison.new_variant : *comparison.old_variant;
    const uint32_t line = hunk.new_line != 0 ? hunk.new_line : hunk.old_line;
    // An old binary names the file that has since been edited.
    const bool is_stale =
        hunk.new_line == 0 && !variant.sources_are_its_own && comparison.new_variant->sources.contains(hunk.file);
    const auto file = variant.sources.find(hunk.file);
    if (file == variant.sources.end() || line == 0 || is_stale) continue;
    std::vector<std::string_view>& lines = lines_of[&file->second];
    if (lines.empty()) lines = split(without_byte_order_mark(file->second), '\n');
    if (line <= lines.size()) hunk.source = shortened(trim(lines[line - 1]), longest_quoted_source);
  }
}

void compare_code(Comparison& comparison) {
  const auto& [old_kernel, new_kernel, candidates] = comparison.kernels;
  if (!old_kernel->id.empty() && old_kernel->id == new_kernel->id) {
    comparison.code = CodeDiff{true};
  } else if (old_kernel->code && new_kernel->code) {
    comparison.code = diff_code(*old_kernel->code, *new_kernel->code);
    quote_sources(comparison);
  }
}

void compare_pair(Comparison& comparison, ShapePair shapes, const Request& request) {
  const KernelFacts& old_kernel = *comparison.kernels.old_kernel;
  const KernelFacts& new_kernel = *comparison.kernels.new_kernel;
  const auto [old_launch, new_launch] = shapes;
  if (!comparison.is_whole_kernel || !have_the_same_mix(old_kernel, new_kernel)) {
    for (Metrics* metrics : {&comparison.old_metrics, &comparison.new_metrics}) {
      std::erase_if(*metrics, [](const auto& entry) {
        return find_metric(entry.first)->needs_counts || entry.first.starts_with("stall.");
      });
    }
  }
  if (comparison.is_whole_kernel) compare_code(comparison);

  if (!old_kernel.run_ns.empty() && !new_kernel.run_ns.empty()) {
    comparison.time = estimate_from_rounds(old_kernel.run_ns, new_kernel.run_ns);
  } else if (old_launch != nullptr && new_launch != nullptr && old_launch->time && new_launch->time) {
    comparison.time = estimate_from_single_runs(*old_launch->time, *new_launch->time);
  }
  if (comparison.time) comparison.verdict = verdict_on(*comparison.time, request.tolerance);
  add_changes(comparison);
  // With no time, only that nothing has changed can be told.
  if (!comparison.time && comparison.changes.empty() && comparison.findings_added.empty() &&
      comparison.findings_removed.empty() && (!comparison.code || comparison.code->identical))
    comparison.verdict = Verdict::same;
}

std::optional<uint32_t> stated_threads(const KernelFacts* kernel) {
  if (kernel == nullptr) return std::nullopt;
  if (kernel->launched.empty() || !kernel->launched.front().shape) return kernel->block_threads;
  const std::array<uint32_t, 3>& block = kernel->launched.front().shape->block;
  return block[0] * block[1] * block[2];
}

}  // namespace

void add_changes(Comparison& comparison) {
  Metrics names = comparison.old_metrics;
  names.insert(comparison.new_metrics.begin(), comparison.new_metrics.end());
  for (Metrics* metrics : {&comparison.old_metrics, &comparison.new_metrics}) {
    for (const auto& [name, either] : names) {
      if (const std::optional<double> value = value_or_none_of(*metrics, name)) (*metrics)[name] = *value;
    }
  }
  comparison.changes = ranked_changes(comparison);
}

Metrics metrics_of(const KernelFacts& kernel, const Launched* launched, uint32_t threads) {
  Metrics metrics = kernel.metrics;
  if (launched != nullptr) {
    if (const std::optional<profile::Shape>& shape = launched->shape) {
      metrics["blocks"] = 1.0 * shape->grid[0] * shape->grid[1] * shape->grid[2];
      metrics["threads_per_block"] = 1.0 * shape->block[0] * shape->block[1] * shape->block[2];
      metrics["dynamic_shared_bytes"] = shape->dynamic_shared_bytes;
    }
    if (launched->occupancy) metrics["occupancy"] = *launched->occupancy;
    if (launched->time) metrics.try_emplace("time_ns", launched->time->median);
  }
  if (const std::optional<double> time = value_of(metrics, "time_ns")) {
    for (const auto& [reason, share] : kernel.stall_shares) metrics["stall." + reason] = std::round(share * *time);
  }
  const std::optional<device::Limits> limits =
      device::limits_of(device::Arch::parse(kernel.arch).value_or(device::Arch()));
  if (limits && metrics.contains("registers") && !metrics.contains("occupancy")) {
    const auto shared = static_cast<uint32_t>(value_of(metrics, "static_shared_bytes").value_or(0));
    const device::BlockDemand block{
        static_cast<uint32_t>(value_of(metrics, "threads_per_block").value_or(kernel.block_threads.value_or(threads))),
        static_cast<uint32_t>(metrics["registers"]),
        shared - std::min(shared, kernel.reserved_shared_bytes) +
            static_cast<uint32_t>(value_of(metrics, "dynamic_shared_bytes").value_or(0))};
    metrics["occupancy"] = device::occupancy_of(*limits, block).theoretical;
  }
  return metrics;
}

std::vector<Comparison> compare_kernels(const Variant& old_variant, const Variant& new_variant, const KernelPair& pair,
                                        const Request& request) {
  const auto& [old_kernel, new_kernel, candidates] = pair;
  // A side that states no launch shape is given the other's, so that only the code makes the difference.
  std::optional<uint32_t> threads = stated_threads(new_kernel);
  if (!threads) threads = stated_threads(old_kernel);
  if (!threads) threads = request.block_threads;
  const auto metrics = [&](const KernelFacts& kernel, const Launched* own, const Launched* others) {
    const Launched borrowed{others != nullptr ? others->shape : std::nullopt};
    return metrics_of(kernel, own != nullptr ? own : &borrowed, threads.value_or(usual_block_threads));
  };

  std::vector<ShapePair> shapes;
  if (old_kernel != nullptr && new_kernel != nullptr) {
    shapes = pair_shapes(*old_kernel, *new_kernel);
  } else {
    const KernelFacts& only = old_kernel != nullptr ? *old_kernel : *new_kernel;
    const Launched* launched = only.launched.empty() ? nullptr : only.launched.data();
    shapes = {old_kernel != nullptr ? ShapePair(launched, nullptr) : ShapePair(nullptr, launched)};
  }
  std::vector<Comparison> comparisons;
  for (const auto& [old_launch, new_launch] : shapes) {
    Comparison comparison{&old_variant, &new_variant, pair};
    comparison.is_whole_kernel = comparisons.empty();
    if (const Launched* either = old_launch != nullptr ? old_launch : new_launch) comparison.shape = either->shape;
    if (!threads) comparison.assumed_threads = usual_block_threads;
    const bool has_old = old_kernel != nullptr && (comparison.is_whole_kernel || old_launch != nullptr);
    const bool has_new = new_kernel != nullptr && (comparison.is_whole_kernel || new_launch != nullptr);
    if (has_old) comparison.old_metrics = metrics(*old_kernel, old_launch, new_launch);
    if (has_new) comparison.new_metrics = metrics(*new_kernel, new_launch, old_launch);
    if (comparison.is_whole_kernel && candidates.empty()) compare_findings(comparison);
    if (has_old && has_new) {
      compare_pair(comparison, {old_launch, new_launch}, request);
    } else if (candidates.empty()) {
      comparison.verdict = has_new ? Verdict::added : Verdict::removed;
    }
    comparisons.push_back(std::move(comparison));
  }
  return comparisons;
}

}  // namespace warpsight::compare
