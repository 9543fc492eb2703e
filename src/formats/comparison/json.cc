// docs/comparison-schema.json describes these documents.
#include <cmath>

#include "formats/comparison/comparison.h"
#include "formats/json.h"

namespace warpsight::formats {
namespace {

// A count is written as an integer.
Json figure_json(double value) {
  constexpr double largest_exact = 9e15;
  return value == std::floor(value) && std::abs(value) < largest_exact ? Json(std::llround(value)) : Json(value);
}

template <class T>
void set_unless_empty(Json& object, const char* key, const T& value) {
  if (value != T()) object[key] = value;
}

Json findings_json(const std::vector<profile::Finding>& findings) {
  Json list = Json::array();
  for (const profile::Finding& finding : findings) {
    Json& entry = list.emplace_back(Json{{"rule", finding.rule},
                                         {"severity", finding.severity},
                                         {"evidence", finding.evidence},
                                         {"fingerprint", finding.fingerprint}});
    set_unless_empty(entry, "file", finding.file);
    set_unless_empty(entry, "line", finding.line);
    set_unless_empty(entry, "message", finding.message);
    set_unless_empty(entry, "fix", finding.fix);
    set_if_known(entry, "estimated_speedup", finding.estimated_speedup);
  }
  return list;
}

Json variant_json(const compare::Variant& variant) {
  Json object = {{"name", variant.name},
                 {"command", variant.command},
                 {"parameters", variant.parameters},
                 {"status", variant.failure.empty() ? "ok" : "failed"}};
  set_unless_empty(object, "reason", variant.failure);
  set_unless_empty(object, "device", variant.device);
  if (variant.step) {
    Json& step = object["step"] = {{"step_ns", figure_json(variant.step->ns)},
                                   {"launches", figure_json(variant.step->launches)},
                                   {"ops_ns", Json::object()}};
    for (const auto& [part, ns] : variant.step->parts_ns) step["parts_ns"][part] = std::llround(ns);
    for (const auto& [op, ns] : variant.step->ops_ns) step["ops_ns"][op] = std::llround(ns);
    step["findings"] = findings_json(variant.step->findings);
  }
  if (variant.run_ns.empty()) return object;
  object["time_ns"] = figure_json(compare::median_of(variant.run_ns));
  for (const double sample : variant.run_ns) object["samples_ns"].push_back(figure_json(sample));
  return object;
}

Json code_diff_json(const compare::CodeDiff& diff) {
  const auto with_place = [](Json object, const auto& placed) {
    set_unless_empty(object, "file", placed.file);
    set_unless_empty(object, "old_line", placed.old_line);
    set_unless_empty(object, "new_line", placed.new_line);
    return object;
  };
  Json object = {{"identical", diff.identical}, {"loops", Json::array()}, {"hunks", Json::array()}};
  for (const compare::LoopChange& loop : diff.loops) {
    object["loops"].push_back(with_place({{"depth", loop.depth},
                                          {"old_instructions", loop.old_instructions},
                                          {"new_instructions", loop.new_instructions}},
                                         loop));
  }
  for (const compare::Hunk& hunk : diff.hunks) {
    Json& entry = object["hunks"].emplace_back(with_place({{"loop_depth", hunk.loop_depth}}, hunk));
    set_unless_empty(entry, "source", hunk.source);
    for (const auto& [key, side] : {std::pair("removed", &hunk.removed), {"added", &hunk.added}}) {
      Json& list = entry[key] = Json::array();
      for (const auto& [text, count] : *side) list.push_back({{"text", text}, {"count", count}});
    }
  }
  return object;
}

Json subject_json(const compare::Comparison& comparison) {
  const compare::KernelFacts* kernel = comparison.kernel();
  Json object = {{"kernel", kernel != nullptr ? kernel->name : comparison.display_name()},
                 {"display_name", comparison.display_name()}};
  if (kernel != nullptr) set_unless_empty(object, "arch", kernel->arch);
  if (const std::optional<profile::Shape>& shape = comparison.shape)
    object["shape"] = {
        {"grid", shape->grid}, {"block", shape->block}, {"dynamic_shared_bytes", shape->dynamic_shared_bytes}};
  return object;
}

Json comparison_json(const compare::Comparison& comparison) {
  Json object = subject_json(comparison);
  const auto& [old_kernel, new_kernel, candidates] = comparison.kernels;
  if (old_kernel != nullptr && new_kernel != nullptr && old_kernel->name != new_kernel->name)
    object["new_kernel"] = new_kernel->name;
  for (const compare::KernelFacts* candidate : candidates) object["candidates"].push_back(candidate->display_name);
  object["scope"] = comparison.is_total ? "total" : "kernel";
  object["old"] = comparison.old_variant->name;
  object["new"] = comparison.new_variant->name;
  object["verdict"] = compare::name_of(comparison.verdict);
  for (const auto& [key, metrics] :
       {std::pair("old_ns", &comparison.old_metrics), {"new_ns", &comparison.new_metrics}}) {
    if (const std::optional<double> ns = compare::value_of(*metrics, comparison.time_metric()))
      object[key] = figure_json(*ns);
  }
  if (const std::optional<compare::Estimate>& time = comparison.time) {
    object["basis"] = time->from_runs ? "runs" : "launches";
    object["time_ratio"] = time->ratio;
    if (time->interval) object.update({{"ci_low", time->interval->low}, {"ci_high", time->interval->high}});
  }
  Json& changes = object["changes"] = Json::array();
  for (const compare::Change& change : comparison.changes) {
    changes.push_back({{"metric", change.metric},
                       {"old", figure_json(change.old_value)},
                       {"new", figure_json(change.new_value)},
                       {"explains", change.explains}});
  }
  object["findings_added"] = findings_json(comparison.findings_added);
  object["findings_removed"] = findings_json(comparison.findings_removed);
  if (comparison.code) object["code"] = code_diff_json(*comparison.code);
  return object;
}

Json metric_table_json(const compare::MetricTable& table) {
  Json object = subject_json(*table.comparisons.front());
  std::vector<std::string> names = {table.comparisons.front()->old_variant->name};
  for (const compare::Comparison* comparison : table.comparisons) names.push_back(comparison->new_variant->name);
  object["variants"] = names;
  Json& rows = object["rows"] = Json::array();
  for (const compare::MetricTable::Row& row : table.rows) {
    Json values = Json::object();
    for (size_t column = 0; column < names.size(); ++column) {
      if (row.values[column]) values[names[column]] = figure_json(*row.values[column]);
    }
    rows.push_back({{"metric", row.metric},
                    {"label", compare::label_of(row.metric)},
                    {"unit", compare::name_of(compare::find_metric(row.metric)->unit)},
                    {"explains", row.explains},
                    {"values", std::move(values)}});
  }
  return object;
}

Json gate_json(const compare::Gate& gate) {
  Json object = {{"conditions", gate.conditions}, {"passed", gate.failures.empty()}, {"failures", Json::array()}};
  for (const compare::Failure& failure : gate.failures) {
    Json& entry = object["failures"].emplace_back(Json{{"condition", failure.condition}, {"message", failure.message}});
    set_unless_empty(entry, "variant", failure.variant);
    if (failure.kernel != nullptr) {
      entry["kernel"] = failure.kernel->name;
      set_unless_empty(entry, "arch", failure.kernel->arch);
    }
    if (failure.finding) entry["rule"] = failure.finding->rule;
    set_unless_empty(entry, "file", failure.place.file);
    set_unless_empty(entry, "line", failure.place.line);
  }
  return object;
}

}  // namespace

std::string json_comparison(const compare::Result& result) {
  Json document = new_document(result.kind, result.complete, result.diagnostics);
  document["tolerance"] = result.tolerance;
  for (const char* key : {"variants", "comparisons", "tables"}) document[key] = Json::array();
  for (const compare::Variant& variant : result.variants) document["variants"].push_back(variant_json(variant));
  for (const compare::Comparison& one : result.comparisons) document["comparisons"].push_back(comparison_json(one));
  for (const compare::MetricTable& table : result.tables) document["tables"].push_back(metric_table_json(table));
  document["gate"] = gate_json(result.gate);
  return dump(document) + "\n";
}

}  // namespace warpsight::formats
