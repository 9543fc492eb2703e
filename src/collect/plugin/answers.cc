#include "collect/plugin/answers.h"

#include "collect/measure/kernel_view.h"
#include "profile/rollup.h"

namespace warpsight::measure {
namespace {

std::string why_not_collected(const profile::Kernel& kernel, const std::string& measurement) {
  const auto found = kernel.measured.collected.find(measurement);
  return found != kernel.measured.collected.end() && !found->second.reason.empty() ? found->second.reason
                                                                                   : "no launch of it was probed";
}

Answer answer_with_times(const rewrite::Probe& probe, const profile::Kernel& kernel, std::string_view label) {
  if (kernel.measured.timelines.empty()) return {why_not_collected(kernel, "warps")};
  const profile::Mark wanted{std::string(label), kernel.listing.instructions[probe.instruction].offset};
  const size_t mark = std::ranges::find(kernel.measured.marks, wanted) - kernel.measured.marks.begin();
  if (probe.kind == rewrite::Probe::Kind::time && mark == kernel.measured.marks.size())
    return {"its twin had no such probe"};
  Answer answer;
  for (const profile::WarpTimeline& launch : kernel.measured.timelines)
    add_times(launch, probe.kind == rewrite::Probe::Kind::time ? std::optional(mark) : std::nullopt, answer);
  return answer;
}

WarpsightSample public_sample(const rewrite::AddressSample& recorded, const WarpsightProbe& request,
                              const WarpsightInstruction& instruction) {
  if (request.kind == WARPSIGHT_RECORD_REGISTER) return sample_of_base(recorded, 0);
  const uint32_t space = instruction.accesses[request.access].space;
  if (request.kind == WARPSIGHT_RECORD_ADDRESS_BASE) return sample_of_base(recorded, space);
  rewrite::AddressSample whole = recorded;
  whole.lanes &= (uint64_t{1} << instruction.addresses[request.access].lanes) - 1;
  for (uint32_t& address : whole.addresses) address += instruction.addresses[request.access].offset;
  return sample_of_base(whole, space);
}

Answer answer_from_records(const Question& question, const WarpsightInstruction& instruction,
                           const profile::Counts& counts, const ProbeRecords& records, uint64_t launches) {
  const rewrite::Probe& probe = question.probe;
  const auto found = records.by_probe.find(probe);
  if (found == records.by_probe.end() || found->second.launches != launches)
    return {records.why_left_out.empty() ? "its twin had no such probe" : records.why_left_out};
  if (!probe.is_sampled()) {
    if (found->second.count > counts.lanes_on)
      return {"its count failed its check: more lanes passed than were tested"};
    return {"", launches, found->second.count, counts.lanes_on};
  }
  if (found->second.samples.empty() && counts.lanes_on != 0) return {"no sample of it was drawn"};
  Answer answer{"", launches, counts.warps};
  for (const rewrite::AddressSample& sample : found->second.samples)
    answer.samples.push_back(public_sample(sample, question.request, instruction));
  return answer;
}

}  // namespace

WarpsightSample sample_of_base(const rewrite::AddressSample& recorded, uint32_t space) {
  WarpsightSample sample{recorded.lanes};
  for (uint32_t lane = 0; lane < device::warp_size; ++lane) {
    if ((recorded.lanes >> lane & 1) == 0) continue;
    sample.values[lane] = recorded.addresses[lane];
    sample.spaces[lane] = space == WARPSIGHT_GENERIC ? public_space(recorded.spaces[lane]) : space;
  }
  return sample;
}

uint64_t add_times(const profile::WarpTimeline& launch, std::optional<size_t> mark, Answer& answer) {
  if (launch.warps.empty()) return 0;
  const uint64_t origin = std::ranges::min(launch.warps, {}, &profile::Warp::start_ns).start_ns;
  std::map<uint32_t, uint32_t> clocks_khz;
  for (const profile::SmUse& use : launch.sms) clocks_khz[use.sm] = use.clock_khz;
  const auto add = [&](const profile::Warp& warp, uint64_t ns) {
    answer.passes.push_back({static_cast<uint32_t>(answer.launches), warp.block, warp.number, warp.sm, ns - origin,
                             warp.start_ns - origin, warp.end_ns - origin});
    answer.seats.push_back({warp.slot, clocks_khz[warp.sm]});
  };
  if (mark) {
    for (const profile::MarkPass& pass : launch.passes) {
      if (pass.mark == *mark) add(launch.warps[pass.warp], pass.time_ns);
    }
  } else {
    for (const profile::Warp& warp : launch.warps) add(warp, warp.start_ns);
  }
  answer.timed_launches.push_back({{launch.grid[0], launch.grid[1], launch.grid[2]},
                                   {launch.block[0], launch.block[1], launch.block[2]},
                                   launch.multiprocessors,
                                   launch.warps_per_sm,
                                   launch.blocks_per_sm});
  ++answer.launches;
  answer.count = answer.passes.size();
  return origin;
}

Answer answer(const Question& question, const WarpsightKernel& code, const profile::Kernel& kernel,
              const ProbeRecords& records, std::string_view label) {
  using enum rewrite::Probe::Kind;
  const rewrite::Probe& probe = question.probe;
  if (!question.refusal.empty()) return {question.refusal};
  if (probe.records_times()) return answer_with_times(probe, kernel, label);
  const profile::Instruction& instruction = kernel.listing.instructions[probe.instruction];
  if (!instruction.counts) return {why_not_collected(kernel, "counts")};
  const uint64_t launches = kernel.measured.collected.at("counts").launches;
  if (probe.is_sampled() || probe.reads_register())
    return answer_from_records(question, *code.instructions[probe.instruction], *instruction.counts, records, launches);
  if (const auto own = records.by_probe.find(probe); own != records.by_probe.end() && own->second.launches == launches)
    return {"", launches, own->second.count};
  if (probe.kind == warps) return {"", launches, instruction.counts->warps};
  if (probe.kind == lanes) return {"", launches, instruction.counts->lanes};
  if (probe.kind == lanes_on) return {"", launches, instruction.counts->lanes_on};
  if (instruction.counts->warps == 0) return {"", launches};
  const profile::Branch* branch = profile::entry_at(kernel.measured.branches, instruction.offset);
  if (branch == nullptr) return {"the instruction is no branch"};
  const std::optional<uint64_t>& count = probe.kind == divergent ? branch->divergent : branch->taken;
  return count ? Answer{"", launches, *count} : Answer{"no probe can tell where lanes go at this branch"};
}

}  // namespace warpsight::measure
