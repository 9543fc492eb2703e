#include "base/pipes.h"
#include "cli/compare_shared.h"
#include "formats/instcount/reader.h"
#include "profile/load/inspection.h"
#include "profile/store.h"

namespace warpsight::cli {
namespace {

struct InspectOptions {
  std::vector<std::string> files;
  std::vector<std::string> architectures;
  bool resources = false;
  std::string build_options;
  std::string counts;
  std::vector<uint32_t> block;
  RuleOptions rules;
  KernelOptions kernels;
  ShowOptions show;
};

int run_inspect(const InspectOptions& options) {
  const KernelOptions& kernels = options.kernels;
  const ShowOptions& show = options.show;
  formats::View view = make_view("inspect", kernels, show);
  view.inputs = options.files;
  refuse_to_overwrite(show.output, options.files);
  load::Inspection request{
      {options.files.begin(), options.files.end()}, {kernels.kernels, kernels.excluded_kernels}, view.user_code};
  request.choose_architectures(options.architectures);
  keep_if_piped(options.counts);
  for (const Path& file : request.files) {
    keep_if_piped(file);
    if (profile::is_profile(MappedFile(file).bytes()))
      throw Error("{} is a profile; 'warpsight report' shows it", file.string());
  }
  request.newest_only =
      show.format == "text" || show.format == "brief" || show.format == "summary" || show.format == "gpuscout";
  const bool needs_listings = !options.resources && (show.format != "csv" || view.instructions || !show.by.empty());
  // Which kernels have the lines asked for is not known until they are listed.
  if (needs_listings) request.listings = view.top && !view.lines ? *view.top : ~size_t{0};
  // A gate and a baseline cover all kernels and architectures, however few are shown.
  if (!show.fail_on.empty() || show.format == "baseline") {
    request.newest_only = false;
    if (!options.resources) request.listings = ~size_t{0};
  }
  analysis::Request wanted = advice_request(options.rules, view, show);
  wanted.block = block_shape(options.block);
  wanted.chosen_by_name = !kernels.kernels.empty();
  request.analyse = [&](profile::Kernel& kernel, const sass::Program& program) {
    analysis::advise_kernel(kernel, program, wanted);
  };
  request.analyse_all = !show.top;
  request.intel.build_options = options.build_options;
  // The table of kernels needs no disassembly, so it need not wait for that.
  std::string shown;
  if (show.format == "text" && show.output.empty() && !view.lines && options.counts.empty()) {
    request.before_long_work = [&](const profile::Profile& resources) {
      shown = formats::text_report(resources, view);
      shown.resize(shown.find("\n\n") + 1);
      write_output("", shown);
    };
  }
  profile::Profile profile = load::inspect(request);
  if (!options.counts.empty()) {
    refuse_to_overwrite(show.output, {options.counts});
    instcount::join_report(options.counts, profile);
  }
  if (request.listings != 0) analysis::advise(profile, wanted);
  const std::string failures = gate_failures(show.fail_on, profile, view.user_code, wanted.block);
  if (shown.empty()) {
    show_profile(std::move(profile), view, show);
  } else {
    const std::string whole = formats::text_report(profile, view);
    write_output("", std::string_view(whole).substr(whole.starts_with(shown) ? shown.size() : 0));
  }
  return gate_status(failures);
}

}  // namespace

Command add_inspect(CLI::App& app) {
  const auto options = std::make_shared<InspectOptions>();
  CLI::App& command = *app.add_subcommand("inspect",
                                          "Show the kernels in a program, library, object, fatbin, cubin or PTX file, "
                                          "or an Intel zebin, SPIR-V or OpenCL C");
  command.add_option("FILE", options->files)->required();
  add_repeatable(command, "--arch", options->architectures, "ARCH", "Default: the newest in text, else all")
      ->delimiter(',');
  add_show_options(command, options->show);
  command.add_flag("--resources", options->resources, "Only the resource table: no disassembly")
      ->excludes("--instructions", "--lines", "--by");
  add_block_option(command, options->block);
  add_rule_options(command, options->rules);
  command.add_option("--build-options", options->build_options, "For compiling SPIR-V or OpenCL C, such as '-DN=4'")
      ->type_name("TEXT");
  command
      .add_option("--counts", options->counts, "A report of instcount, whose counts rank an Intel binary's findings")
      ->type_name("FILE")
      ->excludes("--resources");
  add_kernel_options(command, options->kernels);
  return {&command, [options] { return run_inspect(*options); }};
}

}  // namespace warpsight::cli
