#include "formats/comparison/layout.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "analysis/compare/suspicions.h"
#include "base/text.h"
#include "formats/comparison/steps.h"
#include "formats/stall_words.h"
#include "formats/terminal.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::formats {
namespace {

using compare::Comparison;
using compare::Verdict;

class ComparisonLayout {
 public:
  ComparisonLayout(const compare::Result& result, const ComparisonView& view) : result_(result), view_(view) {
    constexpr size_t longest_column_name = 22;
    numbered_ = std::ranges::any_of(result.variants, [](auto& one) { return one.name.size() > longest_column_name; });
  }

  std::vector<Passage> passages() {
    result_.kind == "bench" ? add_timed_variants() : add_named_variants();
    add_suspicions();
    add_failed_variants();
    std::ranges::move(step_passages(result_, [&](auto& one) { return short_name(&one); }),
                      std::back_inserter(passages_));
    add_kernel_summary();
    for (const compare::MetricTable& table :
         std::span(result_.tables).first(std::min(view_.top, result_.tables.size())))
      add_details(table);
    add_unpaired_findings();
    add_notes();
    add_gate();
    return std::move(passages_);
  }

 private:
  static constexpr size_t hunks_shown = 6;
  static constexpr size_t instructions_shown = 4;  // of each side of a hunk
  static constexpr size_t findings_shown = 8;
  static constexpr size_t failures_shown = 50;

  void add(Passage::Kind kind, std::vector<std::string> lines) {
    if (!lines.empty()) passages_.push_back({kind, std::move(lines)});
  }

  std::string short_name(const compare::Variant* variant) const {
    return numbered_ ? fmt::format("#{}", variant - result_.variants.data() + 1) : variant->name;
  }
  bool has_several_new() const { return result_.variants.size() > 2; }

  static std::string ratio_text(const Comparison& one) {
    if (!one.time) return "";
    std::string text = fmt::format("{:.3f}", one.time->ratio);
    if (const auto& interval = one.time->interval)
      text += fmt::format(" ({:.3f} to {:.3f})", interval->low, interval->high);
    return text;
  }

  static std::string verdict_text(const Comparison& one) {
    if (!one.kernels.candidates.empty()) return "ambiguous";
    if (one.verdict == Verdict::faster) return fmt::format("faster, {:.2f}x", 1 / one.time->ratio);
    if (one.verdict == Verdict::slower) return fmt::format("slower, {:.2f}x", one.time->ratio);
    return one.verdict == Verdict::undecided && !one.time ? "changed" : std::string(compare::name_of(one.verdict));
  }

  static std::string shape_text(const profile::Shape& shape) {
    const auto sizes = [](const std::array<uint32_t, 3>& size) {
      return fmt::format("{}", fmt::join(std::span(size).first(size[2] != 1 ? 3 : size[1] != 1 ? 2 : 1), "x"));
    };
    return fmt::format("<<<{}, {}{}>>>", sizes(shape.grid), sizes(shape.block),
                       shape.dynamic_shared_bytes == 0 ? "" : fmt::format(", {}", shape.dynamic_shared_bytes));
  }

  std::string kernel_text(const Comparison& one) const {
    const auto has_shapes = [](const compare::KernelFacts* kernel) { return kernel && kernel->launched.size() > 1; };
    const bool by_shape = result_.kind != "bench" && one.shape &&
                          (has_shapes(one.kernels.old_kernel) || has_shapes(one.kernels.new_kernel));
    return one.display_name() + (by_shape ? " " + shape_text(*one.shape) : "");
  }

  void add_timed_variants() {
    Passage table{Passage::Kind::table,
                  {"", "variant", ">runs", ">kernel time", "verdict", "time ratio (95% interval)"}};
    for (const compare::Variant& variant : result_.variants) {
      std::vector<std::string>& row = table.rows.emplace_back(6);
      row[0] = numbered_ ? short_name(&variant) : "";
      row[1] = variant.name;
      row[4] = !variant.failure.empty() ? "failed" : result_.comparisons.empty() ? "" : "baseline";
      if (!variant.failure.empty()) continue;
      row[2] = grouped(variant.run_ns.size());
      row[3] = compare::format_value(compare::median_of(variant.run_ns), compare::Unit::ns);
      for (const Comparison& one : result_.comparisons) {
        if (one.is_total && one.new_variant == &variant)
          std::tie(row[4], row[5]) = std::pair(verdict_text(one), ratio_text(one));
      }
    }
    passages_.push_back(std::move(table));
  }

  void add_named_variants() {
    std::vector<std::string> lines;
    for (const compare::Variant& variant : result_.variants) {
      std::map<std::string, size_t> verdicts;
      for (const Comparison& one : result_.comparisons) {
        if (one.new_variant != &variant) continue;
        const std::string verdict = verdict_text(one);
        ++verdicts[one.verdict == Verdict::same && one.differs() ? "changed" : verdict.substr(0, verdict.find(','))];
      }
      std::vector<std::string> parts = {counted(variant.kernels.size(), "kernel")};
      if (!variant.device.empty()) parts[0] += " on " + variant.device;
      for (const auto& [verdict, count] : verdicts) parts.push_back(fmt::format("{} {}", count, verdict));
      lines.push_back(
          fmt::format("{}{}: {}", numbered_ ? short_name(&variant) + " " : "", variant.name, fmt::join(parts, ", ")));
    }
    add(Passage::Kind::list, std::move(lines));
  }

  void add_suspicions() {
    std::vector<std::string> lines;
    for (const profile::Diagnostic& diagnostic : result_.diagnostics) {
      if (compare::is_suspicion(diagnostic)) lines.push_back("suspect: " + diagnostic.message);
    }
    add(Passage::Kind::list, std::move(lines));
  }

  void add_failed_variants() {
    for (const compare::Variant& variant : result_.variants) {
      if (variant.failure.empty()) continue;
      const std::vector<std::string_view> lines = split(variant.failure, '\n');
      add(Passage::Kind::heading, {fmt::format("{} failed: {}", variant.name, lines.front())});
      add(Passage::Kind::verbatim, {lines.begin() + 1, lines.end()});
    }
  }

  static std::string main_changes(const Comparison& one) {
    constexpr size_t most = 3;
    std::vector<std::string> parts;
    for (const compare::Change& change : one.changes) {
      if (parts.size() == most || (contains(change.metric, ".") && !change.explains)) continue;
      const compare::Unit unit = compare::find_metric(change.metric)->unit;
      parts.push_back(fmt::format("{} {} to {}", compare::label_of(change.metric), format_value(change.old_value, unit),
                                  format_value(change.new_value, unit)));
    }
    if (!one.findings_added.empty()) parts.push_back(counted(one.findings_added.size(), "new finding"));
    if (parts.empty() && one.code && !one.code->identical) parts.emplace_back("the code");
    return fmt::format("{}", fmt::join(parts, "; "));
  }

  void add_kernel_summary() {
    Passage table{Passage::Kind::table, {"kernel", "arch", "in", "verdict", ">old", ">new", "time ratio", "changes"}};
    size_t omitted = 0;
    for (const Comparison& one : result_.comparisons) {
      if (one.is_total || (!one.differs() && !one.time)) continue;
      if (table.rows.size() >= view_.top * (result_.variants.size() - 1)) {
        ++omitted;
        continue;
      }
      const auto time = [&](const compare::Metrics& metrics) {
        const auto value = compare::value_of(metrics, result_.kind == "bench" ? "run_time_ns" : "time_ns");
        return value ? compare::format_value(*value, compare::Unit::ns) : "";
      };
      table.rows.push_back({kernel_text(one), one.kernel()->arch, has_several_new() ? short_name(one.new_variant) : "",
                            verdict_text(one), time(one.old_metrics), time(one.new_metrics), ratio_text(one),
                            main_changes(one)});
    }
    if (!table.rows.empty()) passages_.push_back(std::move(table));
    if (omitted != 0) add(Passage::Kind::list, {fmt::format("and {} more; --top shows more", omitted)});
  }

  void add_details(const compare::MetricTable& metrics) {
    const Comparison& first = *metrics.comparisons.front();
    std::vector<std::string> names = {kernel_text(first)};
    Passage table{Passage::Kind::table, {"", "", ">" + short_name(first.old_variant)}};
    for (const Comparison* one : metrics.comparisons) {
      table.lines.push_back(">" + short_name(one->new_variant));
      const std::string name = one->kernel() != nullptr ? one->kernels.new_kernel->display_name : first.display_name();
      if (name != first.display_name() && std::ranges::count(names, name) == 0) names.push_back(name);
    }
    const std::string arch = first.kernel() != nullptr ? first.kernel()->arch : "sums over a run";
    add(Passage::Kind::heading, {fmt::format("{}{}", fmt::join(names, ", "), arch.empty() ? "" : " (" + arch + ")")});
    for (const compare::MetricTable::Row& row : metrics.rows) {
      std::string label = compare::label_of(row.metric);
      if (row.metric == "occupancy" && first.assumed_threads)
        label += fmt::format(", blocks of {}", *first.assumed_threads);
      std::vector<std::string>& cells =
          table.rows.emplace_back(std::vector<std::string>{row.explains ? "*" : "", label});
      for (const std::optional<double>& value : row.values)
        cells.push_back(value ? format_value(*value, compare::find_metric(row.metric)->unit) : "");
      if (row.explains) explaining_.insert(row.metric);
    }
    passages_.push_back(std::move(table));
    add_findings(metrics.comparisons);
    // Variants in a study are often written apart, and then everything differs.
    for (const Comparison* one : metrics.comparisons) {
      if (one->code && (result_.kind != "bench" || view_.whole_diff)) add_code(*one);
    }
  }

  void add_unpaired_findings() {
    std::vector<const Comparison*> unpaired;
    for (const Comparison& one : result_.comparisons) {
      const bool is_alone = one.verdict == Verdict::added || one.verdict == Verdict::removed;
      if (is_alone && unpaired.size() < view_.top && one.findings_added.size() + one.findings_removed.size() != 0)
        unpaired.push_back(&one);
    }
    if (!unpaired.empty()) add(Passage::Kind::heading, {"added and removed kernels"});
    add_findings(unpaired);
  }

  // A finding that several variants gain, or lose, is said once.
  void add_findings(const std::vector<const Comparison*>& comparisons) {
    std::vector<std::pair<std::string, std::vector<std::string>>> findings;
    for (const auto& [word, side] :
         {std::pair("new", &Comparison::findings_added), {"gone", &Comparison::findings_removed}}) {
      for (const Comparison* one : comparisons) {
        for (const profile::Finding& finding : one->*side) {
          std::string text = fmt::format("{} {}: {}", word, finding.severity, finding.rule);
          if (!finding.file.empty()) text += " at " + short_place({finding.file, finding.line});
          if (!finding.message.empty()) text += ": " + finding.message;
          auto known = std::ranges::find(findings, text, [](auto& entry) { return entry.first; });
          if (known == findings.end()) known = findings.insert(known, {text, {}});
          if (std::ranges::count(known->second, short_name(one->new_variant)) == 0)
            known->second.push_back(short_name(one->new_variant));
        }
      }
    }
    std::vector<std::string> lines;
    for (const auto& [text, variants] : findings) {
      if (lines.size() < findings_shown * comparisons.size() || view_.whole_diff)
        lines.push_back(has_several_new() ? fmt::format("{} (in {})", text, fmt::join(variants, ", ")) : text);
    }
    if (lines.size() < findings.size())
      lines.push_back("and " + counted(findings.size() - lines.size(), "more finding"));
    add(Passage::Kind::list, std::move(lines));
  }

  static std::string place_text(const std::string& file, uint32_t old_line, uint32_t new_line) {
    if (file.empty()) return "no source line";
    const std::string place = short_place({file, new_line != 0 ? new_line : old_line});
    if (new_line == 0) return "old " + place;
    return old_line == 0 || old_line == new_line ? place : fmt::format("{} (was {})", place, old_line);
  }

  void add_hunk(const compare::Hunk& hunk, std::vector<std::string>& lines) const {
    lines.push_back(fmt::format("@@ {}{} @@ {}", place_text(hunk.file, hunk.old_line, hunk.new_line),
                                hunk.loop_depth == 0 ? "" : ", in " + counted(hunk.loop_depth, "loop"), hunk.source));
    for (auto [sign, side] : {std::pair('-', hunk.removed), {'+', hunk.added}}) {
      std::ranges::stable_sort(side, std::greater(), &compare::Repeated::count);
      std::map<std::string_view, size_t> rest;
      for (size_t index = 0; index < side.size(); ++index) {
        if (index < instructions_shown || view_.whole_diff) {
          lines.push_back(fmt::format("{} {:>4}x {}", sign, side[index].count, side[index].text));
        } else {
          rest[sass::opcode_text(side[index].text)] += side[index].count;
        }
      }
      std::vector<std::string> parts;
      parts.reserve(rest.size());
      for (const auto& [opcode, count] : rest) parts.push_back(fmt::format("{} {}", count, opcode));
      if (!rest.empty()) lines.push_back(fmt::format("{} and {}", sign, fmt::join(parts, ", ")));
    }
  }

  void add_code(const Comparison& one) {
    const compare::CodeDiff& diff = *one.code;
    if (diff.identical) return;
    std::vector<std::string> lines;
    if (has_several_new()) lines.push_back("code of " + short_name(one.new_variant));
    if (diff.hunks.empty()) lines.emplace_back("the same instructions, in another order");
    for (const compare::LoopChange& loop : diff.loops) {
      lines.push_back(fmt::format("loop at {}, depth {}: {} to {}", place_text(loop.file, loop.old_line, loop.new_line),
                                  loop.depth, loop.old_instructions, counted(loop.new_instructions, "instruction")));
    }
    // The largest, taking a loop as ten trips, in the order of the source.
    std::vector<const compare::Hunk*> hunks;
    hunks.reserve(diff.hunks.size());
    for (const compare::Hunk& hunk : diff.hunks) hunks.push_back(&hunk);
    std::ranges::stable_sort(hunks, std::greater(), [](const compare::Hunk* hunk) {
      double size = 0;
      for (const auto* side : {&hunk->removed, &hunk->added}) {
        for (const compare::Repeated& repeated : *side) size += repeated.count;
      }
      return size * std::pow(10, hunk->loop_depth);
    });
    if (!view_.whole_diff) hunks.resize(std::min(hunks.size(), hunks_shown));
    std::ranges::sort(hunks);
    for (const compare::Hunk* hunk : hunks) add_hunk(*hunk, lines);
    if (hunks.size() < diff.hunks.size())
      lines.push_back(
          fmt::format("and {}; --instructions shows all", counted(diff.hunks.size() - hunks.size(), "more line")));
    add(Passage::Kind::diff, std::move(lines));
  }

  void add_notes() {
    std::vector<std::string> lines;
    if (!explaining_.empty())
      lines.emplace_back(
          "* accounts for the change in time. A kernel's counts are of one launch; a stall is its part of the time.");
    for (const std::string& metric : explaining_) {
      const std::string reason = metric.substr(metric.find('.') + 1);
      if (metric.starts_with("stall.")) lines.push_back(fmt::format("{}: {}", reason, stall_in_words(reason)));
    }
    if (std::ranges::any_of(result_.comparisons, [](auto& one) { return one.time && !one.time->from_runs; }))
      lines.emplace_back(
          "note: with one run a side, a difference under 3% is undecided; 'warpsight bench' can settle it");
    for (const auto& [code, message] : result_.diagnostics) {
      if (compare::is_suspicion({code})) continue;
      const bool is_warning = code.starts_with("different-") || code == "ambiguous-pairing" || code == "identical-code";
      lines.push_back((is_warning ? "warning: " : "note: ") + message);
    }
    add(Passage::Kind::list, std::move(lines));
  }

  void add_gate() {
    const auto& [conditions, failures] = result_.gate;
    if (conditions.empty()) return;
    add(Passage::Kind::heading, {fmt::format("--fail-on {}: {}", fmt::join(conditions, ","),
                                             failures.empty() ? "passed" : counted(failures.size(), "failure"))});
    std::vector<std::string> lines;
    for (const compare::Failure& failure : std::span(failures).first(std::min(failures.size(), failures_shown)))
      lines.push_back(failure_line(failure, has_several_new()));
    if (lines.size() < failures.size())
      lines.push_back(fmt::format("and {} more, in the JSON", failures.size() - lines.size()));
    add(Passage::Kind::list, std::move(lines));
  }

  const compare::Result& result_;
  const ComparisonView& view_;
  bool numbered_ = false;
  std::set<std::string> explaining_;  // metrics
  std::vector<Passage> passages_;
};

}  // namespace

std::string failure_line(const compare::Failure& failure, bool with_variant) {
  std::string line;
  if (!failure.place.file.empty()) line = fmt::format("{}:{}: ", failure.place.file, failure.place.line);
  if (with_variant && !failure.variant.empty()) line += failure.variant + ": ";
  if (const compare::KernelFacts* kernel = failure.kernel)
    line += fmt::format("{}{}: ", kernel->display_name, kernel->arch.empty() ? "" : " (" + kernel->arch + ")");
  return fmt::format("{}{} [{}]", line, failure.message, failure.condition);
}

std::vector<Passage> lay_out(const compare::Result& result, const ComparisonView& view) {
  return ComparisonLayout(result, view).passages();
}

}  // namespace warpsight::formats
