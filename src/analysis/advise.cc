#include "analysis/advise.h"

#include <fmt/ranges.h>

#include "analysis/findings.h"
#include "analysis/program/program.h"
#include "analysis/relevance.h"
#include "analysis/rules/shared/patterns.h"
#include "analysis/silence.h"
#include "analysis/tool_findings.h"
#include "analysis/tried_gains.h"
#include "analysis/verdict.h"
#include "base/parallel.h"
#include "profile/classes.h"

namespace warpsight::analysis {
namespace {

constexpr size_t most_judged_classes = 8;

profile::Prediction prediction_of(const Analysis& analysis, const Access& access) {
  profile::Prediction prediction{
      describe_address(access, analysis.slice.constants), access.space == sass::Space::shared, access.bytes,
      static_cast<uint32_t>(access.predicted.actual), static_cast<uint32_t>(access.predicted.ideal)};
  uint32_t lowest = access.address();
  for (uint32_t lane = 0; lane < device::warp_size; ++lane) {
    if (is_on(access.lanes, lane) && static_cast<int32_t>(access.addresses[lane] - lowest) < 0)
      lowest = access.addresses[lane];
  }
  for (uint32_t lane = 0; lane < device::warp_size; ++lane) {
    const uint32_t address = access.addresses[lane] - lowest / line_bytes * line_bytes;
    prediction.lane_addresses.push_back(is_on(access.lanes, lane) ? std::optional(address) : std::nullopt);
  }
  if ((access.origins & origin::thread_y) != 0) prediction.depends_on = assumed_block(analysis);
  if (access.hangs_on_arguments)
    prediction.depends_on += prediction.depends_on.empty() ? "the arguments" : ", and the arguments";
  return prediction;
}

void add_listing_notes(const Analysis& analysis, profile::Advice& advice) {
  const Code& code = analysis.code;
  // The lanes of a warp share threadIdx.y and z only if a row of the block is a whole number of warps.
  const bool rows_are_warps = !analysis.warps.block_is_assumed() && analysis.warps.block()[0] % device::warp_size == 0;
  const Origins by_lane = origin::own | (rows_are_warps ? origin::thread_x : origin::thread);
  advice.uniform.resize(code.size());
  for (uint32_t at = 0; at < code.size(); ++at) {
    const auto [first, end] = code.values.defs_of(at);
    const Origins origins = first != end ? analysis.slice.origins[first] : 0;
    const bool decides = code[at].conditional && (analysis.slice.origins_of_inputs(at) & by_lane) == 0;
    advice.uniform[at] =
        first != end ? (origins & by_lane) == 0 && code[at].opcode_class != ir::OpcodeClass::local_memory : decides;
  }
  for (const Access& access : analysis.accesses) {
    // Of a copy's two sides, the global one comes last.
    if (access.predicted.actual != 0 && access.known && (access.is_global() || access.space == sass::Space::shared))
      advice.predictions[code[access.at].offset] = prediction_of(analysis, access);
  }
}

const profile::Device* device_of(const profile::Profile& profile, const profile::Kernel& kernel) {
  if (!profile.run || profile.run->devices.empty()) return nullptr;
  const auto runs_it = [&](const profile::Device& device) { return kernel.arch.starts_with(device.arch); };
  const auto found = std::ranges::find_if(profile.run->devices, runs_it);
  return found == profile.run->devices.end() ? &profile.run->devices.front() : &*found;
}

void judge_other_classes(profile::Kernel& kernel, const sass::Program& program, const Setting& setting) {
  for (size_t index = 1; index < std::min(kernel.measured.classes.size(), most_judged_classes); ++index) {
    profile::LaunchClass& launches = kernel.measured.classes[index];
    if (launches.measured.launches == 0) continue;
    const profile::Kernel alone = profile::as_launched_in(kernel, launches);
    profile::Advice verdict;
    judge(Analysis(alone, program, setting), verdict);
    launches.advice = std::move(verdict);
  }
}

// The kernel with only its first class, where it has figures of other launches too.
std::optional<profile::Kernel> without_other_classes(const profile::Kernel& kernel) {
  if (kernel.measured.classes.empty()) return std::nullopt;
  const profile::LaunchClass& first = kernel.measured.classes.front();
  const bool is_pure = profile::has_counts_of_first_class(kernel) && profile::has_most_stalls(kernel, first);
  return is_pure || first.measured.launches == 0 ? std::nullopt : std::optional(profile::as_launched_in(kernel, first));
}

void note_impossible_rates(profile::Profile& profile) {
  for (const profile::Kernel& kernel : profile.kernels) {
    for (const profile::LaunchClass& launches : kernel.measured.classes) {
      if (!launches.advice || !launches.advice->is_impossible) continue;
      profile.note("impossible-rate",
                   fmt::format("no verdict or gains for {}: {}, which cannot be; this is a fault in warpsight",
                               kernel.display_name, launches.advice->why_no_verdict));
    }
  }
}

}  // namespace

std::vector<RuleSummary> all_rules() {
  std::vector<RuleSummary> summaries;
  for (const Rule& rule : rule_table()) summaries.push_back({rule.name, rule.fires_on});
  return summaries;
}

std::vector<std::string> choose_rules(const std::vector<std::string>& only, const std::vector<std::string>& ignored) {
  std::vector<std::string> names;
  for (const Rule& rule : rule_table()) names.emplace_back(rule.name);
  for (const std::vector<std::string>* given : {&only, &ignored}) {
    for (const std::string& name : *given) {
      if (std::ranges::count(names, name) == 0 && !profile::is_rule_of_a_tool(name))
        throw Error("'{}' is not a rule; they are {}", name, fmt::join(names, ", "));
    }
  }
  std::erase_if(names, [&](const std::string& name) {
    return (!only.empty() && std::ranges::count(only, name) == 0) || std::ranges::count(ignored, name) != 0;
  });
  return names;
}

void advise_kernel(profile::Kernel& kernel, const sass::Program& program, const Request& request,
                   const profile::Device* device, uint32_t stall_period) {
  const Setting setting{request.user_code, device, request.block, request.tuning, stall_period};
  const std::optional<profile::Kernel> alone = without_other_classes(kernel);
  const Analysis analysis(alone ? *alone : kernel, program, setting);
  profile::Advice advice{find_faults(analysis, request.rules, request.user_code)};
  judge(analysis, advice);
  if (!kernel.measured.classes.empty()) judge(analysis, kernel.measured.classes.front().advice.emplace());
  judge_other_classes(kernel, program, setting);
  advice.blames = analysis.blames;
  advice.live_registers.resize(analysis.code.size());
  for (uint32_t at = 0; at < analysis.code.size(); ++at) advice.live_registers[at] = analysis.code.live_registers(at);
  if (request.for_listing) add_listing_notes(analysis, advice);
  kernel.advice = std::move(advice);
  add_tried_gains(kernel);
}

void advise(profile::Profile& profile, const Request& request) {
  profile.rules = request.rules;
  std::vector<std::string> failures(profile.kernels.size());
  parallel_for(profile.kernels.size(), [&](size_t index) {
    profile::Kernel& kernel = profile.kernels[index];
    if (kernel.advice || kernel.listing.instructions.empty() || kernel.arch == "sass") return;
    if (!kernel.is_cuda())
      return void(kernel.advice = profile::Advice{find_faults(Listing(kernel), request.rules, request.user_code)});
    try {
      advise_kernel(kernel, decode_listing(kernel), request, device_of(profile, kernel),
                    profile.run ? profile.run->stall_period : 0);
    } catch (const Error& error) {
      failures[index] = fmt::format("no advice for {}: {}", kernel.display_name, error.what());
    }
  });
  for (std::string& failure : failures) {
    if (!failure.empty()) profile.note("no-advice", std::move(failure));
  }
  note_impossible_rates(profile);
  weigh_against_program(profile);
  withhold_advice_on_libraries(profile, request.user_code, request.chosen_by_name);
  explain_program(profile, request.rules, request.user_code);
  add_tool_findings(profile, request);
  drop_silenced_findings(profile);
}

}  // namespace warpsight::analysis
