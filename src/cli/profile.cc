#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/compression.h"
#include "cli/profile_file.h"
#include "cli/shared.h"
#include "record/recording.h"
#include "report/terminal.h"

namespace warpsight::cli {
namespace {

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

record::Recording make_recording(const ProfileOptions& options, const KernelOptions& kernels,
                                 const ProbeOptions& probes) {
  for (const std::string& measurement : options.collect) {
    if (measurement != "time" && measurement != "counts" && measurement != "memory")
      throw Error("--collect: this version has time, counts and memory, not '{}'", measurement);
  }
  const auto collects = [&](std::string_view measurement) {
    return std::ranges::count(options.collect, measurement) != 0;
  };
  // Samples of addresses are scaled to the counts.
  record::Recording recording{options.command,
                              {kernels.kernels, kernels.excluded_kernels},
                              profile::UserCode(kernels.library_paths),
                              collects("counts") || collects("memory"),
                              options.every_launch || options.per_launch,
                              options.rerun,
                              twin_options(probes),
                              {options.per_launch, options.per_sm},
                              make_window(options.window)};
  recording.twins.samples_addresses = collects("memory");
  if (!recording.counts && (options.per_launch || options.per_sm))
    throw Error("--per-launch and --per-sm need counts among what to --collect");
  return recording;
}

}  // namespace

int run_profile(const ProfileOptions& options, const KernelOptions& kernels, const ProbeOptions& probes) {
  Buffer journal;
  record::Recording recording = make_recording(options, kernels, probes);
  if (!options.save_records.empty()) recording.journal = &journal;
  const ProfileFile file(options.output);
  const profile::Profile profile = record::record(recording);
  const Path name = file.save(profile);
  if (recording.journal != nullptr) write_file(options.save_records, compress_zstd(journal));

  fmt::print(stderr, "\n{}\nwrote {}{}; 'warpsight report' shows more\n",
             report::text_summary(profile, make_view("report", kernels, {})), report::printable(name.string()),
             profile.complete ? "" : ", which is partial");
  return profile.run.value_or(profile::Run()).exit_status;
}

}  // namespace warpsight::cli
