// The command line: how options are spelled, and which exit status each failure gets.
#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "report/terminal.h"

namespace warpsight::cli {
namespace {

constexpr int bad_input_status = 2;
constexpr int own_failure_status = 125;  // for `profile`, whose other statuses are the program's

struct Options {
  KernelOptions kernels;
  ShowOptions show;
  ProbeOptions probes;
  InspectOptions inspect;
  ProfileOptions profile;
  InstrumentOptions instrument;
  std::vector<std::string> profiles;
};

// Each use takes one value, so that the files after it are not taken for more.
CLI::Option* add_repeatable(CLI::App& command, const char* name, std::vector<std::string>& values, const char* type,
                            const char* help) {
  return command.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

void add_kernel_options(CLI::App& command, KernelOptions& options) {
  add_repeatable(command, "--kernel", options.kernels, "PATTERN",
                 "Only these kernels: a glob on the base name, regex:R, range:NAME or id:ID");
  add_repeatable(command, "--exclude-kernel", options.excluded_kernels, "PATTERN", "Not these kernels");
  add_repeatable(command, "--library-path", options.library_paths, "GLOB",
                 "Source that is not yours: its lines count as your call's");
}

void add_output_options(CLI::App& command, ShowOptions& options, const std::vector<std::string>& formats) {
  command.add_option("--format", options.format, "Default: text")->check(CLI::IsMember(formats));
  command.add_option("-o,--output", options.output, "Write here, not to stdout")->type_name("FILE");
}

void add_show_options(CLI::App& command, ShowOptions& options) {
  add_output_options(command, options, {"text", "json", "csv"});
  command
      .add_option_function<int>(
          "--top", [&options](int count) { options.top = count; }, "Kernels shown; default: 10 in text, else all")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""));
  command.add_flag("--instructions", options.instructions, "Add the annotated listing");
  command.add_option("--lines", options.lines, "Add the listing of these source lines")->type_name("FILE:A-B");
  command.add_option("--by", options.by, "Show this roll-up in full")
      ->check(CLI::IsMember({"block", "loop", "line", "class", "slice"}));
}

void add_probe_options(CLI::App& command, ProbeOptions& options) {
  const char* group = "For checking warpsight itself";
  command.add_flag("--every-block", options.every_block, "Measure every block, and derive nothing")->group(group);
  command.add_option("--count-in", options.means, "The cheapest place that probes may count in")
      ->check(CLI::IsMember({"registers", "memory", "stack"}))
      ->group(group);
}

void add_window_options(CLI::App& command, WindowOptions& options) {
  const char* group = "The window: only launches inside it are measured";
  const auto at_least = [](int64_t least) {
    return CLI::Range(least, std::numeric_limits<int64_t>::max()).description("");
  };
  command.add_option("--launch-skip", options.launch_skip, "Leave out each kernel's first N launches")
      ->type_name("N")
      ->check(at_least(0))
      ->group(group);
  command
      .add_option_function<uint64_t>(
          "--launch-count", [&options](uint64_t count) { options.launch_count = count; }, "Then take N of each")
      ->type_name("N")
      ->check(at_least(1))
      ->group(group);
  command.add_option("--range", options.range, "While an NVTX range that matches is open")
      ->type_name("GLOB")
      ->group(group);
  command.add_flag("--profiler-api", options.profiler_api, "From cudaProfilerStart to cudaProfilerStop")->group(group);
  command.add_option("--delay", options.delay, "From this long after the start, such as 30, 500ms or 2m")
      ->type_name("TIME")
      ->group(group);
  command.add_option("--duration", options.duration, "For this long")->type_name("TIME")->group(group);
  command.add_flag("--kill", options.kill, "End the program when the window closes")->group(group);
}

CLI::App& add_profile(CLI::App& app, Options& options) {
  CLI::App& command = *app.add_subcommand("profile", "Run a program once, write a profile, print the summary");
  command.add_option("COMMAND", options.profile.command, "The program and its arguments, after --");
  command.positionals_at_end();
  command
      .add_option("-o,--output", options.profile.output,
                  "Default: warpsight.N.wsp. Expands %r rank, %h host, %p process")
      ->type_name("FILE");
  add_repeatable(command, "--collect", options.profile.collect, "LIST", "Of time, counts and memory; default: all")
      ->delimiter(',');
  command.add_flag("--every-launch", options.profile.every_launch, "Probe every launch, for exact totals");
  command.add_flag("--rerun", options.profile.rerun, "Run twice, untouched and then probed");
  command.add_flag("--per-launch", options.profile.per_launch,
                   "Keep each launch's counts apart; implies --every-launch");
  command.add_flag("--per-sm", options.profile.per_sm, "Keep each multiprocessor's counts apart");
  add_window_options(command, options.profile.window);
  add_kernel_options(command, options.kernels);
  add_probe_options(command, options.probes);
  command.add_option("--save-records", options.profile.save_records, "Keep the agent's raw records too")
      ->type_name("FILE")
      ->group("For checking warpsight itself");
  command.footer("Example: warpsight profile --kernel 'gemm*' -- ./app input.bin");
  return command;
}

CLI::App& add_inspect(CLI::App& app, Options& options) {
  CLI::App& command =
      *app.add_subcommand("inspect", "Show the kernels in a program, library, object, fatbin, cubin or PTX file");
  command.add_option("FILE", options.inspect.files)->required();
  add_repeatable(command, "--arch", options.inspect.architectures, "ARCH", "Default: the newest in text, else all")
      ->delimiter(',');
  add_show_options(command, options.show);
  command.add_flag("--resources", options.inspect.resources, "Only the resource table: no disassembly")
      ->excludes("--instructions", "--lines", "--by");
  add_kernel_options(command, options.kernels);
  command.footer("Example: warpsight inspect ./app --kernel saxpy --instructions");
  return command;
}

CLI::App& add_report(CLI::App& app, Options& options) {
  CLI::App& command = *app.add_subcommand("report", "Show a profile again");
  command.add_option("PROFILE", options.profiles, "Default: the newest in this folder");
  add_show_options(command, options.show);
  add_kernel_options(command, options.kernels);
  command.footer("Example: warpsight report --kernel gemm --lines gemm.cu:40-60");
  return command;
}

CLI::App& add_instrument(CLI::App& app, Options& options) {
  CLI::App& command = *app.add_subcommand("instrument", "Write the counting twin of a cubin");
  command.add_option("CUBIN", options.instrument.cubin)->required();
  command.add_option("-o,--output", options.instrument.output, "The cubin to write")->type_name("FILE")->required();
  command.add_option("--map", options.instrument.map, "Write what each counter holds, as CSV")->type_name("FILE");
  add_kernel_options(command, options.kernels);
  add_probe_options(command, options.probes);
  return command;
}

int run(std::vector<std::string> arguments) {
  CLI::App app("warpsight shows where a GPU program's kernels spend their instructions.", "warpsight");
  app.set_version_flag("--version", "warpsight " WARPSIGHT_VERSION);
  app.require_subcommand(0, 1);
  Options options;
  const CLI::App& profile = add_profile(app, options);
  const CLI::App& report = add_report(app, options);
  const CLI::App& inspect = add_inspect(app, options);
  const CLI::App& instrument = add_instrument(app, options);
  CLI::App& doctor = *app.add_subcommand("doctor", "Show what works on this machine, and how to get the rest");
  add_output_options(doctor, options.show, {"text", "json"});

  // The program's arguments are kept from the parser, which would split "[a,b]" into two.
  std::vector<std::string> command;
  if (!arguments.empty() && arguments.front() == "profile") {
    const auto dashes = std::ranges::find(arguments, "--");
    command.assign(dashes + (dashes == arguments.end() ? 0 : 1), arguments.end());
    arguments.erase(dashes, arguments.end());
  }
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::Success& asked) {
    return app.exit(asked);
  }
  if (profile.parsed()) {
    if (command.empty() == options.profile.command.empty())
      throw Error("profile takes a program to run, after --: warpsight profile -- ./app");
    if (!command.empty()) options.profile.command = command;
    return run_profile(options.profile, options.kernels, options.probes);
  }
  if (report.parsed()) return run_report(options.profiles, options.kernels, options.show);
  if (inspect.parsed()) return run_inspect(options.inspect, options.kernels, options.show);
  if (instrument.parsed()) return run_instrument(options.instrument, options.kernels, options.probes);
  if (doctor.parsed()) return run_doctor(options.show);
  fmt::print(stderr, "{}", app.help());
  return bad_input_status;
}

}  // namespace
}  // namespace warpsight::cli

int main(int count, char** arguments) {
  try {
    return warpsight::cli::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    const bool is_usage = dynamic_cast<const CLI::Error*>(&error) != nullptr;
    std::fprintf(stderr, "warpsight: %s%s\n", warpsight::report::printable(error.what()).c_str(),
                 is_usage ? "; see --help" : "");
    const bool is_profile = count > 1 && std::string_view(arguments[1]) == "profile";
    return is_profile ? warpsight::cli::own_failure_status : warpsight::cli::bad_input_status;
  }
}
