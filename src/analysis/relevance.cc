#include "analysis/relevance.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/program/events.h"
#include "base/text.h"
#include "profile/libraries.h"

namespace warpsight::analysis {
namespace {

constexpr double least_saved_share = 0.01;
constexpr double least_saved_ns = 20'000;

constexpr double least_sectors_of_a_view = 3;  // over those needed

bool is_a_warning(const profile::Finding& finding) { return finding.severity == "warning"; }

// Empty if the library's caller has no say in it.
std::string_view fix_for_caller(const profile::Finding& finding, std::string_view library) {
  const auto metric = [&](const char* name) { return finding.metrics.contains(name) ? finding.metrics.at(name) : 0; };
  // These take arrays with any strides, and read them as they lie.
  const bool takes_views = library == "PyTorch" || library == "CuPy" || library == "TorchInductor";
  if (finding.rule == "uncoalesced-access" && takes_views && metric("lane_stride") != 0 &&
      metric("sectors_per_request") >= least_sectors_of_a_view * metric("ideal_sectors_per_request"))
    return "If an operand is a transposed or sliced view, lay it out so that the call runs along its last axis.";
  if (finding.rule == "partial-wave" && metric("waves") < 0.25)
    return "The call's shape gives few blocks. Join independent calls into one, or run them in separate streams.";
  return "";
}

void keep_what_a_caller_can_change(std::vector<profile::Finding>& findings, std::string_view library) {
  std::set<std::string> rules;
  std::erase_if(findings, [&](const profile::Finding& one) {
    return !is_a_warning(one) || !one.estimated_speedup || fix_for_caller(one, library).empty() ||
           !rules.insert(one.rule).second;
  });
  for (profile::Finding& finding : findings) {
    finding.severity = "note";
    finding.fix = fix_for_caller(finding, library);
    // It was worked out for a change to the source.
    finding.estimated_speedup.reset();
  }
}

// Null unless it is the user's own code that launches it, and so chose its template's arguments.
const binary::SourceFrame* place_of_instance(const profile::Kernel& kernel, const profile::Profile& profile,
                                             const profile::UserCode& user_code) {
  if (kernel.measured.callers.empty() || contains(kernel.name, "cutlass_") || contains(kernel.name, "cutlass3x"))
    return nullptr;
  const profile::Caller* caller = profile.timeline.caller(kernel.measured.callers.front().caller);
  const binary::SourceFrame* frame = user_code.place_of(caller);
  if (frame == nullptr || !caller->op.empty()) return nullptr;
  const bool is_in_a_package = std::ranges::any_of(std::span(caller->frames.data(), frame), [](auto& inner) {
    return inner.file.ends_with(".py") && !inner.file.ends_with("/torch/_ops.py");
  });
  return is_in_a_package ? nullptr : frame;
}

void keep_what_arguments_decide(std::vector<profile::Finding>& findings, const binary::SourceFrame& instance) {
  std::erase_if(findings, [](const profile::Finding& one) {
    return !one.metrics.contains("advised_stages") && one.rule != "exposed-epilogue";
  });
  for (profile::Finding& finding : findings) {
    if (instance.line == 0) break;
    std::tie(finding.file, finding.line) = std::tie(instance.file, instance.line);
    finding.inline_stack = {instance};
  }
}

void explain_missing_advice(const std::vector<std::string_view>& withheld, bool users_lack_lines,
                            profile::Profile& profile) {
  if (withheld.empty()) return;
  std::vector<std::string_view> names;
  for (const std::string_view library : withheld) {
    if (std::ranges::count(names, library) == 0) names.push_back(library);
  }
  // Nobody can build a library's kernels again with -lineinfo.
  if (!users_lack_lines)
    std::erase_if(profile.diagnostics, [](const profile::Diagnostic& one) { return one.code == "no-line-info"; });
  profile.note("library-kernels", fmt::format("no source advice for {} from {}, whose code is not yours to edit{}",
                                              counted(withheld.size(), "kernel"), fmt::join(names, ", "),
                                              profile.run ? "" : "; --kernel gives it for those that you name"));
}

// The time of the kernel that a moment of the run belongs to, on average: nearly the whole time where one kernel has
// it, and less where it is spread so thin that no one fix could save much of it.
double time_of_typical_kernel(const profile::Profile& profile) {
  double total = 0;
  double squares = 0;
  for (const profile::Kernel& kernel : profile.kernels) {
    const auto time = static_cast<double>(kernel.estimated_total_ns());
    total += time;
    squares += time * time;
  }
  return total == 0 ? 0 : squares / total;
}

// The ids of the kernels that mostly run beside one from another stream, and so are not meant to fill the GPU.
std::set<std::string_view> kernels_in_company(const profile::Timeline& timeline) {
  std::map<std::string_view, int64_t> lead;                                 // of launches in company over those alone
  std::map<std::pair<uint32_t, uint32_t>, const profile::Span*> ends_last;  // by process and device
  std::set<const profile::Span*> overlapping;
  for (const profile::Span& span : timeline.spans) {
    if (!span.is_kernel() || span.name >= timeline.names.size()) continue;
    const profile::Span*& last = ends_last[{span.process, span.device}];
    if (last != nullptr && last->track != span.track && last->end_ns > std::midpoint(span.start_ns, span.end_ns))
      overlapping.insert({last, &span});
    if (last == nullptr || span.end_ns > last->end_ns) last = &span;
    --lead[timeline.names[span.name]];
  }
  for (const profile::Span* span : overlapping) lead[timeline.names[span->name]] += 2;
  std::set<std::string_view> ids;
  for (const auto& [id, launches] : lead) {
    if (launches > 0) ids.insert(id);
  }
  return ids;
}

}  // namespace

void withhold_advice_on_libraries(profile::Profile& profile, const profile::UserCode& user_code, bool by_name) {
  if (!profile.run && by_name) return;
  std::vector<std::string_view> libraries;
  std::set<std::string_view> programs;  // the files that have kernels of the user's
  for (const profile::Kernel& kernel : profile.kernels) {
    if (libraries.emplace_back(profile::library_of(kernel, profile, user_code)).empty()) programs.insert(kernel.origin);
  }
  std::vector<std::string_view> withheld;
  bool users_lack_lines = false;
  for (size_t index = 0; index < libraries.size(); ++index) {
    profile::Kernel& kernel = profile.kernels[index];
    users_lack_lines |= kernel.advice && libraries[index].empty() && kernel.listing.locations.empty();
    if (!kernel.advice || !kernel.is_cuda()) continue;
    const bool is_all_library = !programs.contains(kernel.origin) && !profile::is_header_library(libraries[index]);
    if (!profile.run && (is_all_library || profile::is_library_file(kernel.origin))) continue;
    std::vector<profile::Finding>& findings = kernel.advice->findings;
    // Its time is the wait for other ranks.
    if (is_communication(kernel)) kernel.advice->unexplained_speedup.reset();
    if (const binary::SourceFrame* instance =
            libraries[index] == "CUTLASS" ? place_of_instance(kernel, profile, user_code) : nullptr) {
      keep_what_arguments_decide(findings, *instance);
    } else if (!libraries[index].empty()) {
      keep_what_a_caller_can_change(findings, libraries[index]);
      withheld.push_back(libraries[index]);
    } else if (!kernel.listing.locations.empty() && !user_code.contains(kernel.listing.locations.front().back().file)) {
      std::erase_if(findings, [&](const profile::Finding& one) { return !user_code.contains(one.file); });
    }
  }
  explain_missing_advice(withheld, users_lack_lines, profile);
}

void weigh_against_program(profile::Profile& profile) {
  const double least_ns = std::max(least_saved_share * time_of_typical_kernel(profile), least_saved_ns);
  const std::set<std::string_view> in_company = kernels_in_company(profile.timeline);
  for (profile::Kernel& kernel : profile.kernels) {
    if (!kernel.advice || !kernel.is_cuda() || kernel.estimated_total_ns() == 0) continue;
    for (profile::Finding& finding : kernel.advice->findings) {
      if (finding.rule == "deadlock-risk") continue;
      // A grid is one class's own, where a fault in the code is all launches'.
      const bool is_of_grid = finding.rule == "partial-wave" && kernel.main_launches() != nullptr;
      const uint64_t time_ns = is_of_grid ? kernel.main_launches()->estimated_total_ns() : kernel.estimated_total_ns();
      // Without an estimate, it can save no more than the kernel takes.
      const double saved_ns = static_cast<double>(time_ns) * (1 - 1 / finding.speedup().value_or(INFINITY));
      if (saved_ns < least_ns || (is_of_grid && in_company.contains(kernel.id))) finding.severity = "note";
    }
    std::ranges::stable_partition(kernel.advice->findings, is_a_warning);
  }
}

}  // namespace warpsight::analysis
