#include "cli/shared.h"

#include <algorithm>
#include <cstdio>

#include "analysis/compare/variant.h"
#include "cli/profile_trace.h"
#include "formats/findings.h"
#include "formats/gpuscout/result.h"
#include "formats/html/html.h"
#include "formats/instcount/writer.h"

namespace warpsight::cli {

formats::View make_view(std::string kind, const KernelOptions& kernels, const ShowOptions& show) {
  formats::View view{std::move(kind), show.top, show.instructions || !show.lines.empty()};
  view.user_code = profile::UserCode(kernels.library_paths);
  if ((show.format == "text" || show.format == "summary" || show.format == "brief") && !view.top)
    view.top = kernels_in_text;
  if (!show.lines.empty()) view.lines = formats::LineRange::parse(show.lines);
  if (show.by == "block") view.by = formats::Grouping::block;
  if (show.by == "loop") view.by = formats::Grouping::loop;
  if (show.by == "line") view.by = formats::Grouping::line;
  if (show.by == "class") view.by = formats::Grouping::opcode_class;
  if (show.by == "role") view.by = formats::Grouping::role;
  if (show.by == "op") view.by = formats::Grouping::op;
  if (show.by == "caller") view.by = formats::Grouping::caller;
  if (show.by == "range") view.by = formats::Grouping::range;
  view.every_sm = show.by == "sm";
  if (show.by == "slice") view.by = formats::Grouping::slice;
  if (show.format == "csv" && view.instructions && !show.by.empty() && view.by != formats::Grouping::slice) {
    throw Error("CSV is one table: choose --by or the instructions, not both");
  }
  return view;
}

analysis::Request advice_request(const RuleOptions& rules, const formats::View& view, const ShowOptions& show) {
  return {analysis::choose_rules(rules.rules, rules.ignored), view.user_code, std::nullopt,
          view.instructions || show.format == "html", [rules](const std::string& rule) {
            return (rules.rules.empty() || std::ranges::count(rules.rules, rule) != 0) &&
                   std::ranges::count(rules.ignored, rule) == 0;
          }};
}

session::TwinOptions twin_options(const ProbeOptions& probes) {
  session::TwinOptions options;
  if (probes.every_block) options.coverage = measure::Coverage::every_block;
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

void show_profile(profile::Profile profile, const formats::View& view, const ShowOptions& show) {
  if (view.by == formats::Grouping::slice &&
      std::ranges::all_of(profile.kernels, [](auto& kernel) { return kernel.measured.slices.empty(); }))
    throw Error("--by slice needs a profile that was made with --per-launch or --per-sm");
  if (view.groups_kernels() && !profile.run) throw Error("--by {} needs a profile", show.by);
  if (view.groups_kernels() && view.by != formats::Grouping::range && profile.timeline.callers.empty())
    throw Error("this profile has no callers; one from a newer 'warpsight profile' of a CUDA program does");
  if (view.lines) {
    std::erase_if(profile.kernels, [&](const profile::Kernel& kernel) {
      return std::ranges::none_of(kernel.listing.instructions,
                                  [&](const profile::Instruction& one) { return view.lists(kernel, one); });
    });
    if (profile.kernels.empty()) {
      throw Error("no instruction comes from {}{}", show.lines,
                  profile.diagnostics.empty() ? "" : "; " + profile.diagnostics.back().message);
    }
  }
  if (show.format == "perfetto" || show.format == "chrome") return show_trace(profile, view.user_code, show);
  if (show.format == "text") return write_output(show.output, formats::text_report(profile, view));
  if (show.format == "summary") return write_output(show.output, formats::text_summary(profile, view));
  if (show.format == "brief") return write_output(show.output, formats::brief_report(profile, view));
  if (show.format == "baseline")
    return write_output(show.output, compare::baseline_of(compare::variant_of(std::move(profile), view.user_code)));
  if (show.format == "instcount") return write_output(show.output, formats::instcount_text(profile, view));
  if (show.format == "instcount-json") return write_output(show.output, formats::instcount_json(profile, view));
  if (show.format == "json") return write_output(show.output, formats::json_report(profile, view));
  if (show.format == "html") return write_output(show.output, formats::html_report(profile, view));
  if (show.format == "gpuscout") return write_output(show.output, gpuscout::result_json(profile, view));
  if (show.format == "markdown") return write_output(show.output, formats::markdown_report(profile, view));
  if (show.format == "sarif") {
    std::vector<formats::FindingGroup> groups = formats::all_findings(profile, view);
    const std::string program = formats::program_file(profile.run.value_or(profile::Run()).command);
    for (formats::FindingGroup& group : groups) {
      if (group.origin.empty()) group.origin = program;
    }
    return write_output(show.output,
                        formats::sarif_report(groups, profile.diagnostics, view.kernels_of(profile), view));
  }
  write_output(show.output, formats::csv_report(profile, view));
  // CSV has no place for these.
  for (const profile::Diagnostic& diagnostic : profile.diagnostics)
    fmt::print(stderr, "note: {}\n", formats::printable(diagnostic.message));
}

}  // namespace warpsight::cli
