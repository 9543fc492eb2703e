// A profile in brief: where the time goes, the fixes that matter, and how far each top kernel is from its limit.
#include <fmt/ranges.h>

#include "base/figures.h"
#include "base/text.h"
#include "formats/brief.h"
#include "formats/findings.h"
#include "formats/program.h"
#include "formats/text/classes.h"
#include "profile/libraries.h"

namespace warpsight::formats {
namespace {

constexpr size_t kernels_in_brief = 5;
constexpr size_t ops_in_brief = 4;
constexpr size_t fixes_in_brief = 4;
constexpr size_t longest_name_in_brief = 70;
constexpr double share_that_matters = 0.05;
constexpr double utilization_near_the_limit = 0.6;

class BriefReport {
 public:
  BriefReport(const profile::Profile& profile, const View& view) : profile_(profile), view_(view), sources_(profile) {
    for (const profile::Kernel& kernel : profile.kernels) total_ns_ += kernel.estimated_total_ns();
    kernels_ = view.kernels_of(profile);
    kernels_ = kernels_.first(std::min(kernels_.size(), kernels_in_brief));
  }

  std::string text() {
    add_time();
    add_kernels();
    add_fixes();
    std::vector<std::string> notes;
    notes.reserve(profile_.diagnostics.size());
    for (const profile::Diagnostic& diagnostic : profile_.diagnostics) notes.push_back("note: " + diagnostic.message);
    add(std::move(notes));
    return brief_text(std::move(passages_), closing());
  }

 private:
  void add(std::vector<std::string> lines) {
    if (!lines.empty()) passages_.push_back({Passage::Kind::list, std::move(lines)});
  }

  static std::string name_of(const profile::Kernel& kernel) {
    return shortened(kernel.display_name, longest_name_in_brief);
  }

  double share_of(const profile::Kernel& kernel) const {
    return static_cast<double>(kernel.estimated_total_ns()) / static_cast<double>(std::max<uint64_t>(total_ns_, 1));
  }

  void add_time() {
    std::string line = counted(profile_.kernels.size(), "kernel");
    if (!profile_.run) return add({line + ". Nothing was run, so there are no times and no gains."});
    line += fmt::format(", {} of GPU time", duration(total_ns_));
    if (!profile_.run->devices.empty()) line += " on " + profile_.run->devices.front().name;
    const std::string headline = program_headline(profile_);
    add({fmt::format("{}. {}{}", line, profile_.complete ? "" : "The profile is partial. ", headline)});
    if (!headline.empty()) std::ranges::move(program_tables(*profile_.program), std::back_inserter(passages_));
    if (std::ranges::any_of(profile_.timeline.callers, [](const profile::Caller& one) { return !one.op.empty(); })) {
      Passage ops{Passage::Kind::table, {"op", ">GPU time", "mostly from"}};
      for (const TimeGroup& group : time_groups(profile_, Grouping::op, view_.user_code)) {
        if (ops.rows.size() < ops_in_brief)
          ops.rows.push_back({group.name, duration(group.total_ns), host_place(group.frame)});
      }
      passages_.push_back(std::move(ops));
    }
  }

  static std::string limit_of(const profile::Kernel& kernel) {
    if (kernel.advice && !kernel.advice->bound.empty())
      return fmt::format("bound by {}: {}", kernel.advice->bound, kernel.advice->verdict);
    if (kernel.advice && !kernel.advice->why_no_verdict.empty()) return "no verdict: " + kernel.advice->why_no_verdict;
    const auto counts = kernel.measured.collected.find("counts");
    const bool has_reason = counts != kernel.measured.collected.end() && !counts->second.reason.empty();
    return "no verdict" + (has_reason ? ": " + counts->second.reason : "");
  }

  void add_kernels() {
    std::vector<std::string> lines;
    for (const profile::Kernel& kernel : kernels_) {
      if (!kernel.measured.launches) {
        lines.push_back(fmt::format("{} ({}): {} registers, {} bytes of shared memory, {} of spills", name_of(kernel),
                                    kernel.arch, kernel.resources.registers, kernel.resources.static_shared_bytes,
                                    kernel.resources.spill_store_bytes.value_or(0)));
        continue;
      }
      const std::string_view library = profile::library_of(kernel, profile_, view_.user_code);
      lines.push_back(fmt::format("{}{}: {} of kernel time, {}{} in {}; {}", name_of(kernel),
                                  library.empty() ? "" : fmt::format(" ({}'s)", library), percent(share_of(kernel), 1),
                                  has_probed_time(kernel) ? "<" : "", duration(kernel.estimated_total_ns()),
                                  counted(kernel.measured.launches->count, "launch"), limit_of(kernel)));
    }
    add(std::move(lines));
  }

  void add_fixes() {
    std::vector<FindingGroup> groups = profile_.run ? all_findings(profile_, view_) : group_findings(profile_.kernels);
    std::erase_if(groups, [](const FindingGroup& group) { return group.finding.severity != "warning"; });
    if (groups.empty()) return add({without_fixes()});
    for (size_t index = 0; index < std::min(groups.size(), fixes_in_brief); ++index) {
      const profile::Finding& finding = groups[index].finding;
      const std::string gain = gain_of(finding);
      std::vector<std::string> lines = {
          fmt::format("fix {}: {} at {}, in {}{}", index + 1, finding.rule, place_of(finding),
                      shortened(groups[index].kernels.front(), longest_name_in_brief), gain.empty() ? "" : "; " + gain),
          "  " + finding.message, "  " + finding.fix};
      if (const std::string source = sources_.text_at({finding.file, finding.line}); !source.empty())
        lines.insert(lines.begin() + 1, fmt::format("  {} | {}", finding.line, source));
      add(std::move(lines));
    }
    if (groups.size() > fixes_in_brief) add({"and " + counted(groups.size() - fixes_in_brief, "more warning")});
  }

  // Silence must not read as "all is well" where that is not known.
  std::string without_fixes() const {
    if (!profile_.run) return "No warning. Only a profile can tell whether anything is left to gain.";
    double share_near_limits = 0;
    for (const profile::Kernel& kernel : profile_.kernels) {
      const bool is_judged = kernel.advice && !kernel.advice->bound.empty();
      const bool is_near = is_judged && !kernel.advice->unexplained_speedup &&
                           std::ranges::any_of(kernel.advice->utilization,
                                               [](auto& unit) { return unit.second >= utilization_near_the_limit; });
      share_near_limits += is_near ? share_of(kernel) : 0;
      if (is_near || share_of(kernel) < share_that_matters) continue;
      if (!is_judged) return fmt::format("No warning, but {} has no verdict.", name_of(kernel));
      const std::optional<double> most = kernel.advice->unexplained_speedup;
      return fmt::format("No fix is known, but {} is far from its limit{}.", name_of(kernel),
                         most ? fmt::format(": at most {}x is left to gain", significant(*most, 2)) : "");
    }
    const profile::Phase* steady = profile_.program ? profile_.program->steady() : nullptr;
    if (!program_headline(profile_).empty() && steady->bound != "kernels")
      return "No fix is known, but the kernels are not what a step waits for.";
    return share_near_limits < 1 - 2 * share_that_matters
               ? "No warning. The rest of the time is spread over many small kernels."
               : "Nothing is left to gain by tuning: there is no warning, and the kernels run near their limits. Only "
                 "doing less work would make this faster.";
  }

  std::string closing() const {
    std::vector<std::string> words = {"warpsight", view_.kind};
    for (const std::string& input : view_.inputs) words.push_back(quoted_for_shell(input));
    if (!kernels_.empty()) words.push_back(fmt::format("--kernel id:{} --by line", kernels_.front().id));
    return fmt::format("More: {}", fmt::join(words, " "));
  }

  const profile::Profile& profile_;
  const View& view_;
  SourceLines sources_;
  std::span<const profile::Kernel> kernels_;
  uint64_t total_ns_ = 0;
  std::vector<Passage> passages_;
};

}  // namespace

std::string brief_report(const profile::Profile& profile, const View& view) {
  return BriefReport(profile, view).text();
}

}  // namespace warpsight::formats
