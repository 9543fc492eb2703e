// For a pull request or a job's summary: the kernels, then every finding.
#include "base/text.h"
#include "formats/findings.h"
#include "formats/program.h"
#include "formats/text/passage.h"
#include "formats/tool_figures.h"

namespace warpsight::formats {
namespace {

Passage table_of_kernels(const profile::Profile& profile, const View& view) {
  Passage table{
      Passage::Kind::table,
      {"kernel", "arch", ">launches", ">time", "bound by", ">registers", ">shared", ">stack", ">warnings", ">notes"}};
  for (const profile::Kernel& kernel : view.kernels_of(profile)) {
    const auto count_of = [&](std::string_view severity) {
      return kernel.advice ? grouped(std::ranges::count(kernel.advice->findings, severity, &profile::Finding::severity))
                           : "";
    };
    const binary::Resources& has = kernel.resources;
    table.rows.push_back(
        {kernel.display_name, kernel.arch, kernel.measured.launches ? grouped(kernel.measured.launches->count) : "",
         kernel.measured.launches ? duration(kernel.estimated_total_ns()) : "",
         kernel.advice ? kernel.advice->bound : "", grouped(has.registers), grouped(has.static_shared_bytes),
         has.stack_bytes ? grouped(*has.stack_bytes) : "?", count_of("warning"), count_of("note")});
  }
  return table;
}

}  // namespace

std::string markdown_report(const profile::Profile& profile, const View& view) {
  using enum Passage::Kind;
  const SourceLines sources(profile);
  std::vector<Passage> passages = {table_of_kernels(profile, view)};
  if (const std::string headline = program_headline(profile); !headline.empty()) {
    passages.insert(passages.begin(), {list, {headline}});
    std::ranges::move(program_tables(*profile.program), std::back_inserter(passages));
  }
  if (view.groups_kernels()) passages.push_back(time_groups_table(profile, view.by, view, ~size_t{0}));
  for (const FindingGroup& group : all_findings(profile, view)) {
    const profile::Finding& finding = group.finding;
    passages.push_back({heading,
                        {fmt::format("{}: {} in {}, at {}", finding.severity, finding.rule, group.kernels.front(),
                                     place_of(finding))}});
    if (const std::string source = sources.text_at({finding.file, finding.line}); !source.empty())
      passages.push_back({verbatim, {source}});
    std::vector<std::string> points = {fmt::format("{} ({})", finding.message, finding.evidence),
                                       gain_of(finding),
                                       inlining_of(finding),
                                       others_of(group),
                                       finding.depends_on.empty() ? "" : "assumes " + finding.depends_on,
                                       finding.fix};
    std::erase(points, "");
    passages.push_back({list, std::move(points)});
  }
  std::ranges::move(tools_markdown(view.kernels_of(profile), view, sources), std::back_inserter(passages));
  Passage notes{list};
  if (const size_t omitted = profile.kernels.size() - view.kernels_of(profile).size(); omitted != 0)
    notes.lines.push_back(fmt::format("{} not shown", counted(omitted, "more kernel")));
  for (const profile::Diagnostic& diagnostic : profile.diagnostics) notes.lines.push_back(diagnostic.message);
  if (!notes.lines.empty()) passages.insert(passages.end(), {{heading, {"Notes"}}, notes});
  return markdown_of("warpsight " + view.kind, passages);
}

}  // namespace warpsight::formats
