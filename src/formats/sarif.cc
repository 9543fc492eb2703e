// SARIF 2.1.0, as code scanning reads it.
#include <filesystem>

#include "analysis/advise.h"
#include "formats/findings.h"
#include "formats/json.h"
#include "formats/tool_figures.h"

namespace warpsight::formats {
namespace {

// Code scanning matches paths from the root of the checkout, which is where the command is run.
Json artifact_of(const std::string& file) {
  const std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  const std::filesystem::path inside =
      path.is_absolute() ? path.lexically_relative(std::filesystem::current_path()) : path;
  const bool is_inside = !inside.empty() && !(path.is_absolute() && *inside.begin() == "..");
  std::string uri = is_inside ? "" : "file://";
  for (const unsigned char byte : (is_inside ? inside : path).string()) {
    const bool is_plain =
        (byte < 0x80 && std::isalnum(byte) != 0) || std::string_view("/-._~").find(byte) != std::string_view::npos;
    uri += is_plain ? std::string(1, byte) : fmt::format("%{:02X}", byte);
  }
  return {{"uri", uri}};
}

// Code scanning drops a result without a file and a line, so that of a binary is put on its first.
Json physical_location(const std::string& file, uint32_t line) {
  return {{"artifactLocation", artifact_of(file)}, {"region", {{"startLine", std::max(line, 1U)}}}};
}

Json result_of(const FindingGroup& group, size_t rule_index) {
  const profile::Finding& finding = group.finding;
  Json location = {{"logicalLocations", Json::array()}};
  location["physicalLocation"] = physical_location(finding.file.empty() ? group.origin : finding.file, finding.line);
  for (const std::string& kernel : std::set(group.kernels.begin(), group.kernels.end()))
    location["logicalLocations"].push_back({{"name", kernel}, {"kind", "function"}});
  std::string text = finding.message;
  for (const std::string& more : {gain_of(finding), finding.depends_on.empty() ? "" : "assumes " + finding.depends_on})
    text += more.empty() ? "" : "; " + more;
  text += finding.fix.empty() ? "." : ". " + finding.fix;
  // In a message, brackets would make a link.
  std::string literal;
  for (const char character : text)
    literal += (character == '[' || character == ']' ? "\\" : "") + std::string(1, character);
  Json result = {{"ruleId", finding.rule},
                 {"ruleIndex", rule_index},
                 {"level", finding.severity},
                 {"message", {{"text", literal}}},
                 {"locations", Json::array({location})}};
  if (!finding.fingerprint.empty()) result["partialFingerprints"] = {{"warpsight/v1", finding.fingerprint}};
  for (size_t index = 0; finding.inline_stack.size() > 1 && index < finding.inline_stack.size(); ++index) {
    const binary::SourceFrame& frame = finding.inline_stack[index];
    result["relatedLocations"].push_back({{"id", index},
                                          {"physicalLocation", physical_location(frame.file, frame.line)},
                                          {"message", {{"text", "in " + frame.function}}}});
  }
  Json& properties = result["properties"] = {{"evidence", finding.evidence}, {"metrics", finding.metrics}};
  set_if_known(properties, "estimated_speedup", finding.estimated_speedup);
  return result;
}

}  // namespace

std::string program_file(std::span<const std::string> command) {
  const auto is_program = [](const std::string& word) {
    std::error_code missing;
    return word.ends_with(".py") || word.starts_with("./") ||
           (!word.starts_with('/') && std::filesystem::is_regular_file(word, missing));
  };
  auto found = std::ranges::find_if(command, is_program);
  if (found == command.end())
    found = std::ranges::find_if(command, [](auto& word) { return !word.empty() && word.find('=') == word.npos; });
  return found == command.end() ? "program" : *found;
}

std::string sarif_report(std::span<const FindingGroup> groups, std::span<const profile::Diagnostic> diagnostics,
                         std::span<const profile::Kernel> kernels, const View& view) {
  Json rules = Json::array();
  std::map<std::string, size_t> indices;
  const auto index_of = [&](std::string_view name, std::string_view description) {
    const auto [entry, is_new] = indices.try_emplace(std::string(name), rules.size());
    if (is_new) rules.push_back({{"id", name}, {"shortDescription", {{"text", description}}}});
    return entry->second;
  };
  for (const analysis::RuleSummary& rule : analysis::all_rules()) index_of(rule.name, rule.fires_on);
  Json results = Json::array();
  for (const FindingGroup& group : groups)
    results.push_back(result_of(group, index_of(group.finding.rule, profile::is_rule_of_a_tool(group.finding.rule)
                                                                        ? "A rule of a tool that was loaded with --tool"
                                                                        : "A condition of --fail-on")));
  Json invocation = {{"executionSuccessful", true}};
  for (const auto& [code, message] : diagnostics)
    invocation["toolExecutionNotifications"].push_back(
        {{"level", "note"}, {"descriptor", {{"id", code}}}, {"message", {{"text", message}}}});
  const Json driver = {{"name", "warpsight"}, {"version", WARPSIGHT_VERSION}, {"rules", rules}};
  Json run = {{"tool", {{"driver", driver}}}, {"invocations", Json::array({invocation})}, {"results", results}};
  if (Json figures = tools_json(kernels, view); !figures.empty()) run["properties"]["kernels"] = std::move(figures);
  return dump({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
               {"version", "2.1.0"},
               {"runs", Json::array({run})}}) +
         "\n";
}

}  // namespace warpsight::formats
