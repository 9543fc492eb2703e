// A row for each kernel in each variant, the baseline too, and a column for each figure: the table that a sweep is
// plotted from. A cell that was not measured is empty.
#include <fmt/ranges.h>

#include <algorithm>

#include "formats/comparison/comparison.h"
#include "formats/csv_cell.h"

namespace warpsight::formats {
namespace {

using NamedCells = std::map<std::string, std::string>;

NamedCells cells_of(const compare::Variant& variant) {
  NamedCells cells = {{"variant", csv_cell(variant.name)}, {"status", variant.failure.empty() ? "ok" : "failed"}};
  for (const auto& [name, value] : variant.parameters) cells["parameter_" + name] = csv_cell(value);
  if (variant.run_ns.empty()) return cells;
  cells["runs"] = std::to_string(variant.run_ns.size());
  cells["run_time_ns"] = fmt::format("{}", compare::median_of(variant.run_ns));
  return cells;
}

NamedCells cells_of(const compare::Comparison& comparison, bool is_new) {
  NamedCells cells = cells_of(is_new ? *comparison.new_variant : *comparison.old_variant);
  const compare::KernelFacts* kernel = is_new ? comparison.kernels.new_kernel : nullptr;
  if (kernel == nullptr) kernel = comparison.kernel();
  cells["kernel"] = csv_cell(kernel != nullptr ? kernel->display_name : comparison.display_name());
  if (kernel != nullptr) cells["arch"] = csv_cell(kernel->arch);
  cells.erase("run_time_ns");
  for (const auto& [name, value] : is_new ? comparison.new_metrics : comparison.old_metrics)
    cells[name] = fmt::format("{}", value);
  cells["verdict"] = is_new ? compare::name_of(comparison.verdict) : "baseline";
  if (!is_new) return cells;
  if (const std::optional<compare::Estimate>& time = comparison.time) {
    cells["time_ratio"] = fmt::format("{}", time->ratio);
    if (time->interval) cells["ci_low"] = fmt::format("{}", time->interval->low);
    if (time->interval) cells["ci_high"] = fmt::format("{}", time->interval->high);
  }
  for (const auto& [column, findings] :
       {std::pair("findings_added", &comparison.findings_added), {"findings_removed", &comparison.findings_removed}}) {
    std::vector<std::string_view> rules;
    for (const profile::Finding& finding : *findings) rules.emplace_back(finding.rule);
    cells[column] = csv_cell(fmt::format("{}", fmt::join(rules, " ")));
  }
  return cells;
}

}  // namespace

std::string csv_comparison(const compare::Result& result) {
  std::vector<NamedCells> rows;
  std::set<const compare::Variant*> shown;
  std::set<std::pair<const compare::KernelFacts*, std::optional<profile::Shape>>> baselines;
  for (const compare::Comparison& comparison : result.comparisons) {
    if (!comparison.old_metrics.empty() && baselines.emplace(comparison.kernel(), comparison.shape).second)
      rows.push_back(cells_of(comparison, false));
    rows.push_back(cells_of(comparison, true));
    shown.insert({comparison.old_variant, comparison.new_variant});
  }
  for (const compare::Variant& variant : result.variants) {
    if (!shown.contains(&variant)) rows.push_back(cells_of(variant));
  }

  std::vector<std::string> columns = {"variant", "status",  "kernel", "arch",           "verdict",         "time_ratio",
                                      "ci_low",  "ci_high", "runs",   "findings_added", "findings_removed"};
  std::set<std::pair<const compare::Metric*, std::string>> more;
  for (const NamedCells& row : rows) {
    for (const auto& [name, cell] : row) {
      if (std::ranges::count(columns, name) == 0) more.emplace(compare::find_metric(name), name);
    }
  }
  for (const auto& [metric, name] : more) columns.push_back(name);
  std::string text;
  for (const std::string& column : columns) text += csv_cell(column) + ",";
  text.back() = '\n';
  for (NamedCells& row : rows) {
    for (const std::string& column : columns) text += row[column] + ",";
    text.back() = '\n';
  }
  return text;
}

}  // namespace warpsight::formats
