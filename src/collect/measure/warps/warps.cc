#include "collect/measure/warps/warps.h"

#include <numeric>

#include "base/text.h"
#include "collect/measure/built_in.h"
#include "collect/measure/requests.h"
#include "collect/measure/warps/sm_clock.h"
#include "collect/plugin/answers.h"

namespace warpsight::measure {
namespace {

// `launch.sms` has only the clocks so far.
void add_spread(profile::WarpTimeline& launch) {
  Answer lives;
  const uint64_t origin = add_times(launch, std::nullopt, lives);
  std::vector<tool::Result> results(1);
  results[0] = {.probe = tool::record_lifetime(),
                .launches = lives.launches,
                .count = lives.count,
                .passes = std::move(lives.passes),
                .seats = std::move(lives.seats),
                .timed_launches = std::move(lives.timed_launches)};
  builtin::WarpsTool tool;
  const Totals totals = fold_built_in(tool, {}, results, nullptr);
  const auto whole = [&](const std::string& name) { return static_cast<uint64_t>(std::min(totals.at(name), 0x1p63)); };
  launch.multiprocessors = whole("multiprocessors");
  launch.spread = {totals.at("waves"), totals.at("tail"), totals.at("idle"), totals.at("imbalance"),
                   totals.at("achieved_occupancy")};
  launch.median_block_ns = whole("median_block_ns");
  launch.slowest_block_ns = whole("slowest_block_ns");
  launch.slowest_block = whole("slowest_block");
  for (profile::SmUse& use : launch.sms) {
    const auto own = [&](const char* name) { return whole(builtin::total_of_sm(use.sm, name)); };
    use.blocks = own("blocks");
    use.warps = own("warps");
    use.start_ns = origin + own("start_ns");
    use.end_ns = origin + own("end_ns");
    use.busy_ns = own("busy_ns");
  }
}

}  // namespace

MarkRequest MarkRequest::parse(const std::string& text) {
  const size_t colon = text.rfind(':');
  const bool is_line = colon != std::string::npos;
  const bool is_hex = !is_line && (text.starts_with("0x") || text.starts_with("0X"));
  const std::string_view digits = std::string_view(text).substr(is_line ? colon + 1 : is_hex ? 2 : 0);
  MarkRequest request{{is_line ? text.substr(0, colon) : ""}, text};
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), request.number, is_hex ? 16 : 10);
  if (failure != std::errc() || end != digits.end() ||
      (is_line ? colon == 0 || request.number == 0 : request.number % binary::instruction_bytes != 0))
    throw Error("--mark takes FILE:LINE or an instruction's offset, such as kernel.cu:40 or 0x1a0, not '{}'", text);
  if (request.file.starts_with("./")) request.file.erase(0, 2);
  return request;
}

std::vector<profile::Mark> find_marks(const KernelView& view, std::span<const MarkRequest> requests) {
  const tool::Kernel code = tool::detail::kernel_from(view.get());
  std::vector<profile::Mark> marks;
  for (const MarkRequest& request : requests) {
    builtin::WarpsTool tool(request);
    for (const tool::Probe& probe : plan_built_in(tool, code)) {
      if (probe.kind == WARPSIGHT_RECORD_TIME)
        marks.push_back({request.label, code.instructions[probe.instruction].offset});
    }
  }
  return marks;
}

std::vector<rewrite::Probe> plan_warps(const sass::Program& program, std::span<const profile::Mark> marks) {
  Requests probes(program);
  for (const profile::Mark& mark : marks) probes.ask(tool::record_time(mark.offset / binary::instruction_bytes));
  probes.ask(tool::record_lifetime());
  return probes.all();
}

int64_t fold_warps(const rewrite::RecordedTimes& recorded, WarpLimits limits, profile::WarpTimeline& launch) {
  const uint64_t warps_per_block =
      round_up(uint64_t{launch.block[0]} * launch.block[1] * launch.block[2], device::warp_size) / device::warp_size;
  launch.warps_launched = warps_per_block * launch.grid[0] * launch.grid[1] * launch.grid[2];
  launch.dropped_passes = recorded.dropped_passes;
  if (recorded.warps.empty() || warps_per_block == 0) return 0;
  std::map<uint32_t, std::vector<rewrite::Moment>> moments;
  uint64_t first_ns = ~uint64_t{0};
  uint64_t last_ns = 0;
  for (const rewrite::WarpLife& life : recorded.warps) {
    std::vector<rewrite::Moment>& of_its_sm = moments[life.sm];
    of_its_sm.insert(of_its_sm.end(), {life.start, life.end});
    first_ns = std::min(first_ns, life.start.ns);
    last_ns = std::max(last_ns, life.end.ns);
  }
  std::map<uint32_t, SmClock> clocks;
  for (auto& [sm, of_it] : moments) clocks.emplace(sm, SmClock(std::move(of_it)));

  // CUPTI's times are converted to the host's clock, by an amount that it does not tell.
  if (launch.start_ns == 0) std::tie(launch.start_ns, launch.end_ns) = std::pair(first_ns, last_ns);
  const uint64_t shift = std::midpoint(launch.start_ns, launch.end_ns) - std::midpoint(first_ns, last_ns);
  launch.warps.reserve(recorded.warps.size());
  for (const rewrite::WarpLife& life : recorded.warps) {
    const SmClock& clock = clocks.at(life.sm);
    const uint64_t start_ns = clock.time_of(life.start);
    launch.warps.push_back({static_cast<uint32_t>(life.index / warps_per_block), life.sm, life.slot,
                            static_cast<uint8_t>(life.index % warps_per_block), start_ns + shift,
                            std::max(start_ns, clock.time_of(life.end)) + shift});
  }
  for (const rewrite::Pass& pass : recorded.passes) {
    const profile::Warp& warp = launch.warps[pass.warp];
    launch.passes.push_back({pass.warp, pass.probe,
                             std::clamp(clocks.at(warp.sm).time_of(pass.clock) + shift, warp.start_ns, warp.end_ns)});
  }
  for (const auto& [sm, clock] : clocks) launch.sms.push_back({.sm = sm, .clock_khz = clock.khz()});
  launch.warps_per_sm = limits.warps_per_sm;
  launch.blocks_per_sm = limits.blocks_per_sm;
  add_spread(launch);
  return static_cast<int64_t>(shift);
}

}  // namespace warpsight::measure
