// The command line of Intel's instcount, for CUDA and OpenCL programs.
#include "formats/instcount/writer.h"

#include "cli/shared.h"
#include "collect/session/recording.h"
#include "formats/terminal.h"

namespace warpsight::cli {
namespace {

struct InstcountOptions {
  bool without_lanes = false;
  bool json = false;
  bool per_tile = false;
  std::vector<uint32_t> runs;
  KernelOptions kernels;
};

void keep_runs(const std::vector<uint32_t>& runs, profile::Kernel& kernel) {
  if (!kernel.listing.is_counted()) return;
  std::erase_if(kernel.measured.slices, [&](const profile::Slice& slice) {
    return !slice.launch || std::ranges::count(runs, *slice.launch - 1) == 0;
  });
  std::set<uint64_t> kept;
  for (profile::Instruction& one : kernel.listing.instructions) one.counts.emplace();
  for (const profile::Slice& slice : kernel.measured.slices) {
    kept.insert(*slice.launch);
    for (size_t index = 0; index < slice.counts.size(); ++index)
      *kernel.listing.instructions[index].counts += slice.counts[index];
  }
  kernel.measured.collected["counts"].launches = kept.size();
}

void drop_lanes(profile::Kernel& kernel) {
  for (profile::Instruction& one : kernel.listing.instructions) {
    if (one.counts) one.counts = {one.counts->warps};
  }
  for (profile::Slice& slice : kernel.measured.slices) {
    for (profile::Counts& counts : slice.counts) counts = {counts.warps};
  }
}

// instcount's formats have no place for these. They come first, so that the report is the end of the output.
void print_gaps(const profile::Profile& profile) {
  for (const profile::Kernel& kernel : profile.kernels) {
    for (const auto& [measurement, collection] : kernel.measured.collected) {
      if (!collection.reason.empty())
        fmt::print(
            stderr, "{}\n",
            formats::printable(fmt::format("note: {}, {}: {}", kernel.display_name, measurement, collection.reason)));
    }
  }
  for (const auto& [code, message] : profile.diagnostics) {
    if (!profile.complete || code == "spirv-counts") fmt::print(stderr, "note: {}\n", formats::printable(message));
  }
}

int run_instcount(const InstcountOptions& options, const std::vector<std::string>& program) {
  if (program.empty()) throw Error("instcount takes a program to run: warpsight instcount ./app");
  const formats::View view = make_view("report", options.kernels, {.format = "instcount"});
  profile::Profile profile = session::record({.command = program,
                                              .filter = {options.kernels.kernels, options.kernels.excluded_kernels},
                                              .user_code = view.user_code,
                                              .every_launch = true,
                                              .twins = {},
                                              .slicing = {options.json || !options.runs.empty(), options.per_tile},
                                              .stall_period_exponent = 0});
  for (profile::Kernel& kernel : profile.kernels) {
    if (!options.runs.empty()) keep_runs(options.runs, kernel);
    if (options.without_lanes) drop_lanes(kernel);
  }
  const std::string text =
      options.json ? formats::instcount_json(profile, view) : formats::instcount_text(profile, view);
  // Scripts read all of stderr as JSON.
  if (!options.json || !profile.complete) print_gaps(profile);
  std::fwrite(text.data(), 1, text.size(), stderr);
  return profile.run.value_or(profile::Run()).exit_status;
}

}  // namespace

std::vector<std::string> take_instcount_program(std::vector<std::string>& arguments) {
  const std::set<std::string_view> with_value = {"--kernel-run", "--kernel", "--exclude-kernel", "--library-path"};
  size_t own = 1;
  while (own < arguments.size() && arguments[own].starts_with('-') && arguments[own] != "--")
    own += with_value.contains(arguments[own]) ? 2 : 1;
  own = std::min(own, arguments.size());
  std::vector<std::string> program(arguments.begin() + own + (own < arguments.size() && arguments[own] == "--" ? 1 : 0),
                                   arguments.end());
  arguments.resize(own);
  return program;
}

Command add_instcount(CLI::App& app, const std::vector<std::string>& program) {
  const auto options = std::make_shared<InstcountOptions>();
  CLI::App& command =
      *app.add_subcommand("instcount", "Run a program, and print its counts to stderr as Intel's instcount does");
  command.set_version_flag("--version", "warpsight " WARPSIGHT_VERSION, "Show the version");
  command.add_flag("--disable-simd", options->without_lanes, "Leave out the lanes");
  command.add_flag("--json-output", options->json, "Print JSON, with each launch apart");
  command.add_flag("--per-tile-collection", options->per_tile, "One listing for each multiprocessor");
  command.add_option("--kernel-run", options->runs, "Only this launch of each kernel, from 0")
      ->type_name("N")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(CLI::Range(0U, session::Slicing::most_launches - 1).description(""));
  add_kernel_options(command, options->kernels);
  return {&command, [options, &program] { return run_instcount(*options, program); }};
}

}  // namespace warpsight::cli
