#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "base/compression.h"
#include "cli/profile_block.h"
#include "cli/profile_file.h"
#include "cli/shared.h"
#include "collect/session/ranks.h"
#include "collect/session/recording.h"
#include "formats/terminal.h"
#include "formats/text/classes.h"

namespace warpsight::cli {
namespace {

struct WindowOptions {
  uint64_t launch_skip = 0;
  std::optional<uint64_t> launch_count;
  std::string range;
  bool profiler_api = false;
  std::string delay;
  std::string duration;
  bool kill = false;
};

struct ProfileOptions {
  std::vector<std::string> command;
  std::vector<std::string> command_line;  // warpsight's own, from "profile" on
  std::string output;
  std::vector<std::string> collect;
  std::vector<std::string> metrics;
  std::vector<std::string> marks;
  std::vector<std::string> tools;
  std::optional<uint64_t> stall_period;
  uint32_t timeline_megabytes = session::usual_timeline_megabytes;
  bool every_launch = false;
  bool rerun = false;
  bool tries_fixes = false;
  bool no_source = false;
  bool per_launch = false;
  bool per_sm = false;
  WindowOptions window;
  std::string save_records;
  std::string format = "text";
  std::string block_of;  // the Python that attaches
  KernelOptions kernels;
  ProbeOptions probes;
};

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

uint64_t parse_time_ns(std::string_view option, std::string_view text) {
  constexpr double longest_seconds = 365.0 * 24 * 3600;
  const std::map<std::string_view, double> units = {{"", 1},   {"ms", 0.001}, {"s", 1},
                                                    {"m", 60}, {"min", 60},   {"h", 3600}};
  double number = 0;
  const auto [rest, failure] = std::from_chars(text.begin(), text.end(), number);
  const auto unit = units.find({rest, text.end()});
  if (failure != std::errc() || unit == units.end() || std::isnan(number) || number < 0 ||
      number * unit->second > longest_seconds)
    throw Error("{}: '{}' is not a time of up to a year, such as 30, 1.5s, 500ms, 2m or 1h", option, text);
  return static_cast<uint64_t>(number * unit->second * 1e9);
}

wire::Window make_window(const WindowOptions& options) {
  wire::Window window{options.launch_skip, options.launch_count.value_or(wire::Window::unlimited), options.range,
                      options.profiler_api};
  if (!options.delay.empty()) window.opens_ns = parse_time_ns("--delay", options.delay);
  if (!options.duration.empty()) window.closes_ns = window.opens_ns + parse_time_ns("--duration", options.duration);
  if (options.kill && !options.launch_count && options.range.empty() && !options.profiler_api &&
      options.duration.empty())
    throw Error("--kill needs a window that closes: --launch-count, --range, --profiler-api or --duration");
  window.kill = options.kill;
  return window;
}

// --mark and --metric each bring their measurement with them.
std::set<std::string> measurements_of(const ProfileOptions& options) {
  const std::set<std::string> all = {"time", "stalls", "counts", "memory", "warps", "counters"};
  std::set<std::string> chosen(options.collect.begin(), options.collect.end());
  for (const std::string& measurement : chosen) {
    if (!all.contains(measurement))
      throw Error("--collect has time, stalls, counts, memory, warps and counters, not '{}'", measurement);
  }
  if (!options.marks.empty()) chosen.insert("warps");
  if (!options.metrics.empty()) chosen.insert("counters");
  if (chosen.empty()) return {"stalls", "counts", "memory"};
  chosen.erase("time");
  if (chosen.contains("counters") && chosen.size() > 1)
    throw Error("counters replay kernels, so they are collected alone, or with time");
  return chosen;
}

uint32_t stall_period_exponent(std::optional<uint64_t> cycles) {
  if (!cycles) return session::usual_stall_period_exponent;
  if (!std::has_single_bit(*cycles) || *cycles < 32 || *cycles > uint64_t{1} << 31)
    throw Error("--stall-period takes a power of two from 32 to 2^31, such as 4096, not {}", *cycles);
  return std::countr_zero(*cycles);
}

// What the command line says of the window goes first, and then what the first tool to care says.
void add_tools(const std::vector<std::string>& libraries, session::Recording& recording) {
  if (!libraries.empty() && recording.counters) throw Error("counters replay kernels, so they cannot go with --tool");
  std::set<std::string> names;
  for (const std::string& library : libraries) {
    const auto& tool =
        recording.twins.tools.emplace_back(std::make_shared<measure::UserTool>(library, recording.user_code));
    if (!names.insert(tool->name()).second) throw Error("--tool {}: two tools are named {}", library, tool->name());
    const WarpsightLaunches& wanted = tool->launches();
    recording.counts = true;
    recording.every_launch |= wanted.every != 0;
    recording.warps |= wanted.with_times != 0;
    wire::Window& window = recording.window;
    if (window.launch_skip == 0) window.launch_skip = wanted.skip;
    if (window.launch_count == wire::Window::unlimited && wanted.count != 0) window.launch_count = wanted.count;
  }
}

session::Recording make_recording(const ProfileOptions& options, const KernelOptions& kernels,
                                  const ProbeOptions& probes) {
  const std::set<std::string> measurements = measurements_of(options);
  const auto collects = [&](const char* measurement) { return measurements.contains(measurement); };
  // Samples of addresses are scaled to the counts.
  session::Recording recording{options.command,
                               {kernels.kernels, kernels.excluded_kernels},
                               profile::UserCode(kernels.library_paths),
                               collects("counts") || collects("memory"),
                               options.every_launch || options.per_launch,
                               options.rerun,
                               twin_options(probes),
                               {options.per_launch, options.per_sm},
                               make_window(options.window)};
  recording.twins.samples_addresses = collects("memory");
  recording.stall_period_exponent = collects("stalls") ? stall_period_exponent(options.stall_period) : 0;
  recording.warps = collects("warps");
  recording.timeline_bytes = uint64_t{options.timeline_megabytes} << 20;
  std::set<std::string> labels;
  for (const std::string& mark : options.marks) {
    if (labels.insert(mark).second) recording.twins.marks.push_back(measure::MarkRequest::parse(mark));
  }
  recording.counters = collects("counters");
  recording.metrics = options.metrics;
  add_tools(options.tools, recording);
  if (recording.every_launch && recording.counts && recording.warps && !recording.rerun)
    throw Error("a launch gives either counts or warps, so both of every launch need --rerun");
  if (!recording.counts && (options.per_launch || options.per_sm))
    throw Error("--per-launch and --per-sm need counts among what to --collect");
  if (options.tries_fixes && !recording.counts) throw Error("--try needs counts among what to --collect");
  if (options.tries_fixes) {
    const analysis::Request request = advice_request({}, make_view("report", kernels, {}), {});
    recording.adviser = {recording.user_code, [request](profile::Profile& one) { analysis::advise(one, request); }};
  }
  return recording;
}

// PTX can quote the source.
void remove_source(profile::Profile& profile) {
  profile.sources.clear();
  for (profile::Kernel& kernel : profile.kernels) kernel.listing.ptx.reset();
  std::erase_if(profile.diagnostics, [](const profile::Diagnostic& one) {
    return one.code == "no-source-text" || one.code == "source-changed";
  });
}

void say(std::string_view text) { std::fputs(formats::printable(text).append("\n").c_str(), stderr); }

void print_summary(profile::Profile& profile, const ProfileOptions& options, const Path& file) {
  formats::View view = make_view("report", options.kernels, {});
  view.inputs = {file};
  analysis::advise(profile, advice_request({}, view, {}));
  const std::string text =
      options.format == "brief" ? formats::brief_report(profile, view) : formats::text_summary(profile, view);
  std::fputs(("\n" + text + "\n").c_str(), stderr);
}

// Hundreds of ranks share one terminal, so one summary is enough. Each still says what its own profile lacks.
void save_and_show(profile::Profile& profile, const ProfileOptions& options, ProfileFile& file) {
  Path name;
  try {
    name = file.save(profile);
  } catch (const Error&) {
    print_summary(profile, options, options.output);
    throw;
  }
  const uint32_t rank = session::is_one_of_several_ranks() ? wire::place_in()->rank : 0;
  if (rank == 0) print_summary(profile, options, name);
  for (const profile::Diagnostic& diagnostic : profile.diagnostics) {
    if (rank != 0 && !profile.complete) say(fmt::format("rank {}: {}", rank, diagnostic.message));
  }
  say(fmt::format("wrote {}{}{}; 'warpsight report' shows more", name.string(),
                  profile.complete ? "" : ", which is partial", file.why_renamed()));
  if (rank != 0 || options.format == "brief" || options.rerun || options.every_launch || options.per_launch) return;
  if (const std::string advice = formats::rerun_advice(profile, options.command_line); !advice.empty()) say(advice);
}

int record_and_save(const ProfileOptions& options, pid_t process, std::optional<session::RunningProgram>& program) {
  Buffer journal;
  session::Recording recording = make_recording(options, options.kernels, options.probes);
  if (!options.save_records.empty()) recording.journal = &journal;
  ProfileFile file(options.output, process);
  profile::Profile profile = session::record(recording, &program);
  if (options.no_source) remove_source(profile);
  file.sign(profile);
  save_and_show(profile, options, file);
  if (recording.journal != nullptr) write_file(options.save_records, compress_zstd(journal));
  for (const auto& tool : recording.twins.tools) {
    if (!tool->failure().empty()) throw Error("{}", tool->failure());
  }
  int& status = profile.run.value().exit_status;
  if (!program) return status;
  say("the window has closed, and the program runs on unprofiled");
  status = program->wait();
  program.reset();
  // The user may have moved the file in the meantime.
  if (status != 0 && file.is_still_there()) file.save(profile);
  return status;
}

int profile_block(const ProfileOptions& options) {
  profile::Profile profile = record_block(make_recording(options, options.kernels, options.probes));
  if (options.no_source) remove_source(profile);
  ProfileFile(options.output).save(profile);
  return 0;
}

int run_profile(const ProfileOptions& options) {
  if (!options.block_of.empty()) return profile_block(options);
  const pid_t process = getpid();
  if (session::is_one_of_several_ranks()) session::leave_process_group();
  const session::SignalShield shield;
  std::optional<session::RunningProgram> program;
  try {
    return record_and_save(options, process, program);
  } catch (const Error& error) {
    // A launcher ends the whole job when one rank fails, and a rank that leaves the GPU to the others has not.
    const auto* idle =
        session::is_one_of_several_ranks() ? dynamic_cast<const session::NothingMeasured*>(&error) : nullptr;
    if (idle == nullptr && !program) throw;
    say(fmt::format("warpsight: {}{}", idle != nullptr ? fmt::format("rank {}: ", wire::place_in()->rank) : "",
                    error.what()));
    const int status = program ? program->wait() : idle->status;
    return idle != nullptr ? status : own_failure_status;
  }
}

}  // namespace

Command add_profile(CLI::App& app, const std::vector<std::string>& program,
                    const std::vector<std::string>& command_line) {
  const auto options = std::make_shared<ProfileOptions>();
  CLI::App& command = *app.add_subcommand("profile", "Run a program once, write a profile, print the summary");
  command.add_option("COMMAND", options->command, "The program and its arguments, after --");
  command.positionals_at_end();
  command.add_option("-o,--output", options->output, "Default: warpsight.N.wsp. Expands %r rank, %h host, %p process")
      ->type_name("FILE");
  command.add_option("--format", options->format, "Of the summary; default: text")
      ->type_name("FORMAT")
      ->check(CLI::IsMember({"text", "brief"}));
  command.add_option("--block-of", options->block_of)->group("");
  add_repeatable(command, "--collect", options->collect, "LIST",
                 "Of time, stalls, counts, memory, warps and counters; default: the first four")
      ->check(suggesting({"time", "stalls", "counts", "memory", "warps", "counters"}))
      ->delimiter(',');
  add_repeatable(command, "--metric", options->metrics, "NAME", "One more hardware counter, by Nsight Compute's name")
      ->delimiter(',');
  add_repeatable(command, "--mark", options->marks, "PLACE", "Record when warps pass FILE:LINE, or an offset");
  add_repeatable(command, "--tool", options->tools, "LIB.so", "A tool of your own, written with <warpsight/tool.h>");
  command
      .add_option_function<uint64_t>(
          "--stall-period", [options](uint64_t cycles) { options->stall_period = cycles; },
          fmt::format("Between samples of stalls; default: {}", 1 << session::usual_stall_period_exponent))
      ->type_name("CYCLES");
  command
      .add_option("--timeline-mb", options->timeline_megabytes,
                  fmt::format("GPU memory for warps' times; default: {}", session::usual_timeline_megabytes))
      ->type_name("N")
      ->check(CLI::Range(1, 65536).description(""));
  command.add_flag("--every-launch", options->every_launch, "Probe every launch, for exact totals");
  command.add_flag("--rerun", options->rerun, "Run twice, untouched and then probed");
  command.add_flag("--try", options->tries_fixes, "Time the top findings' fixes on patched twins");
  command.add_flag("--per-launch", options->per_launch, "Keep each launch's counts apart; implies --every-launch");
  command.add_flag("--per-sm", options->per_sm, "Keep each multiprocessor's counts apart");
  command.add_flag("--no-source", options->no_source, "Keep source text and PTX out of the profile");
  add_window_options(command, options->window);
  add_kernel_options(command, options->kernels);
  add_probe_options(command, options->probes);
  command.add_option("--save-records", options->save_records, "Keep the agent's raw records too")
      ->type_name("FILE")
      ->group("For checking warpsight itself");
  return {&command, [options, &program, &command_line] {
            options->command_line = command_line;
            if (program.empty() == options->command.empty())
              throw Error("profile takes a program to run, after --: warpsight profile -- ./app");
            if (!program.empty()) options->command = program;
            return run_profile(*options);
          }};
}

}  // namespace warpsight::cli
