#include "cli/compare_shared.h"

#include <charconv>

#include "analysis/advise.h"
#include "formats/comparison/comparison.h"
#include "formats/html/html.h"
#include "formats/terminal.h"

namespace warpsight::cli {
namespace {

double parse_tolerance(std::string_view text) {
  double number = 0;
  const auto [rest, failure] = std::from_chars(text.begin(), text.end(), number);
  const std::string_view unit(rest, text.end());
  // Nobody means a tolerance of 200% by "2".
  if (unit == "%" || number >= 1) number /= 100;
  const bool is_share = number >= 0 && number < 1;
  if (failure != std::errc() || (!unit.empty() && unit != "%") || !is_share)
    throw Error("--tolerance takes a share below 100%, such as 2% or 0.02, not '{}'", text);
  return number;
}

// As much of each kernel as a filter reads.
std::vector<profile::Kernel> filter_subjects(const compare::Variant& variant) {
  std::vector<profile::Kernel> subjects;
  subjects.reserve(variant.kernels.size());
  for (const compare::KernelFacts& kernel : variant.kernels)
    subjects.push_back({.id = kernel.id, .name = kernel.name, .measured = {.ranges = kernel.ranges}});
  return subjects;
}

bool leaves_a_kernel(const profile::KernelFilter& filter, std::vector<profile::Kernel> kernels) {
  try {
    filter.apply(kernels);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string formatted_comparison(const compare::Result& result, const ShowOptions& show) {
  const formats::ComparisonView view{show.top.value_or(kernels_in_text), show.instructions};
  if (show.format == "json") return formats::json_comparison(result);
  if (show.format == "html") return formats::html_comparison(formats::json_comparison(result));
  if (show.format == "sarif") return formats::sarif_comparison(result);
  if (show.format == "csv") return formats::csv_comparison(result);
  if (show.format == "brief") return formats::brief_comparison(result, view);
  if (show.format == "markdown") return formats::markdown_comparison(result, view);
  return formats::text_comparison(result, view);
}

}  // namespace

void add_fail_on_option(CLI::App& command, std::vector<std::string>& words) {
  add_repeatable(command, "--fail-on", words, "LIST",
                 "Exit with 1 on: warning, regression, incomplete, a rule, or a limit such as 'registers>128'")
      ->delimiter(',');
}

void add_block_option(CLI::App& command, std::vector<uint32_t>& sizes) {
  command.add_option("--block", sizes, "The block shape, where the binary does not state it")
      ->type_name("X,Y,Z")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, 1024).description(""));
}

std::optional<std::array<uint32_t, 3>> block_shape(std::vector<uint32_t> sizes) {
  constexpr uint64_t most_threads = 1024;
  if (sizes.empty()) return std::nullopt;
  if (sizes.size() > 3) throw Error("--block takes X, X,Y or X,Y,Z");
  sizes.resize(3, 1);
  if (const uint64_t threads = uint64_t{sizes[0]} * sizes[1] * sizes[2]; threads > most_threads)
    throw Error("--block gives {} threads, and a block has at most {}", threads, most_threads);
  return std::array{sizes[0], sizes[1], sizes[2]};
}

void add_comparison_options(CLI::App& command, ComparisonOptions& options) {
  add_output_options(command, options.show, {"text", "brief", "markdown", "json", "csv", "sarif", "html"});
  add_fail_on_option(command, options.show.fail_on);
  command.add_option("--tolerance", options.tolerance, "Times within this are the same; default: 1%")
      ->type_name("SHARE");
  add_repeatable(command, "--pair", options.pairs, "OLD=NEW", "Compare these kernels, whatever their names");
  command.add_option("--top", options.show.top, "Kernels shown in text and Markdown; default: 10")
      ->type_name("N")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""));
  command.add_flag("--instructions", options.show.instructions, "Show the whole diff of the code");
  add_kernel_options(command, options.kernels);
  add_rule_options(command, options.rules);
}

compare::Conditions parse_conditions(const std::vector<std::string>& words) {
  return compare::Conditions::parse(words, analysis::choose_rules({}, {}));
}

compare::Request make_request(std::string kind, const ComparisonOptions& options) {
  compare::Request request{std::move(kind), parse_tolerance(options.tolerance)};
  for (const std::string& pair : options.pairs) request.pairs.push_back(compare::NamedPair::parse(pair));
  return request;
}

SharedFilter::SharedFilter(const KernelOptions& options) : options_(options) {
  const profile::KernelFilter well_formed(options.kernels, options.excluded_kernels);
}

std::optional<profile::KernelFilter> SharedFilter::narrow_to(const compare::Variant& variant) {
  const std::vector<profile::Kernel> kernels = filter_subjects(variant);
  seen_.insert(seen_.end(), kernels.begin(), kernels.end());
  std::vector<std::string> patterns = options_.kernels;
  std::erase_if(patterns, [&](const std::string& pattern) { return !leaves_a_kernel({{pattern}, {}}, kernels); });
  profile::KernelFilter filter(patterns, options_.excluded_kernels);
  if ((patterns.empty() && !options_.kernels.empty()) || !leaves_a_kernel(filter, kernels)) return std::nullopt;
  return filter;
}

std::optional<profile::KernelFilter> SharedFilter::apply(compare::Variant& variant) {
  std::optional<profile::KernelFilter> filter = narrow_to(variant);
  std::vector<profile::Kernel> kernels = filter ? filter_subjects(variant) : std::vector<profile::Kernel>();
  if (filter) filter->apply(kernels);
  std::set<std::pair<std::string_view, std::string_view>> kept;
  for (const profile::Kernel& kernel : kernels) kept.emplace(kernel.name, kernel.id);
  std::erase_if(variant.kernels, [&](const auto& kernel) { return !kept.contains({kernel.name, kernel.id}); });
  return filter;
}

void SharedFilter::require_matches() const {
  std::vector<profile::Kernel> kernels = seen_;
  if (!kernels.empty()) profile::KernelFilter(options_.kernels, options_.excluded_kernels).apply(kernels);
}

int conclude(compare::Result& result, const compare::Request& request, const ComparisonOptions& options) {
  result.gate = compare::apply_gate(parse_conditions(options.show.fail_on), result, request);
  const ShowOptions& show = options.show;
  write_output(show.output, formatted_comparison(result, show));
  // The log of a job should say why it failed, wherever the result went.
  if (show.format != "text" || !show.output.empty()) {
    for (const compare::Variant& variant : result.variants) {
      if (variant.failure.empty()) continue;
      const std::string cause = variant.failure.substr(0, variant.failure.find('\n'));
      fmt::print(stderr, "{}\n", formats::printable(fmt::format("{} failed: {}", variant.name, cause)));
    }
    fmt::print(stderr, "{}", formats::text_gate(result.gate));
  }
  if (show.format == "csv") {
    for (const profile::Diagnostic& diagnostic : result.diagnostics)
      fmt::print(stderr, "note: {}\n", formats::printable(diagnostic.message));
  }
  const bool all_ran = std::ranges::all_of(result.variants, [](auto& variant) { return variant.failure.empty(); });
  return all_ran && result.gate.failures.empty() ? 0 : gate_failed_status;
}

std::string gate_failures(const std::vector<std::string>& words, const profile::Profile& profile,
                          const profile::UserCode& user_code, std::optional<std::array<uint32_t, 3>> block) {
  if (words.empty()) return "";
  compare::Variant variant = compare::variant_of(profile, user_code);
  variant.name = "this input";
  const compare::Gate gate = compare::apply_gate(
      parse_conditions(words), variant, block ? std::optional((*block)[0] * (*block)[1] * (*block)[2]) : std::nullopt);
  return formats::text_gate(gate);
}

int gate_status(const std::string& failures) {
  fmt::print(stderr, "{}", failures);
  return failures.empty() ? 0 : gate_failed_status;
}

}  // namespace warpsight::cli
