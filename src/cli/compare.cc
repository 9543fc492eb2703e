// `warpsight compare`: files of any kind to variants. A binary is read twice, first for its kernels' names and
// architectures, so that only what is to be compared is disassembled.
#include <fmt/ranges.h>

#include "analysis/advise.h"
#include "analysis/compare/sweep.h"
#include "base/pipes.h"
#include "base/text.h"
#include "cli/compare_shared.h"
#include "formats/instcount/reader.h"
#include "profile/load/inspection.h"
#include "profile/store.h"

namespace warpsight::cli {
namespace {

constexpr size_t largest_json_bytes = size_t{1} << 30;

struct CompareOptions : ComparisonOptions {
  std::vector<std::string> files;
  std::vector<std::string> architectures;
  std::vector<uint32_t> block;
  bool resources = false;
  std::string build_options;
};

std::vector<std::string> newest_two_profiles() {
  const std::vector<std::string> found = profiles_here();
  if (found.size() < 2) throw Error("there are not two profiles (*.wsp) in this folder; name the files to compare");
  return {found[1], found[0]};
}

class VariantLoader {
 public:
  explicit VariantLoader(const CompareOptions& options)
      : options_(options),
        advice_{analysis::choose_rules(options.rules.rules, options.rules.ignored),
                profile::UserCode(options.kernels.library_paths)},
        filter_(options.kernels) {
    advice_.block = block_shape(options.block);
    inspection_.user_code = advice_.user_code;
    inspection_.intel.build_options = options.build_options;
    inspection_.choose_architectures(options.architectures);
  }

  std::vector<compare::Variant> load(const std::vector<std::string>& files) {
    std::vector<Input> inputs;
    inputs.reserve(files.size());
    for (const std::string& file : files) inputs.push_back(first_look(file));
    filter_.require_matches();
    if (inspection_.architectures.empty() && options_.show.format == "text" && options_.show.fail_on.empty())
      choose_newest(inputs);
    std::vector<compare::Variant> variants;
    std::map<std::string, size_t> names;
    for (Input& input : inputs) {
      compare::Variant& variant = variants.emplace_back(finish(input));
      variant.command = input.file;
      variant.name = compare::unique_name(input.file, names);
    }
    // That the source has changed since the old build is why there is a new one.
    std::erase_if(variants.front().diagnostics, [](auto& one) { return one.code == "source-changed"; });
    if (std::ranges::all_of(variants, [](auto& variant) { return variant.kernels.empty(); }))
      throw Error("there is no kernel to compare{}",
                  inspection_.architectures.empty() ? "" : " for the architecture asked for");
    return variants;
  }

  std::optional<uint32_t> block_threads() const {
    return advice_.block ? std::optional((*advice_.block)[0] * (*advice_.block)[1] * (*advice_.block)[2])
                         : std::nullopt;
  }

  std::set<std::string> other_architectures;

 private:
  struct Input {
    std::string file;
    compare::Variant variant;  // without advice, unless it was saved with it
    bool is_binary = false;
    std::optional<profile::Profile> profile;
    std::optional<profile::KernelFilter> filter;
  };

  static device::Arch arch_of(const compare::KernelFacts& kernel) {
    return device::Arch::parse(kernel.arch).value_or(device::Arch());
  }

  load::Inspection inspection_of(const std::string& file) const {
    load::Inspection request = inspection_;
    request.files = {file};
    return request;
  }

  Input first_look(const std::string& file) {
    Input input{file};
    const MappedFile content(file);
    const std::string_view text = trim(without_byte_order_mark(as_text(content.bytes())));
    if (instcount::is_report(content.bytes())) {
      input.variant = compare::variant_of(input.profile.emplace(instcount::read_report(file)), advice_.user_code);
    } else if (text.starts_with('{') || text.starts_with('[')) {
      if (text.size() > largest_json_bytes)
        throw Error("{} is larger than 1 GiB; save it with --format baseline", file);
      try {
        input.variant = compare::variant_of_json(text);
      } catch (const Error& error) {
        throw Error("{}: {}", file, error.what());
      }
    } else if (profile::is_profile(content.bytes())) {
      input.variant = compare::variant_of(input.profile.emplace(profile::read_profile(file)), advice_.user_code);
    } else {
      input.is_binary = true;
      input.variant = compare::variant_of(load::inspect(inspection_of(file)), advice_.user_code);
    }
    input.filter = filter_.apply(input.variant);
    return input;
  }

  // The newest that all have code for. If there is none, what each has is compared, with a warning.
  void choose_newest(const std::vector<Input>& inputs) {
    std::map<uint32_t, std::set<const Input*>> having;
    for (const Input& input : inputs) {
      for (const compare::KernelFacts& kernel : input.variant.kernels) having[arch_of(kernel).sm].insert(&input);
    }
    for (const auto& [sm, some] : having) {
      if (some.size() == inputs.size() && having.size() > 1) inspection_.architectures = {{sm}};
    }
    for (const auto& [sm, some] : having) {
      if (!inspection_.architectures.empty() && sm != inspection_.architectures.front().sm)
        other_architectures.insert(device::Arch{sm}.name());
    }
  }

  compare::Variant finish(Input& input) const {
    compare::Variant variant = std::move(input.variant);
    if (input.filter && input.is_binary && !options_.resources) {
      load::Inspection request = inspection_of(input.file);
      request.filter = *input.filter;
      request.listings = ~size_t{0};
      request.analyse = [&](profile::Kernel& kernel, const sass::Program& program) {
        analysis::advise_kernel(kernel, program, advice_);
      };
      input.profile = load::inspect(request);
    }
    if (input.filter && input.profile && !options_.resources) {
      input.filter->apply(input.profile->kernels);
      analysis::advise(*input.profile, advice_);
      variant = compare::variant_of(std::move(*input.profile), advice_.user_code);
    } else if (input.is_binary || input.profile) {
      if (!options_.resources) variant.rules = advice_.rules;  // on the kernels that match, which are none
    }
    std::erase_if(variant.rules, [&](const std::string& rule) {
      return options_.resources || std::ranges::count(advice_.rules, rule) == 0;
    });
    std::erase_if(variant.kernels,
                  [&](const compare::KernelFacts& kernel) { return !inspection_.wants(arch_of(kernel)); });
    // That there is no source to show matters to a report, and not here.
    std::erase_if(variant.diagnostics, [](const profile::Diagnostic& one) { return one.code == "no-source-text"; });
    return variant;
  }

  const CompareOptions& options_;
  analysis::Request advice_;
  SharedFilter filter_;
  load::Inspection inspection_;  // what all binaries are read with
};

int run_compare(const CompareOptions& options) {
  compare::Request request = make_request("compare", options);
  parse_conditions(options.show.fail_on);
  if (options.files.size() == 1) throw Error("compare takes the old file and at least one new one");
  const std::vector<std::string> files = options.files.empty() ? newest_two_profiles() : options.files;
  refuse_to_overwrite(options.show.output, files);
  std::ranges::for_each(files, keep_if_piped);
  VariantLoader loader(options);
  request.block_threads = loader.block_threads();
  compare::Result result = compare::compare_variants(loader.load(files), request);
  if (!loader.other_architectures.empty()) {
    result.note("other-architectures", fmt::format("there is also code for {}; choose with --arch",
                                                   fmt::join(loader.other_architectures, ", ")));
  }
  return conclude(result, request, options);
}

}  // namespace

Command add_compare(CLI::App& app) {
  const auto options = std::make_shared<CompareOptions>();
  CLI::App& command = *app.add_subcommand("compare", "Show what differs between binaries, profiles or saved JSON");
  command.add_option("FILE", options->files, "The old one, then new ones; default: the newest two profiles here");
  add_comparison_options(command, *options);
  add_repeatable(command, "--arch", options->architectures, "ARCH",
                 "Default: the newest in text, all for JSON and gates")
      ->delimiter(',');
  add_block_option(command, options->block);
  command.add_option("--build-options", options->build_options, "For compiling SPIR-V or OpenCL C, such as '-DN=4'")
      ->type_name("TEXT");
  command.add_flag("--resources", options->resources, "Only resources and occupancy: no disassembly");
  return {&command, [options] { return run_compare(*options); }};
}

}  // namespace warpsight::cli
