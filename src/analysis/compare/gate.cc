#include "analysis/compare/gate.h"

#include <algorithm>

#include "analysis/compare/differences.h"

namespace warpsight::compare {
namespace {

struct Reading {
  std::string label;
  Unit unit = Unit::count;
  std::optional<double> old_value;
  std::optional<double> new_value;

  std::string change() const {
    const std::string now = format_value(*new_value, unit);
    return old_value ? fmt::format("{} went from {} to {}", label, format_value(*old_value, unit), now)
                     : fmt::format("{}: {}", label, now);
  }
};

Reading read_sum(const Comparison& comparison, const char* label, const char* first, const char* second) {
  const auto sum = [&](const Metrics& metrics) {
    const std::optional<double> value = value_of(metrics, first);
    return value ? std::optional(*value + value_of(metrics, second).value_or(0)) : std::nullopt;
  };
  return {label, Unit::bytes, sum(comparison.old_metrics), sum(comparison.new_metrics)};
}

Reading read_metric(const Comparison& comparison, std::string_view metric) {
  if (metric == "spill_bytes" && !comparison.new_metrics.contains(metric))
    return read_sum(comparison, "spills", "spill_store_bytes", "spill_load_bytes");
  if (metric == "shared_bytes")
    return read_sum(comparison, "shared memory", "static_shared_bytes", "dynamic_shared_bytes");
  if (metric == "instructions") {
    const bool counted = comparison.new_metrics.contains("warps") &&
                         (comparison.old_metrics.empty() || comparison.old_metrics.contains("warps"));
    metric = counted ? "warps" : "instruction_count";
  }
  return {label_of(metric), find_metric(metric)->unit, value_of(comparison.old_metrics, metric),
          value_of(comparison.new_metrics, metric)};
}

// Judges one comparison. With nothing on its old side, all that the new side has is new.
class Judge {
 public:
  Judge(const Conditions& conditions, const Comparison& comparison, std::set<const Limit*>& checked)
      : conditions_(conditions), comparison_(comparison), checked_(checked) {}

  std::vector<Failure> failures() {
    if (comparison_.verdict == Verdict::removed) return {};
    const bool from_runs = comparison_.time && comparison_.time->from_runs;
    // One run a side is too little to fail a build on, unless a time is all there is.
    const bool by_time = from_runs ? comparison_.is_total : comparison_.new_metrics.size() == 1;
    if (conditions_.regression && by_time && comparison_.verdict == Verdict::slower)
      fail("regression", time_change(read_metric(comparison_, comparison_.time_metric())));
    if (conditions_.regression && comparison_.is_whole_kernel) check_spills();
    if (conditions_.regression) check_occupancy();
    check_findings();
    for (const Limit& limit : conditions_.limits) check(limit);
    return std::move(failures_);
  }

 private:
  Failure& fail(std::string condition, std::string message) {
    return failures_.emplace_back(Failure{std::move(condition), std::move(message), comparison_.new_variant->name,
                                          comparison_.kernels.new_kernel});
  }

  std::string time_change(const Reading& reading) const {
    return fmt::format("{} ({:+.1f}%)", reading.change(), 100 * (comparison_.time->ratio - 1));
  }

  void point_at_spill(Failure& failure) const {
    failure.place = failure.kernel->spill_place;
    for (const profile::Finding& finding : failure.kernel->findings.value_or(std::vector<profile::Finding>())) {
      if (finding.rule == "register-spill" && failure.place.file.empty()) failure.place = {finding.file, finding.line};
    }
    const auto added = std::ranges::find(comparison_.findings_added, "register-spill", &profile::Finding::rule);
    if (added != comparison_.findings_added.end() && !added->file.empty()) failure.place = {added->file, added->line};
  }

  void check_spills() {
    Reading spills = read_metric(comparison_, "spill_bytes");
    // Not every compiler marks its spills, but they all need the stack.
    const bool is_added = comparison_.old_metrics.empty();
    if (!spills.new_value || (!spills.old_value && !is_added)) spills = read_metric(comparison_, "stack_bytes");
    if (spills.new_value && (spills.old_value || is_added) && *spills.new_value > spills.old_value.value_or(0))
      point_at_spill(fail("regression", spills.change()));
  }

  void check_occupancy() {
    const Reading occupancy = read_metric(comparison_, "occupancy");
    if (!occupancy.old_value || !occupancy.new_value || *occupancy.new_value >= *occupancy.old_value) return;
    std::string message = occupancy.change();
    if (comparison_.assumed_threads) message += fmt::format(" for blocks of {}", *comparison_.assumed_threads);
    for (const char* cause : {"registers", "shared_bytes", "threads_per_block"}) {
      const Reading reading = read_metric(comparison_, cause);
      if (reading.old_value && reading.new_value && reading.old_value != reading.new_value)
        message += "; " + reading.change();
    }
    fail("regression", message);
  }

  void check_findings() {
    for (const profile::Finding& finding : comparison_.findings_added) {
      const bool is_named = std::ranges::count(conditions_.rules, finding.rule) != 0;
      if (!is_named && !(finding.severity == "warning" && (conditions_.warning || conditions_.regression))) continue;
      Failure& failure = fail(is_named              ? finding.rule
                              : conditions_.warning ? "warning"
                                                    : "regression",
                              finding.message.empty() ? finding.rule : finding.rule + ": " + finding.message);
      failure.place = {finding.file, finding.line};
      failure.finding = finding;
    }
  }

  void check(const Limit& limit) {
    const bool is_time = limit.metric.ends_with("time_ns") && limit.kind != Limit::Kind::absolute;
    // In `bench`, a change in time is that of the run.
    if (is_time && !comparison_.new_variant->run_ns.empty() && !comparison_.is_total) return;
    // The total of several kernels is of a run, and any other limit is on a launch.
    if (comparison_.kernel() == nullptr && !is_time && limit.metric != "run_time_ns") return;
    const Reading reading = read_metric(comparison_, is_time ? comparison_.time_metric() : limit.metric);
    if (!reading.new_value) return;
    if (!reading.old_value && limit.kind != Limit::Kind::absolute) return;
    checked_.insert(&limit);

    const double before = reading.old_value.value_or(0);
    const double now = is_time && comparison_.time ? before * comparison_.time->ratio : *reading.new_value;
    double bound = limit.value;
    if (limit.kind != Limit::Kind::absolute)
      bound = before + limit.value * (limit.kind == Limit::Kind::relative ? before : 1);
    const int sign = limit.is_upper ? 1 : -1;
    if (sign * now < sign * bound || (now == bound && !limit.fails_at_equal)) return;
    if (limit.kind == Limit::Kind::absolute && reading.old_value && sign * now <= sign * before) return;
    // A change in time that noise could account for is none.
    if (is_time && comparison_.time && limit.value * sign >= 0 &&
        comparison_.time->interval.value_or(Interval{1, 1}).contains(1))
      return;
    Failure& failure = fail(limit.text, is_time && comparison_.time ? time_change(reading) : reading.change());
    if (limit.metric.starts_with("spill")) point_at_spill(failure);
  }

  const Conditions& conditions_;
  const Comparison& comparison_;
  std::set<const Limit*>& checked_;
  std::vector<Failure> failures_;
};

void require_rules(const Conditions& conditions, const Variant& variant) {
  for (const std::string& rule : conditions.rules) {
    if (!profile::was_run(variant.rules, rule))
      throw Error("--fail-on {}: that rule was not run on {}", rule, variant.name);
  }
  if (conditions.warning && variant.rules.empty())
    throw Error("--fail-on warning: no rule was run on {}", variant.name);
}

void require_checked(const Conditions& conditions, const std::set<const Limit*>& checked) {
  for (const Limit& limit : conditions.limits) {
    if (checked.contains(&limit)) continue;
    throw Error("--fail-on {}: no kernel has that figure{}; times, counts and stalls come from profiles", limit.text,
                limit.kind == Limit::Kind::absolute ? "" : " on both sides");
  }
}

// Only a rule that is named fails on the program: its findings depend on the host's speed, and not on the code alone.
void check_program(const Conditions& conditions, const Variant* before, const Variant& variant, Gate& gate) {
  for (const profile::Finding& finding : variant.step.value_or(Step()).findings) {
    if (finding.severity != "warning" || std::ranges::count(conditions.rules, finding.rule) == 0) continue;
    if (before != nullptr && before->step && has_warning_like(before->step->findings, finding)) continue;
    Failure& failure =
        gate.failures.emplace_back(Failure{finding.rule, finding.rule + ": " + finding.message, variant.name});
    failure.place = {finding.file, finding.line};
    failure.finding = finding;
  }
}

void check_complete(const Conditions& conditions, bool complete, std::span<const profile::Diagnostic> diagnostics,
                    Gate& gate) {
  if (!conditions.incomplete || complete) return;
  std::string message = "the result is partial";
  for (const profile::Diagnostic& diagnostic : diagnostics) message += "; " + diagnostic.message;
  gate.failures.push_back({"incomplete", message});
}

}  // namespace

Gate apply_gate(const Conditions& conditions, const Result& result, const Request& request) {
  Gate gate{conditions.words};
  std::set<const Limit*> checked;
  std::set<const Variant*> faster;
  for (const Comparison& comparison : result.comparisons) {
    if (comparison.is_total && comparison.verdict == Verdict::faster) faster.insert(comparison.new_variant);
    if (comparison.kernels.candidates.empty()) {
      std::vector<Failure> failures = Judge(conditions, comparison, checked).failures();
      // Spills and lost occupancy are signs of slowness, which a gain measured over many runs overrules.
      if (faster.contains(comparison.new_variant))
        std::erase_if(failures, [](const Failure& failure) { return failure.condition == "regression"; });
      std::ranges::move(failures, std::back_inserter(gate.failures));
      continue;
    }
    // Whichever it is, a kernel that is worse than every candidate has got worse.
    std::optional<std::vector<Failure>> fewest;
    for (const KernelFacts* candidate : comparison.kernels.candidates) {
      const Comparison supposed = compare_kernels(*comparison.old_variant, *comparison.new_variant,
                                                  {candidate, comparison.kernels.new_kernel}, request)
                                      .front();
      std::vector<Failure> failures = Judge(conditions, supposed, checked).failures();
      if (!fewest || failures.size() < fewest->size()) fewest = std::move(failures);
    }
    std::ranges::move(*fewest, std::back_inserter(gate.failures));
  }
  if (result.kind == "compare") {
    for (const Variant& variant : std::span(result.variants).subspan(1)) {
      require_rules(conditions, variant);
      check_program(conditions, &result.variants.front(), variant, gate);
    }
    require_checked(conditions, checked);
  } else if (!result.comparisons.empty()) {
    // An error here would throw the measurements away.
    for (const Limit& limit : conditions.limits) {
      if (!checked.contains(&limit)) gate.failures.push_back({limit.text, "that figure was not measured"});
    }
  }
  check_complete(conditions, result.complete, result.diagnostics, gate);
  return gate;
}

Gate apply_gate(const Conditions& conditions, const Variant& variant, std::optional<uint32_t> block_threads) {
  conditions.require_absolute();
  require_rules(conditions, variant);
  Gate gate{conditions.words};
  std::set<const Limit*> checked;
  for (const KernelFacts& kernel : variant.kernels) {
    std::set<std::string> said;
    for (size_t shape = 0; shape < std::max<size_t>(kernel.launched.size(), 1); ++shape) {
      Comparison alone{&variant, &variant, {nullptr, &kernel}};
      alone.new_metrics = metrics_of(kernel, kernel.launched.empty() ? nullptr : &kernel.launched[shape],
                                     block_threads.value_or(usual_block_threads));
      if (kernel.findings && shape == 0) alone.findings_added = *kernel.findings;
      for (Failure& failure : Judge(conditions, alone, checked).failures()) {
        if (failure.finding || said.insert(failure.condition).second) gate.failures.push_back(std::move(failure));
      }
    }
  }
  check_program(conditions, nullptr, variant, gate);
  require_checked(conditions, checked);
  check_complete(conditions, variant.complete, variant.diagnostics, gate);
  return gate;
}

}  // namespace warpsight::compare
