#include "cli/options.h"

#include <fmt/ranges.h>

#include "analysis/advise.h"
#include "cli/compare_shared.h"

namespace warpsight::cli {

CLI::Option* add_repeatable(CLI::App& command, const char* name, std::vector<std::string>& values, const char* type,
                            const char* help) {
  return command.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

CLI::Validator suggesting(const std::vector<std::string>& words) {
  return CLI::Validator(fmt::format("{{{}}}", fmt::join(words, ",")));
}

void add_kernel_options(CLI::App& command, KernelOptions& options) {
  add_repeatable(command, "--kernel", options.kernels, "PATTERN",
                 "Only these kernels: a glob on the base name, regex:R, range:NAME or id:ID");
  add_repeatable(command, "--exclude-kernel", options.excluded_kernels, "PATTERN", "Not these kernels");
  add_repeatable(command, "--library-path", options.library_paths, "GLOB",
                 "Source that is not yours: its lines count as your call's");
}

void add_rule_options(CLI::App& command, RuleOptions& options) {
  const CLI::Validator rules = suggesting(analysis::choose_rules({}, {}));
  add_repeatable(command, "--rule", options.rules, "RULE", "Only these rules")->delimiter(',')->check(rules);
  add_repeatable(command, "--ignore", options.ignored, "RULE", "Not these rules")->delimiter(',')->check(rules);
}

void add_output_option(CLI::App& command, std::string& output) {
  command.add_option("-o,--output", output, "Write here, not to stdout")->type_name("FILE");
}

void add_output_options(CLI::App& command, ShowOptions& options, const std::vector<std::string>& formats) {
  command.add_option("--format", options.format, "Default: text")->type_name("FORMAT")->check(CLI::IsMember(formats));
  add_output_option(command, options.output);
}

void add_show_options(CLI::App& command, ShowOptions& options) {
  add_output_options(command, options,
                     {"text", "summary", "brief", "json", "csv", "markdown", "sarif", "html", "baseline", "perfetto",
                      "chrome", "gpuscout", "instcount", "instcount-json"});
  add_fail_on_option(command, options.fail_on);
  command
      .add_option_function<int>(
          "--top", [&options](int count) { options.top = count; }, "Kernels shown; default: 10 in text, else all")
      ->type_name("N")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""));
  command.add_flag("--instructions", options.instructions, "Add the annotated listing");
  command.add_option("--lines", options.lines, "Add the listing of these source lines")->type_name("FILE:A-B");
  command.add_option("--by", options.by, "Show this roll-up in full")
      ->type_name("GROUP")
      ->check(CLI::IsMember({"block", "loop", "line", "class", "slice", "sm", "role", "op", "caller", "range"}));
}

void add_probe_options(CLI::App& command, ProbeOptions& options) {
  const char* group = "For checking warpsight itself";
  command.add_flag("--every-block", options.every_block, "Measure every block, and derive nothing")->group(group);
  command.add_option("--count-in", options.means, "The cheapest place that probes may count in")
      ->type_name("PLACE")
      ->check(CLI::IsMember({"registers", "memory", "stack"}))
      ->group(group);
}

}  // namespace warpsight::cli
