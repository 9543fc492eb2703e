// Reading the words of --fail-on.
#include <fmt/ranges.h>

#include <cmath>

#include "analysis/compare/gate.h"
#include "base/text.h"

namespace warpsight::compare {
namespace {

std::string metric_named(std::string_view word) {
  const std::map<std::string_view, std::string_view> aliases = {
      {"time", "time_ns"},      {"regs", "registers"},     {"shared", "shared_bytes"},
      {"stack", "stack_bytes"}, {"spills", "spill_bytes"}, {"conflicts", "excess_wavefronts"}};
  if (const auto alias = aliases.find(word); alias != aliases.end()) word = alias->second;
  if (find_metric(word) != nullptr || word == "shared_bytes" || word == "instructions") return std::string(word);
  std::vector<std::string> names = {"time", "shared", "spills", "instructions"};
  for (const Metric& metric : all_metrics())
    names.push_back(fmt::format("{}{}", metric.name, metric.name.ends_with('.') ? "NAME" : ""));
  throw Error("--fail-on: there is no figure '{}'; there are {}", word, fmt::join(names, ", "));
}

std::optional<double> scale_of(std::string_view suffix, std::string_view metric) {
  const Metric* known = find_metric(metric);
  const Unit unit = known != nullptr ? known->unit : metric.ends_with("bytes") ? Unit::bytes : Unit::count;
  const std::map<std::pair<Unit, std::string_view>, double> scales = {
      {{Unit::ns, "ns"}, 1},       {{Unit::ns, "us"}, 1e3},      {{Unit::ns, "ms"}, 1e6},
      {{Unit::ns, "s"}, 1e9},      {{Unit::bytes, "B"}, 1},      {{Unit::bytes, "K"}, 1024},
      {{Unit::bytes, "KB"}, 1024}, {{Unit::bytes, "KiB"}, 1024}, {{Unit::fraction, "%"}, 0.01}};
  if (suffix.empty()) return 1;
  const auto found = scales.find({unit, suffix});
  return found == scales.end() ? std::nullopt : std::optional(found->second);
}

Limit parse_limit(const std::string& text, size_t sign) {
  Limit limit{text, metric_named(trim(std::string_view(text).substr(0, sign))), text[sign] == '>'};
  std::string_view rest = std::string_view(text).substr(sign + 1);
  limit.fails_at_equal = rest.starts_with('=');
  rest = trim(rest.substr(limit.fails_at_equal ? 1 : 0));
  const bool is_signed = rest.starts_with('+') || rest.starts_with('-');
  const auto [end, failure] = std::from_chars(rest.begin() + (rest.starts_with('+') ? 1 : 0), rest.end(), limit.value);
  const std::string_view suffix = trim({end, rest.end()});
  const bool is_relative = is_signed && suffix == "%";
  const std::optional<double> scale = is_relative ? 0.01 : scale_of(suffix, limit.metric);
  if (failure != std::errc() || !std::isfinite(limit.value) || !scale) {
    throw Error("--fail-on: '{}' is not a limit such as registers>128, time>2ms, occupancy<50%, spills>+0 or time>+3%",
                text);
  }
  limit.value *= *scale;
  if (is_signed) limit.kind = is_relative ? Limit::Kind::relative : Limit::Kind::difference;
  if (const Metric* known = find_metric(limit.metric);
      known != nullptr && known->unit == Unit::fraction && limit.kind == Limit::Kind::absolute && limit.value > 1)
    throw Error("--fail-on: '{}' needs a fraction or a percentage, such as 0.5 or 50%", text);
  return limit;
}

}  // namespace

Conditions Conditions::parse(const std::vector<std::string>& words, const std::vector<std::string>& rules) {
  Conditions conditions;
  for (const std::string& untrimmed : words) {
    const std::string& word = conditions.words.emplace_back(trim(untrimmed));
    if (word == "warning") {
      conditions.warning = true;
    } else if (word == "regression") {
      conditions.regression = true;
    } else if (word == "incomplete") {
      conditions.incomplete = true;
    } else if (std::ranges::count(rules, word) != 0 || profile::is_rule_of_a_tool(word)) {
      conditions.rules.push_back(word);
    } else if (const size_t sign = word.find_first_of("<>"); sign != std::string::npos) {
      conditions.limits.push_back(parse_limit(word, sign));
    } else {
      throw Error(
          "--fail-on takes warning, regression, incomplete, a limit such as 'registers>128' (in quotes, for the "
          "shell) or a rule, not '{}'; the rules are {}",
          word, fmt::join(rules, ", "));
    }
  }
  return conditions;
}

std::vector<double> Conditions::time_marks() const {
  std::vector<double> marks;
  for (const Limit& limit : limits) {
    if (limit.metric.ends_with("time_ns") && limit.kind == Limit::Kind::relative) marks.push_back(1 + limit.value);
  }
  return marks;
}

void Conditions::require_absolute() const {
  const auto change = std::ranges::find_if(limits, [](auto& limit) { return limit.kind != Limit::Kind::absolute; });
  if (regression || change != limits.end()) {
    throw Error("--fail-on {} needs something to compare with: use 'warpsight compare OLD NEW'",
                regression ? "regression" : change->text);
  }
}

}  // namespace warpsight::compare
