#include "profile/store_tools.h"

#include <algorithm>

namespace warpsight::profile {
namespace {

constexpr const char* tool_schema = R"(
CREATE TABLE tool_figures(kernel INTEGER, tool TEXT, name TEXT, "offset" INTEGER, value REAL, out_of REAL);
CREATE TABLE tool_findings(kernel INTEGER, tool TEXT, rule TEXT, severity TEXT, evidence TEXT, fingerprint TEXT,
                           "offset" INTEGER, file TEXT, line INTEGER, message TEXT, fix TEXT);
)";

ToolReport& report_of(Kernel& kernel, const std::string& tool) {
  const auto found = std::ranges::find(kernel.measured.tools, tool, &ToolReport::tool);
  return found != kernel.measured.tools.end() ? *found : kernel.measured.tools.emplace_back(ToolReport{tool});
}

const Instruction& instruction_for_tool(const Kernel& kernel, uint32_t offset, std::string_view table) {
  const auto found = std::ranges::lower_bound(kernel.listing.instructions, offset, {}, &Instruction::offset);
  require(found != kernel.listing.instructions.end() && found->offset == offset, table);
  return *found;
}

void read_tool_figures(Database& database, Profile& profile) {
  size_t kernel = 0;
  std::string tool;
  std::string name;
  std::optional<uint32_t> offset;
  Figure figure;
  for (Statement rows =
           database.prepare(R"(SELECT kernel, tool, name, "offset", value, out_of FROM tool_figures ORDER BY rowid)");
       rows.next(kernel, tool, name, offset, figure.value, figure.out_of);) {
    require(kernel < profile.kernels.size(), "tool_figures");
    ToolReport& report = report_of(profile.kernels[kernel], tool);
    if (!offset) {
      report.totals.push_back({name, figure});
      continue;
    }
    auto column = std::ranges::find(report.columns, name, &ToolColumn::name);
    if (column == report.columns.end()) column = report.columns.insert(column, {name});
    column->by_offset[instruction_for_tool(profile.kernels[kernel], *offset, "tool_figures").offset] = figure;
  }
}

void read_tool_findings(Database& database, Profile& profile) {
  Statement rows = database.prepare(
      R"(SELECT kernel, tool, rule, severity, evidence, fingerprint, "offset", file, line, message, fix
         FROM tool_findings ORDER BY rowid)");
  size_t index = 0;
  std::string tool;
  Finding finding{.offsets = {0}};
  while (rows.next(index, tool, finding.rule, finding.severity, finding.evidence, finding.fingerprint,
                   finding.offsets.front(), finding.file, finding.line, finding.message, finding.fix)) {
    require(index < profile.kernels.size() && (finding.severity == "warning" || finding.severity == "note"),
            "tool_findings");
    Kernel& kernel = profile.kernels[index];
    const std::optional<uint32_t> location =
        instruction_for_tool(kernel, finding.offsets.front(), "tool_findings").location;
    finding.inline_stack = location ? kernel.listing.locations[*location] : binary::InlineChain();
    report_of(kernel, tool).findings.push_back(finding);
  }
}

}  // namespace

void write_tool_reports(Database& database, const Profile& profile) {
  database.execute(tool_schema);
  Statement figures = database.prepare_insert("tool_figures");
  Statement findings = database.prepare_insert("tool_findings");
  for (size_t kernel = 0; kernel < profile.kernels.size(); ++kernel) {
    for (const ToolReport& report : profile.kernels[kernel].measured.tools) {
      for (const ToolColumn& column : report.columns) {
        for (const auto& [offset, figure] : column.by_offset)
          figures.run(kernel, report.tool, column.name, offset, figure.value, figure.out_of);
      }
      for (const auto& [name, figure] : report.totals)
        figures.run(kernel, report.tool, name, std::optional<uint32_t>(), figure.value, figure.out_of);
      for (const Finding& one : report.findings) {
        findings.run(kernel, report.tool, one.rule, one.severity, one.evidence, one.fingerprint, one.offsets.front(),
                     one.file, one.line, one.message, one.fix);
      }
    }
  }
}

void read_tool_reports(Database& database, Profile& profile) {
  read_tool_figures(database, profile);
  read_tool_findings(database, profile);
}

}  // namespace warpsight::profile
