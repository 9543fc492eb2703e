#include "cli/shared.h"

#include <algorithm>
#include <cstdio>

#include "cli/profile_trace.h"
#include "compare/variant.h"
#include "gpuscout/result.h"
#include "report/findings.h"
#include "report/html.h"
#include "report/instcount.h"

namespace warpsight::cli {

report::View make_view(std::string kind, const KernelOptions& kernels, const ShowOptions& show) {
  report::View view{std::move(kind), show.top, show.instructions || !show.lines.empty()};
  view.user_code = profile::UserCode(kernels.library_paths);
  if (show.format == "text" && !view.top) view.top = kernels_in_text;
  if (!show.lines.empty()) view.lines = report::LineRange::parse(show.lines);
  if (show.by == "block") view.by = report::Grouping::block;
  if (show.by == "loop") view.by = report::Grouping::loop;
  if (show.by == "line") view.by = report::Grouping::line;
  if (show.by == "class") view.by = report::Grouping::opcode_class;
  view.every_sm = show.by == "sm";
  if (show.by == "slice") view.by = report::Grouping::slice;
  if (show.format == "csv" && view.instructions && !show.by.empty() && view.by != report::Grouping::slice) {
    throw Error("CSV is one table: choose --by or the instructions, not both");
  }
  return view;
}

advice::Request advice_request(const RuleOptions& rules, const report::View& view, const ShowOptions& show) {
  return {advice::choose_rules(rules.rules, rules.ignored), view.user_code, std::nullopt,
          view.instructions || show.format == "html", [rules](const std::string& rule) {
            return (rules.rules.empty() || std::ranges::count(rules.rules, rule) != 0) &&
                   std::ranges::count(rules.ignored, rule) == 0;
          }};
}

record::TwinOptions twin_options(const ProbeOptions& probes) {
  record::TwinOptions options;
  if (probes.every_block) options.coverage = tools::Coverage::every_block;
  if (probes.means == "memory") options.means = rewrite::Means::dead_registers;
  if (probes.means == "stack") options.means = rewrite::Means::stack;
  return options;
}

std::vector<std::string> profiles_here() {
  std::vector<std::pair<std::filesystem::file_time_type, std::string>> found;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(".")) {
    std::error_code vanished;
    if (entry.path().extension() == ".wsp" && entry.is_regular_file(vanished))
      found.emplace_back(entry.last_write_time(vanished), entry.path().filename());
  }
  std::ranges::sort(found, std::greater());
  std::vector<std::string> names(found.size());
  std::ranges::transform(found, names.begin(), [](const auto& entry) { return entry.second; });
  return names;
}

void refuse_to_overwrite(const std::string& output, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    if (std::error_code missing; std::filesystem::equivalent(output, input, missing)) {
      throw Error("{} is an input, and will not be overwritten; give -o another name", output);
    }
  }
}

void write_output(const std::string& output, std::string_view text) {
  if (!output.empty() && output != "-") return write_file(output, as_bytes(text));
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error("cannot write to stdout: {}", system_error_text());
  }
}

void show_profile(profile::Profile profile, const report::View& view, const ShowOptions& show) {
  if (view.by == report::Grouping::slice &&
      std::ranges::all_of(profile.kernels, [](auto& kernel) { return kernel.slices.empty(); }))
    throw Error("--by slice needs a profile that was made with --per-launch or --per-sm");
  if (view.lines) {
    std::erase_if(profile.kernels, [&](const profile::Kernel& kernel) {
      return std::ranges::none_of(kernel.instructions,
                                  [&](const profile::Instruction& one) { return view.lists(kernel, one); });
    });
    if (profile.kernels.empty()) {
      throw Error("no instruction comes from {}{}", show.lines,
                  profile.diagnostics.empty() ? "" : "; " + profile.diagnostics.back().message);
    }
  }
  if (show.format == "perfetto" || show.format == "chrome") return show_trace(profile, show);
  if (show.format == "text") return write_output(show.output, report::text_report(profile, view));
  if (show.format == "baseline")
    return write_output(show.output, compare::baseline_of(compare::variant_of(std::move(profile), view.user_code)));
  if (show.format == "instcount") return write_output(show.output, report::instcount_text(profile, view));
  if (show.format == "instcount-json") return write_output(show.output, report::instcount_json(profile, view));
  if (show.format == "json") return write_output(show.output, report::json_report(profile, view));
  if (show.format == "html") return write_output(show.output, report::html_report(profile, view));
  if (show.format == "gpuscout") return write_output(show.output, gpuscout::result_json(profile, view));
  if (show.format == "markdown") return write_output(show.output, report::markdown_report(profile, view));
  if (show.format == "sarif") {
    std::vector<report::FindingGroup> groups = report::group_findings(view.kernels_of(profile));
    const std::string program = report::program_file(profile.run.value_or(profile::Run()).command);
    for (report::FindingGroup& group : groups) {
      if (group.origin.empty()) group.origin = program;
    }
    return write_output(show.output, report::sarif_report(groups, profile.diagnostics, view.kernels_of(profile), view));
  }
  write_output(show.output, report::csv_report(profile, view));
  // CSV has no place for these.
  for (const profile::Diagnostic& diagnostic : profile.diagnostics)
    fmt::print(stderr, "note: {}\n", report::printable(diagnostic.message));
}

}  // namespace warpsight::cli
