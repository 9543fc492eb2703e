#include "formats/gpuscout/result.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "formats/gpuscout/analyses.h"
#include "formats/gpuscout/metrics.h"
#include "target/object/names.h"

namespace warpsight::gpuscout {
namespace {

// The GUI cuts a signature at its first bracket, and loses a kernel if what is left is its name, or nothing.
std::string signature_of(const profile::Kernel& kernel) {
  std::string signature = binary::demangle(kernel.name);
  constexpr std::string_view anonymous = "(anonymous namespace)";
  for (size_t at = 0; (at = signature.find(anonymous)) != std::string::npos;)
    signature.replace(at, anonymous.size(), "{anonymous}");
  return signature == kernel.name ? fmt::format("extern \"C\" {}()", kernel.name) : signature;
}

// The GUI adds each reason's _not_issued samples to the others, which hold them already. So they are left out.
Json stalls_of(const Listing& listing) {
  Json rows = Json::array();
  for (const auto& [offset, reasons] : listing.kernel.measured.stalls) {
    Json counts = Json::array();
    for (const auto& [reason, found] : reasons)
      counts.push_back(Json::array({"smsp__pcsamp_warps_issue_stalled_" + reason, found.samples}));
    rows.push_back({{"line_number", listing.line_of(listing.index_at(offset))},
                    {"pc_offset", fmt::format("{:x}", offset)},
                    {"stalls", std::move(counts)}});
  }
  return rows;
}

}  // namespace

std::vector<std::string> rules_of_analyses(const std::vector<std::string>& names) {
  std::vector<std::string> rules;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(all_analyses(), name, &Analysis::name);
    if (found == all_analyses().end()) {
      std::vector<std::string_view> known(all_analyses().size());
      std::ranges::transform(all_analyses(), known.begin(), &Analysis::name);
      throw Error("'{}' is not an analysis; they are {}", name, fmt::join(known, ", "));
    }
    rules.insert(rules.end(), found->rules.begin(), found->rules.end());
  }
  return rules;
}

std::string result_json(const profile::Profile& profile, const formats::View& view) {
  Json result = {
      {"kernels", Json::object()}, {"analyses", Json::object()}, {"stalls", Json::object()}, {"metrics", nullptr}};
  std::vector<profile::Diagnostic> diagnostics = profile.diagnostics;
  Sources sources(profile);
  std::string sass;
  std::string sass_registers;
  std::string ptx;
  std::set<std::string> signatures;
  for (const profile::Kernel& kernel : view.kernels_of(profile)) {
    if (!kernel.is_cuda() || kernel.listing.instructions.empty()) {
      diagnostics.push_back({"left-out", fmt::format("{} is left out: it has no SASS listing", kernel.display_name)});
      continue;
    }
    // Several may have one name, for different architectures or from different modules.
    const std::string key = result["kernels"].contains(kernel.name) ? kernel.name + "_" + kernel.id : kernel.name;
    std::string signature = signature_of(kernel);
    if (!signatures.insert(signature).second) signature += fmt::format(" [{} {}]", kernel.arch, kernel.id);
    result["kernels"][key] = signature;
    const Listing listing(kernel, key, view.user_code, sources);
    sass += listing.sass;
    sass_registers += listing.sass_registers;
    ptx += listing.ptx;
    result["stalls"][key] = stalls_of(listing);
    if (!kernel.measured.counters.empty()) result["metrics"][key] = metrics_of(kernel);
    for (const Analysis& analysis : all_analyses()) {
      if (std::ranges::find_first_of(analysis.rules, profile.rules) != analysis.rules.end())
        result["analyses"][std::string(analysis.name)][key] = analysis.of(listing);
    }
  }
  if (result["kernels"].empty())
    throw Error("GPUscout's format needs a kernel with its SASS listing, and there is none");
  result["binary_files"] = {{"sass", std::move(sass)},
                            {"sass_registers", std::move(sass_registers)},
                            {"ptx", ptx.empty() ? "" : ptx + sources.ptx_directives()}};
  result["source_files"] = sources.texts();
  result["warpsight"] = formats::new_document("gpuscout", profile.complete, diagnostics);
  return formats::dump(result) + "\n";
}

}  // namespace warpsight::gpuscout
