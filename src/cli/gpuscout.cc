// GPUscout's command line. docs/migrating.md says what each of its flags comes to here.
#include <sstream>

#include "base/pipes.h"
#include "base/text.h"
#include "cli/profile_file.h"
#include "cli/shared.h"
#include "collect/measure/counters/replays.h"
#include "collect/measure/stalls/stalls.h"
#include "collect/session/gpu_check.h"
#include "collect/session/recording.h"
#include "formats/gpuscout/result.h"
#include "formats/terminal.h"
#include "profile/load/inspection.h"

namespace warpsight::cli {
namespace {

constexpr const char* gpuscout_folder = "tmp-gpuscout";
constexpr const char* usual_hotspots = "10";

struct GpuscoutOptions {
  std::string executable;
  std::string cubin;
  std::string arguments;
  std::string type = "nvidia";
  std::optional<std::string> kernels;
  std::optional<std::string> analyses;
  bool dry_run = false;
  bool verbose = false;
  bool json = false;
  size_t hotspots = 0;
};

std::vector<std::string> gpuscout_list(std::string_view option, const std::optional<std::string>& list) {
  std::vector<std::string> items;
  if (!list) return items;
  for (const std::string_view item : split(*list, ',')) {
    if (items.emplace_back(trim(item)).empty()) throw Error("{} takes a list such as a,b,c, not '{}'", option, *list);
  }
  return items;
}

// A pattern is looked for anywhere in the demangled name, unless it is a mangled name or can only be one of ours.
profile::KernelFilter gpuscout_filter(const GpuscoutOptions& options) {
  std::vector<std::string> patterns = gpuscout_list("--kernels", options.kernels);
  for (std::string& pattern : patterns) {
    if (!pattern.starts_with("_Z") && !pattern.starts_with('*') && !pattern.starts_with("regex:"))
      pattern.insert(0, "regex:");
  }
  return {patterns, {}};
}

profile::Profile inspect_for_gpuscout(const GpuscoutOptions& options, size_t listings) {
  const Path executable = options.executable;
  const Path beside = executable.parent_path() / ("cubin-" + executable.filename().string());
  const Path file = !options.cubin.empty()            ? Path(options.cubin)
                    : std::filesystem::exists(beside) ? beside
                                                      : executable;
  return load::inspect(
      {.files = {file}, .filter = gpuscout_filter(options), .newest_only = true, .listings = listings});
}

// Counters replay kernels, so they take a run of their own.
void add_counters_of_another_run(const session::Recording& first, profile::Profile& profile) {
  if (const session::CheckResult check = session::check_counters({});
      !check.passed && contains(check.text, "cannot read counters")) {
    const auto [code, message] = session::explain_denial(session::counters_name, check.text);
    return profile.note_gap(code, message);
  }
  try {
    profile::Profile replayed = session::record({.command = first.command,
                                                 .filter = first.filter,
                                                 .counts = false,
                                                 .twins = {},
                                                 .stall_period_exponent = 0,
                                                 .counters = true,
                                                 .metrics = {"smsp__warps_active.sum"}});
    for (profile::Kernel& kernel : profile.kernels) {
      const auto same = std::ranges::find(replayed.kernels, kernel.id, &profile::Kernel::id);
      if (same == replayed.kernels.end()) continue;
      kernel.measured.counters = std::move(same->measured.counters);
      kernel.measured.collected[session::counters_name] = same->measured.collected[session::counters_name];
    }
    for (const auto& [code, message] : replayed.diagnostics) profile.note(code, message);
    profile.complete &= replayed.complete;
  } catch (const Error& error) {
    profile.note_gap("no-counters", fmt::format("no metrics: {}", error.what()));
  }
}

profile::Profile measure_for_gpuscout(const GpuscoutOptions& options) {
  std::set<std::string> in_cubin;
  if (!options.cubin.empty()) {
    for (const profile::Kernel& kernel : inspect_for_gpuscout(options, 0).kernels) in_cubin.insert(kernel.name);
  }
  session::Recording recording{{std::filesystem::absolute(options.executable)}, gpuscout_filter(options)};
  std::istringstream words(options.arguments);
  for (std::string word; words >> word;) recording.command.push_back(word);
  recording.counts = recording.rerun = recording.twins.samples_addresses = !options.dry_run;
  if (options.dry_run) recording.stall_period_exponent = 0;
  profile::Profile profile = session::record(recording);
  if (!in_cubin.empty()) std::erase_if(profile.kernels, [&](auto& kernel) { return !in_cubin.contains(kernel.name); });
  if (profile.kernels.empty()) throw Error("{} launched no kernel that is in {}", options.executable, options.cubin);
  if (options.hotspots != 0 && options.hotspots < profile.kernels.size()) {
    profile.kernels.resize(options.hotspots);
    std::vector<std::string> ids(options.hotspots);
    std::ranges::transform(profile.kernels, ids.begin(), [](auto& kernel) { return "id:" + kernel.id; });
    recording.filter = {ids, {}};
  }
  if (!options.dry_run && profile.run->exit_status == 0) add_counters_of_another_run(recording, profile);
  return profile;
}

int run_gpuscout(const GpuscoutOptions& options) {
  if (options.type == "amd") throw Error("-t amd is not supported: warpsight does not work with AMD GPUs");
  const bool runs = !options.dry_run || options.hotspots != 0;
  if (!runs) keep_if_piped(options.executable);
  keep_if_piped(options.cubin);
  if (std::error_code missing; std::filesystem::is_fifo(path_to_read(options.executable), missing))
    throw Error("-e {}: a pipe cannot be run; name a file", options.executable);
  if (!std::filesystem::is_regular_file(path_to_read(options.executable)))
    throw Error("-e {}: there is no such file", options.executable);
  analysis::Request request{
      analysis::choose_rules(gpuscout::rules_of_analyses(gpuscout_list("--analysis", options.analyses)), {})};
  request.for_listing = options.verbose;
  if (options.json) std::filesystem::create_directories(gpuscout_folder);
  std::optional<ProfileFile> file;
  if (!options.dry_run) file.emplace("");
  profile::Profile profile = runs ? measure_for_gpuscout(options) : inspect_for_gpuscout(options, ~size_t{0});
  std::string written =
      file ? fmt::format("wrote {}; 'warpsight report' shows it again\n", file->save(profile).string()) : "";
  analysis::advise(profile, request);
  const formats::View view{runs ? "report" : "inspect", std::nullopt, options.verbose};
  write_output("", formats::text_report(profile, view));
  if (options.json) {
    const Path path =
        Path(gpuscout_folder) / fmt::format("result-{}.json", Path(options.executable).filename().string());
    write_output(path, gpuscout::result_json(profile, view));
    written += fmt::format("wrote {}\n", formats::printable(path.string()));
  }
  fmt::print(stderr, "{}", written);
  if (!profile.run || profile.run->exit_status == 0) return 0;
  fmt::print(stderr, "the program exited with status {}\n", profile.run->exit_status);
  return 1;
}

}  // namespace

Command add_gpuscout(CLI::App& app) {
  const auto options = std::make_shared<GpuscoutOptions>();
  CLI::App& command = *app.add_subcommand("gpuscout", "Take GPUscout's command line, and write its JSON");
  command.add_option("-e,--executable", options->executable, "The program")->type_name("FILE")->required();
  command.add_option("-c,--cubin", options->cubin, "Only this cubin's kernels; not needed")->type_name("FILE");
  command.add_option("-a,--args", options->arguments, "The program's arguments, as one word");
  command.add_flag("--dry_run,--dry-run", options->dry_run, "Only read the code; needs no GPU");
  command.add_flag("-v,--verbose", options->verbose, "Add the annotated listing");
  command.add_flag("-j,--json", options->json, "Write tmp-gpuscout/result-PROGRAM.json, for GPUscout-GUI");
  command.add_option("-t,--type", options->type, "Only nvidia is supported")->check(CLI::IsMember({"nvidia", "amd"}));
  CLI::Option* kernels = command
                             .add_option_function<std::string>(
                                 "--kernels", [options](const std::string& list) { options->kernels = list; },
                                 "Kernels with one of these patterns in their names")
                             ->type_name("LIST");
  command
      .add_option_function<std::string>(
          "--analysis", [options](const std::string& list) { options->analyses = list; },
          "Only these of GPUscout's analyses; default: all rules")
      ->type_name("LIST");
  command
      .add_option_function<std::string>(
          "--nsys-hotspot-kernels",
          [options](const std::string& given) {
            const std::string count = given.empty() ? usual_hotspots : given;
            options->hotspots = leading_number(count).value_or(0);
            if (options->hotspots == 0 || count != std::to_string(options->hotspots))
              throw Error("--nsys-hotspot-kernels takes a number from 1, not '{}'", given);
          },
          "The N longest-running kernels; default: 10. Needs no nsys")
      ->type_name("[N]")
      ->expected(0, 1)
      ->excludes(kernels);
  command.add_option("--sm_count", "Ignored: the GPU is asked")->type_name("N");
  command.add_flag("-p,--performance")->description("Ignored: all cores are always used");
  command.add_option("-r,--rga")->group("");  // so that a command for AMD gets as far as its refusal
  return {&command, [options] { return run_gpuscout(*options); }};
}

}  // namespace warpsight::cli
