#include "analysis/tool_findings.h"

namespace warpsight::analysis {

void add_tool_findings(profile::Profile& profile, const Request& request) {
  std::set<std::string> tools;
  for (profile::Kernel& kernel : profile.kernels) {
    for (const auto& [measurement, collection] : kernel.measured.collected) {
      if (measurement.starts_with(profile::tool_label_prefix) && collection.status != "skipped")
        tools.insert(measurement.substr(profile::tool_label_prefix.size()));
    }
    for (const profile::ToolReport& report : kernel.measured.tools) {
      tools.insert(report.tool);
      std::vector<profile::Finding>& findings = (kernel.advice ? *kernel.advice : kernel.advice.emplace()).findings;
      std::ranges::copy_if(report.findings, std::back_inserter(findings),
                           [&](const profile::Finding& finding) { return request.wants_tool_rule(finding.rule); });
      std::ranges::stable_partition(findings, [](const profile::Finding& one) { return one.severity == "warning"; });
    }
  }
  for (const std::string& tool : tools) profile.rules.push_back(tool + "/*");
}

}  // namespace warpsight::analysis
