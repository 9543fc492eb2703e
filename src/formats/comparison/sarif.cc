// What a comparison has for code scanning, as findings.
#include "base/text.h"
#include "formats/comparison/comparison.h"
#include "formats/findings.h"

namespace warpsight::formats {
namespace {

std::string file_of_variant(const compare::Result& result, const std::string& name) {
  const auto variant = std::ranges::find(result.variants, name, &compare::Variant::name);
  const std::string& command = variant == result.variants.end() ? name : variant->command;
  if (result.kind == "compare") return command;
  const std::vector<std::string_view> words = split(command, ' ');
  return program_file(std::vector<std::string>(words.begin(), words.end()));
}

}  // namespace

std::string sarif_comparison(const compare::Result& result) {
  std::vector<FindingGroup> groups;
  std::map<std::tuple<std::string, std::string, uint32_t, std::string>, size_t> index_of;
  // A template's line is one place to look, however many kernels were made from it.
  const auto add = [&](const profile::Finding& finding, const compare::KernelFacts* kernel,
                       const std::string& variant) {
    const std::string name = kernel != nullptr ? kernel->display_name : "all kernels";
    const auto [entry, is_new] = index_of.try_emplace(
        {finding.rule, finding.file, finding.line, finding.file.empty() ? variant + name : ""}, groups.size());
    if (is_new) groups.push_back({finding, {}, file_of_variant(result, variant)});
    groups[entry->second].kernels.push_back(name);
  };
  for (const compare::Failure& failure : result.gate.failures) {
    profile::Finding finding = failure.finding.value_or(profile::Finding{
        .rule = failure.condition, .evidence = "static", .file = failure.place.file, .line = failure.place.line});
    finding.severity = "error";
    if (!failure.finding) {
      finding.message = failure.kernel == nullptr ? failure.message
                                                  : fmt::format("{} ({}): {}", failure.kernel->display_name,
                                                                failure.kernel->arch, failure.message);
    }
    add(finding, failure.kernel, failure.variant.empty() ? result.variants.back().name : failure.variant);
  }
  for (const compare::Comparison& one : result.comparisons) {
    for (const profile::Finding& finding : one.findings_added)
      add(finding, one.kernels.new_kernel, one.new_variant->name);
  }
  return sarif_report(groups, result.diagnostics);
}

}  // namespace warpsight::formats
