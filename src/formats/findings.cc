#include "formats/findings.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/text.h"
#include "formats/program.h"

namespace warpsight::formats {
namespace {

constexpr size_t warnings_in_brief = 5;
constexpr size_t findings_for_each_shown_kernel = 3;

bool has_warning(const profile::Kernel* kernel) {
  return !kernel->advice->findings.empty() && kernel->advice->findings.front().severity == "warning";
}

std::string times_faster(double gain) { return fmt::format("{:.{}f}x", gain, gain < 1.2 ? 2 : gain < 10 ? 1 : 0); }

std::string text_of_group(const FindingGroup& group, const SourceLines& sources) {
  const profile::Finding& finding = group.finding;
  const std::string_view evidence = finding.evidence == "static" ? "" : " (measured)";
  std::vector<std::string> lines = {
      fmt::format("  {}  {}  {}  {}", place_of(finding), finding.severity, finding.rule, gain_of(finding)),
      fmt::format("    {}{}", finding.message, evidence)};
  if (const std::string source = sources.text_at({finding.file, finding.line}); !source.empty())
    lines.push_back(fmt::format("    {} |  {}", finding.line, source));
  for (const std::string& remark :
       {inlining_of(finding), others_of(group), finding.depends_on.empty() ? "" : "assumes " + finding.depends_on,
        finding.why_not_tried.empty() ? "" : "not tried: " + finding.why_not_tried}) {
    if (!remark.empty()) lines.push_back("    " + remark);
  }
  lines.push_back("    " + finding.fix);
  std::string text;
  for (const std::string& line : lines) text += printable(line.substr(0, line.find_last_not_of(' ') + 1)) + "\n";
  return text;
}

std::string gain_together(const profile::Profile& profile, std::string_view name) {
  const auto kernel = std::ranges::find(profile.kernels, name, &profile::Kernel::display_name);
  if (kernel == profile.kernels.end() || !kernel->advice->measured_speedup) return "";
  return fmt::format("  ({} faster when its fixes were tried together)",
                     times_faster(*kernel->advice->measured_speedup));
}

}  // namespace

std::optional<uint64_t> saved_ns(const profile::Kernel& kernel, const profile::Finding& finding) {
  if (!finding.speedup() || kernel.main_launches() == nullptr) return std::nullopt;
  const auto ns = static_cast<double>(kernel.main_launches()->estimated_total_ns());
  return std::llround(ns * (1 - 1 / std::max(*finding.speedup(), 1.0)));
}

// Instances of one template have one fingerprint, which stands in for a missing line. A launch is a kernel's own.
Cause cause_of(const profile::Finding& finding) {
  const bool is_of_launch = finding.rule == "partial-wave" || finding.rule == "low-occupancy";
  return {finding.rule, finding.file.empty() || is_of_launch ? finding.fingerprint : finding.file, finding.line,
          finding.severity};
}

std::vector<FindingGroup> group_findings(std::span<const profile::Kernel> kernels) {
  std::vector<const profile::Kernel*> advised;
  for (const profile::Kernel& kernel : kernels) {
    if (kernel.advice) advised.push_back(&kernel);
  }
  if (!advised.empty() && !advised.front()->measured.launches) std::ranges::stable_partition(advised, has_warning);
  std::vector<FindingGroup> groups;
  std::map<Cause, size_t> places;
  for (const profile::Kernel* kernel : advised) {
    for (const profile::Finding& finding : kernel->advice->findings) {
      const auto [place, is_new] = places.try_emplace(cause_of(finding), groups.size());
      if (is_new) groups.push_back({finding, {}, kernel->origin});
      std::vector<std::string>& names = groups[place->second].kernels;
      if (names.empty() || names.back() != kernel->display_name) names.push_back(kernel->display_name);
    }
  }
  return groups;
}

std::vector<FindingGroup> all_findings(const profile::Profile& profile, const View& view) {
  std::vector<FindingGroup> groups = group_findings(view.kernels_of(profile));
  if (!profile.program) return groups;
  auto place = program_comes_first(profile) ? groups.begin() : groups.end();
  for (const profile::Finding& finding : profile.program->findings)
    place = groups.insert(place, {finding, {"the program"}}) + 1;
  return groups;
}

std::string text_program_findings(const profile::Program& program, const SourceLines& sources, bool brief) {
  std::string text;
  for (const profile::Finding& finding : program.findings) {
    if (!brief || finding.severity == "warning") text += text_of_group({finding}, sources);
  }
  return text;
}

std::string place_of(const profile::Finding& finding) {
  if (finding.offsets.empty() && finding.line == 0)
    return finding.inline_stack.empty() ? "the program" : host_place(finding.inline_stack.front());
  return !finding.file.empty() ? short_place({finding.file, finding.line})
                               : fmt::format("{:#06x}", finding.offsets.front());
}

std::string gain_of(const profile::Finding& finding) {
  if (!finding.estimated_speedup) return "";
  const double gain = *finding.estimated_speedup;
  if (finding.measured_speedup)
    return fmt::format("{} faster when tried (estimated: {})", times_faster(*finding.measured_speedup),
                       times_faster(gain));
  return gain < 1.02 ? "little to gain here" : fmt::format("about {} faster if fixed", times_faster(gain));
}

std::string inlining_of(const profile::Finding& finding) {
  if (finding.inline_stack.size() < 2) return "";
  std::vector<std::string> frames;
  frames.reserve(finding.inline_stack.size());
  for (const binary::SourceFrame& frame : finding.inline_stack) {
    const std::string name = frame.function.substr(0, frame.function.find('<'));
    frames.push_back(fmt::format("{} at {}", name.substr(name.rfind(':') + 1), short_place({frame.file, frame.line})));
  }
  return fmt::format("in {}", fmt::join(frames, ", from "));
}

std::string others_of(const FindingGroup& group) {
  if (group.kernels.size() < 2) return "";
  return fmt::format("also in {}{}", group.kernels[1],
                     group.kernels.size() == 2 ? "" : fmt::format(" and {} more", group.kernels.size() - 2));
}

std::string text_findings(const profile::Profile& profile, const View& view, const SourceLines& sources, bool brief) {
  const std::vector<FindingGroup> groups = group_findings(profile.run ? view.kernels_of(profile) : profile.kernels);
  const size_t most = brief ? warnings_in_brief : view.top ? findings_for_each_shown_kernel * *view.top : groups.size();
  std::string text;
  std::string_view heading;
  size_t shown = 0;
  for (const FindingGroup& group : groups) {
    if (shown == most || (brief && group.finding.severity != "warning")) continue;
    if (std::exchange(heading, group.kernels.front()) != group.kernels.front())
      text += "\n" + printable(heading) + gain_together(profile, heading) + "\n";
    text += text_of_group(group, sources);
    ++shown;
  }
  const auto analysed =
      std::ranges::count_if(profile.kernels, [](const profile::Kernel& kernel) { return kernel.advice.has_value(); });
  if (analysed == 0 || (brief && shown == groups.size())) return text;
  const size_t warnings =
      std::ranges::count(groups, "warning", [](const FindingGroup& group) { return group.finding.severity; });
  return text +
         fmt::format(
             "\n{} and {} in {}{}\n", counted(warnings, "warning"), counted(groups.size() - warnings, "note"),
             counted(profile.run ? std::min<size_t>(analysed, view.kernels_of(profile).size()) : analysed, "kernel"),
             shown == groups.size() || brief
                 ? ""
                 : fmt::format("; {} are shown, and --format markdown or json has all", shown));
}

}  // namespace warpsight::formats
