#include "tool.h"

#include <warpsight/detail/sm_summary.h>

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

namespace warpsight::builtin {
namespace {

using Lives = std::span<const tool::Pass>;

bool is_from(const tool::Instruction& instruction, const MarkRequest& line) {
  return std::ranges::any_of(instruction.frames, [&](const WarpsightFrame& frame) {
    const std::string_view file = frame.file;
    return frame.line == line.number && (file == line.file || file.ends_with("/" + line.file));
  });
}

bool does_the_work(const tool::Instruction* instruction) {
  const std::string_view kind = instruction->opcode_class;
  const auto has = [](std::string_view text, std::string_view part) { return text.find(part) != text.npos; };
  return !has(kind, "constant") &&
         (has(kind, "memory") || kind == "tensor" || kind == "atomic" || has(instruction->text, "BAR."));
}

// The compiler scatters a line: it hoists constants and addresses, and copies loops. So the line is taken to be in
// its innermost loops, in the block of each that has most of it, at the first instruction that is no mere arithmetic.
std::vector<uint32_t> find_line(const tool::Kernel& kernel, const MarkRequest& line) {
  std::map<uint32_t, std::vector<const tool::Instruction*>> by_block;
  uint32_t deepest = 0;
  for (const tool::Instruction& one : kernel.instructions) {
    if (!kernel.blocks[one.block].reachable || !is_from(one, line)) continue;
    by_block[one.block].push_back(&one);
    deepest = std::max(deepest, kernel.blocks[one.block].loop_depth);
  }
  std::map<uint32_t, std::tuple<bool, size_t, uint32_t>> by_loop;
  for (const auto& [block, members] : by_block) {
    if (kernel.blocks[block].loop_depth != deepest) continue;
    const auto work = std::ranges::find_if(members, does_the_work);
    auto& best = by_loop[kernel.blocks[block].loop];
    best =
        std::max(best, {work != members.end(), members.size(), ~(work != members.end() ? *work : members[0])->index});
  }
  std::vector<uint32_t> found;
  found.reserve(by_loop.size());
  for (const auto& [loop, best] : by_loop) found.push_back(~std::get<2>(best));
  return found;
}

// Takes the first few that have one value of a member.
Lives take_alike(Lives& lives, uint32_t tool::Pass::* member) {
  const auto end = std::ranges::find_if(lives, [&](auto& life) { return life.*member != lives.front().*member; });
  const Lives taken(lives.begin(), end);
  lives = lives.subspan(taken.size());
  return taken;
}

void add_whole(tool::Report& report, const std::string& total, uint64_t value) {
  report.add_to_total(total, static_cast<double>(value));
}

void measure_blocks(Lives lives, tool::Report& report) {
  std::vector<uint64_t> times;
  uint64_t slowest_ns = 0;
  uint32_t slowest = 0;
  while (!lives.empty()) {
    const Lives block = take_alike(lives, &tool::Pass::block);
    const uint64_t time = times.emplace_back(std::ranges::max(block, {}, &tool::Pass::warp_end_ns).warp_end_ns -
                                             std::ranges::min(block, {}, &tool::Pass::ns).ns);
    if (time > slowest_ns) std::tie(slowest_ns, slowest) = std::pair(time, block.front().block);
  }
  const auto middle = times.begin() + std::ssize(times) / 2;
  std::ranges::nth_element(times, middle);
  add_whole(report, "median_block_ns", *middle);
  add_whole(report, "slowest_block_ns", slowest_ns);
  add_whole(report, "slowest_block", slowest);
}

void measure_spread(const SmSummary& summary, const WarpsightTimedLaunch& launch, tool::Report& report) {
  uint64_t busy_ns = 0;
  uint64_t first_to_end_ns = summary.sms.size() < summary.sm_count ? summary.start_ns : summary.end_ns;
  for (const SmRow& row : summary.sms) {
    busy_ns += row.busy_ns;
    first_to_end_ns = std::min(first_to_end_ns, row.end_ns);
  }
  const double span_ns = std::max(1.0, static_cast<double>(summary.span_ns()));
  const double blocks = 1.0 * launch.grid[0] * launch.grid[1] * launch.grid[2];
  add_whole(report, "multiprocessors", summary.sm_count);
  report.add_to_total("waves",
                      launch.blocks_per_sm != 0 ? blocks / launch.blocks_per_sm / summary.sm_count : summary.waves);
  report.add_to_total("tail", static_cast<double>(summary.end_ns - first_to_end_ns) / span_ns);
  report.add_to_total("idle", 1 - static_cast<double>(busy_ns) / span_ns / summary.sm_count);
  report.add_to_total("imbalance", summary.imbalance);
  report.add_to_total("achieved_occupancy", std::min(summary.occupancy, 1.0));
}

std::vector<uint32_t> find_mark(const tool::Kernel& kernel, const MarkRequest& request) {
  if (!request.file.empty()) return find_line(kernel, request);
  const auto found = std::ranges::find(kernel.instructions, request.number, &tool::Instruction::offset);
  if (found == kernel.instructions.end() || !kernel.blocks[found->block].reachable) return {};
  return {found->index};
}

}  // namespace

void WarpsTool::plan(const tool::Kernel& kernel, tool::Plan& plan) {
  plan.ask(tool::record_lifetime());
  if (!mark_) return;
  for (const uint32_t instruction : find_mark(kernel, *mark_)) plan.ask(tool::record_time(instruction));
}

void WarpsTool::fold(const tool::Kernel& /*kernel*/, const std::vector<tool::Result>& results, tool::Report& report) {
  Lives all = results.front().passes;
  if (all.empty()) return;
  const Lives lives = take_alike(all, &tool::Pass::launch);
  const WarpsightTimedLaunch& launch = results.front().timed_launches.at(lives.front().launch);
  detail::SmTally tally;
  for (const tool::Pass& life : lives) tally.add(life.sm, life.block, life.ns, life.warp_end_ns);
  const SmSummary summary = tally.summarize(launch.multiprocessors, launch.warps_per_sm);
  measure_spread(summary, launch, report);
  measure_blocks(lives, report);
  for (const SmRow& row : summary.sms) {
    add_whole(report, total_of_sm(row.sm, "blocks"), row.blocks);
    add_whole(report, total_of_sm(row.sm, "warps"), row.warps);
    add_whole(report, total_of_sm(row.sm, "start_ns"), row.start_ns);
    add_whole(report, total_of_sm(row.sm, "end_ns"), row.end_ns);
    add_whole(report, total_of_sm(row.sm, "busy_ns"), row.busy_ns);
  }
}

}  // namespace warpsight::builtin
