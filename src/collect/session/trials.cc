#include "collect/session/trials.h"

#include "collect/session/assemble.h"
#include "collect/session/twin_maker.h"
#include "target/nvidia/rewrite/patch_code.h"
#include "target/nvidia/rewrite/safe_patch.h"

namespace warpsight::session {
namespace {

constexpr size_t most_findings_tried = 4;
// Of what a patch is to take out. With less, its time would say little of the fix.
constexpr double least_share_patched = 0.7;

double issues_of(const rewrite::Patch& patch, const profile::Kernel& kernel) {
  double issues = 0;
  for (const uint32_t at : patch.instructions())
    issues += static_cast<double>(kernel.listing.instructions[at].counts.value_or(profile::Counts()).warps);
  return issues;
}

}  // namespace

wire::Twin TrialPlanner::twin_with(const rewrite::Patch& patch) const {
  const binary::Resources resources = cubin_->resources(program_.code.parts.front().function);
  return describe_twin(*cubin_, program_,
                       rewrite::patch_kernel(program_, resources, shape_.dynamic_shared_bytes, patch));
}

wire::Twin TrialPlanner::start(const wire::TrialStart& request, const ProcessRecords& process) {
  const FunctionRecord& record = process.functions.at(request.function);
  tried_ = {request.function};
  shape_ = request.shape;
  try {
    if (!record.cubin || !record.probes) throw Error("it has no twin to count it with");
    cubin_ = record.cubin;
    program_ = sass::decode(binary::read_kernel_code(*cubin_, record.function()), disassembler_);
    const rewrite::EchoPlan plan = rewrite::plan_trials(*cubin_, program_);
    wire::Twin untouched = twin_with({});
    untouched.echo.steering_reads.assign(plan.steering_reads.begin(), plan.steering_reads.end());
    untouched.echo.writes.assign(plan.writes.begin(), plan.writes.end());
    return untouched;
  } catch (const Error& error) {
    tried_.trials.push_back({.shape = shape_, .refusal = error.what()});
    return {};
  }
}

profile::Kernel TrialPlanner::advised_kernel(wire::TrialQuestion question, const ProcessRecords& process) const {
  const FunctionRecord& record = process.functions.at(tried_.function);
  ProcessRecords alone;
  FunctionRecord& copy =
      alone.functions[tried_.function] = {.name = record.name, .cubin = cubin_, .probes = record.probes};
  copy.probes->misplaced_in_echoes.clear();
  copy.images = record.images;
  alone.devices = process.devices;
  const uint64_t ns = question.launch.end_ns - question.launch.start_ns;
  alone.take(wire::Launches{.launches = {question.launch}, .kinds = {{.series = 1}}});
  alone.take(wire::Echo{shape_, 1, ns, false, std::move(question.counters)});
  const std::span run(&alone, 1);
  profile::Profile profile = assemble({run, run, {}, adviser_.user_code, &disassembler_, with_memory_});
  adviser_.advise(profile);
  return std::move(profile.kernels.at(0));
}

wire::TrialTwins TrialPlanner::answer(wire::TrialQuestion question, const ProcessRecords& process) {
  const profile::Kernel kernel = advised_kernel(std::move(question), process);
  wire::TrialTwins twins;
  rewrite::Patch together;
  for (const profile::Finding& finding : kernel.advice ? kernel.advice->findings : std::vector<profile::Finding>()) {
    if (finding.patch.instructions().empty() || twins.patched.size() == most_findings_tried) continue;
    profile::Trial& trial = tried_.trials.emplace_back(profile::Trial{finding.rule, finding.offsets, shape_});
    try {
      const rewrite::Patch patch = rewrite::safe_part_of(finding.patch, *cubin_, program_);
      if (issues_of(patch, kernel) < least_share_patched * issues_of(finding.patch, kernel))
        throw Error("what the patch spoils could reach a branch, a loop's bound or an address");
      twins.patched.push_back(twin_with(patch));
      rewrite::Patch unseen = patch;
      for (const uint32_t at : together.instructions()) unseen.leave_alone(at);
      together.add(std::move(unseen));
    } catch (const Error& error) {
      trial.refusal = error.what();
    }
  }
  // This tells that the kernel was tried.
  if (tried_.trials.empty())
    tried_.trials.push_back({.shape = shape_, .refusal = "the launch that was tried did not have it"});
  if (twins.patched.size() < 2) return twins;
  profile::Trial& trial = tried_.trials.emplace_back(profile::Trial{profile::Trial::of_all, {}, shape_});
  try {
    twins.patched.push_back(twin_with(rewrite::safe_part_of(together, *cubin_, program_)));
  } catch (const Error& error) {
    trial.refusal = error.what();
  }
  return twins;
}

wire::Tried TrialPlanner::finish(const wire::TrialTimes& times) {
  if (!times.failure.empty()) tried_.trials = {{.shape = shape_, .refusal = times.failure}};
  for (size_t next = 1; profile::Trial & trial : tried_.trials) {
    if (trial.refusal.empty())
      std::tie(trial.untouched_ns, trial.patched_ns) = std::pair(times.ns.at(0), times.ns.at(next++));
  }
  return std::exchange(tried_, {});
}

}  // namespace warpsight::session
