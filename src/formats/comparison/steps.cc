#include "formats/comparison/steps.h"

#include <cmath>

#include "formats/terminal.h"

namespace warpsight::formats {
namespace {

using compare::Step;

constexpr double least_share_shown = 0.01;  // of the longest step
constexpr size_t ops_shown = 6;

std::vector<std::string> finding_changes(const Step& before, const Step& after, const std::string& name) {
  std::vector<std::string> lines;
  for (const auto& [word, one, other] : {std::tuple("new in", &after, &before), {"gone from", &before, &after}}) {
    for (const profile::Finding& finding : one->findings) {
      if (finding.severity != "warning" || compare::has_warning_like(other->findings, finding)) continue;
      lines.push_back(fmt::format("{} {}: {}{}", word, name, finding.rule,
                                  finding.line == 0 ? "" : " at " + short_place({finding.file, finding.line})));
    }
  }
  return lines;
}

}  // namespace

std::vector<Passage> step_passages(const compare::Result& result,
                                   const std::function<std::string(const compare::Variant&)>& name_of) {
  const std::vector<compare::Variant>& variants = result.variants;
  if (!std::ranges::all_of(variants, [](auto& one) { return one.step && one.step->launches >= 2; })) return {};
  const Step& first = *variants.front().step;
  Passage table{Passage::Kind::table, {"in a step"}, {{"its time"}, {"launches"}}};
  Passage changes{Passage::Kind::list};
  double longest_ns = 0;
  std::map<std::string, double> moved_ns;  // by op
  const auto time_of_op = [](const Step& step, const std::string& op) {
    return step.ops_ns.contains(op) ? step.ops_ns.at(op) : 0;
  };
  for (const compare::Variant& variant : variants) {
    const Step& step = *variant.step;
    table.lines.push_back(">" + name_of(variant));
    table.rows[0].push_back(duration(std::llround(step.ns)));
    table.rows[1].push_back(grouped(std::llround(step.launches)));
    longest_ns = std::max(longest_ns, step.ns);
    for (const Step* either : {&first, &step}) {
      for (const auto& [op, ns] : either->ops_ns)
        moved_ns[op] = std::max(moved_ns[op], std::abs(time_of_op(step, op) - time_of_op(first, op)));
    }
    std::ranges::move(finding_changes(first, step, name_of(variant)), std::back_inserter(changes.lines));
  }
  const auto add_row = [&](const std::string& label, const auto& ns_of) {
    std::vector<std::string>& row = table.rows.emplace_back(1, label);
    for (const compare::Variant& variant : variants) row.push_back(duration(std::llround(ns_of(*variant.step))));
  };
  for (size_t part = 0; part < first.parts_ns.size(); ++part) {
    const auto ns_of = [&](const Step& step) { return step.parts_ns[part].second; };
    if (std::ranges::any_of(variants, [&](auto& one) { return ns_of(*one.step) >= least_share_shown * longest_ns; }))
      add_row(first.parts_ns[part].first, ns_of);
  }
  std::vector<std::pair<std::string, double>> ops(moved_ns.begin(), moved_ns.end());
  std::ranges::stable_sort(ops, std::greater(), [](auto& one) { return one.second; });
  for (const auto& op : std::span(ops).first(std::min(ops.size(), ops_shown))) {
    if (op.second >= least_share_shown * longest_ns)
      add_row("GPU time of " + op.first, [&](const Step& step) { return time_of_op(step, op.first); });
  }
  if (changes.lines.empty()) return {table};
  return {table, changes};
}

}  // namespace warpsight::formats
