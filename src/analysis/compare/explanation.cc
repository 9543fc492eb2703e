// A stall is given as its share of the samples times the kernel's time, so the differences in stalls add up to the
// difference in time, and each one's weight is plain. Any other figure weighs its relative change times how busy the
// unit behind it is: twice the sectors matter little to a kernel that leaves memory idle. A change accounts for the
// time only if it points the same way.
#include "analysis/compare/explanation.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace warpsight::compare {
namespace {

constexpr double least_part_of_the_change = 0.15;
// Smaller members of a family, as shares of its whole, are left out of a table.
constexpr double least_stall_shown = 0.05;
constexpr double least_class_change_shown = 0.02;

bool is_time(std::string_view metric) { return metric.ends_with("time_ns"); }

// The figure that `metric` is a part of.
std::string_view whole_of(std::string_view metric, const Comparison& comparison) {
  if (metric.starts_with("stall.")) return comparison.kernel() != nullptr ? "time_ns" : "run_time_ns";
  if (metric.starts_with("excess_")) return metric.substr(metric.find('_') + 1);
  return metric.substr(0, metric.find('.'));
}

double larger_of(const Comparison& comparison, std::string_view metric) {
  return std::max(value_of(comparison.old_metrics, metric).value_or(0),
                  value_of(comparison.new_metrics, metric).value_or(0));
}

double weight_of(const Change& change, const Comparison& comparison) {
  const Metric& metric = *find_metric(change.metric);
  const double whole = larger_of(comparison, whole_of(change.metric, comparison));
  if (whole <= 0 || !comparison.time) return 0;
  const KernelFacts* slower =
      comparison.time->ratio > 1 ? comparison.kernels.new_kernel : comparison.kernels.old_kernel;
  const double weight =
      slower != nullptr ? value_of(slower->utilization, metric.busy_unit).value_or(metric.weight) : metric.weight;
  const int direction = comparison.time->ratio > 1 ? 1 : -1;
  return weight * metric.slows * direction * (change.new_value - change.old_value) / whole;
}

bool is_worth_a_row(const MetricTable::Row& row, const std::vector<const Comparison*>& comparisons) {
  std::vector<double> values;
  for (const std::optional<double>& value : row.values) {
    if (value) values.push_back(*value);
  }
  const auto [least, most] = std::ranges::minmax(values);
  const Comparison& first = *comparisons.front();
  const double whole = larger_of(first, whole_of(row.metric, first));
  if (row.explains) return true;
  if (row.metric == "lanes") return false;  // `warps` and `lanes_busy` say the same
  if (row.metric.starts_with("stall.")) return most >= least_stall_shown * whole;
  if (row.metric.starts_with("instruction_count.") && first.old_metrics.contains("warps")) return false;
  if (row.metric.ends_with(".other")) return false;  // mostly padding
  if (contains(row.metric, ".")) return most - least >= least_class_change_shown * whole * (least == 0 ? 0.25 : 1);
  return least != most || (find_metric(row.metric)->always_shown && most != 0);
}

void add_rows(MetricTable& table) {
  std::map<std::string, double> weights;
  for (const Comparison* comparison : table.comparisons) {
    for (const Metrics* metrics : {&comparison->old_metrics, &comparison->new_metrics}) {
      for (const auto& [name, value] : *metrics) weights.try_emplace(name, 0);
    }
    for (const Change& change : comparison->changes) {
      if (change.explains) weights[change.metric] = std::max(weights[change.metric], change.weight);
    }
  }
  for (const auto& [name, weight] : weights) {
    MetricTable::Row row{name, {std::nullopt}, weight > 0};
    for (const Comparison* comparison : table.comparisons) {
      if (!row.values.front()) row.values.front() = value_or_none_of(comparison->old_metrics, name);
      row.values.push_back(value_or_none_of(comparison->new_metrics, name));
    }
    if (is_worth_a_row(row, table.comparisons)) table.rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(table.rows, {}, [&](const MetricTable::Row& row) {
    return std::tuple(!is_time(row.metric), -weights[row.metric], find_metric(row.metric), -row.values[0].value_or(0));
  });
}

}  // namespace

std::vector<Change> ranked_changes(const Comparison& comparison) {
  const bool has_moved = comparison.verdict == Verdict::faster || comparison.verdict == Verdict::slower;
  const double ratio = has_moved ? comparison.time->ratio : 1;
  const double moved = 1 - std::min(ratio, 1 / ratio);
  std::vector<Change> changes;
  for (const auto& [metric, old_value] : comparison.old_metrics) {
    const std::optional<double> new_value = value_of(comparison.new_metrics, metric);
    if (!new_value || *new_value == old_value || is_time(metric)) continue;
    Change change{metric, old_value, *new_value};
    if (has_moved) change.weight = weight_of(change, comparison);
    change.explains = has_moved && change.weight >= least_part_of_the_change * moved;
    changes.push_back(std::move(change));
  }
  std::ranges::stable_sort(changes, {}, [](const Change& change) {
    return std::pair(change.explains ? -change.weight : 0, find_metric(change.metric));
  });
  return changes;
}

std::vector<MetricTable> make_tables(const std::vector<Comparison>& comparisons) {
  std::vector<MetricTable> tables;
  std::map<std::pair<const KernelFacts*, std::optional<profile::Shape>>, size_t> index_of;
  for (const Comparison& comparison : comparisons) {
    if (comparison.old_metrics.empty() || comparison.new_metrics.empty()) continue;
    const auto [entry, is_new] = index_of.try_emplace({comparison.kernel(), comparison.shape}, tables.size());
    if (is_new) tables.emplace_back();
    tables[entry->second].comparisons.push_back(&comparison);
  }
  std::erase_if(tables, [](const MetricTable& table) {
    return std::ranges::none_of(
        table.comparisons, [](auto* one) { return (one->is_total && one->kernel() != nullptr) || one->differs(); });
  });
  for (MetricTable& table : tables) {
    std::ranges::sort(table.comparisons, {}, &Comparison::new_variant);
    add_rows(table);
  }
  return tables;
}

}  // namespace warpsight::compare
