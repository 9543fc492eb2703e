#include "analysis/analysis.h"

#include "profile/rollup.h"

namespace warpsight::analysis {
namespace {

std::optional<Shape3> stated_block(const profile::Kernel& kernel, const Setting& setting) {
  std::optional<Shape3> block =
      kernel.listing.declared.required_block ? kernel.listing.declared.required_block : setting.block;
  if (const profile::Config* launches = kernel.main_launches()) block = launches->shape.block;
  const auto is_possible = [](uint32_t size) { return size >= 1 && size <= 1024; };
  return block && std::ranges::all_of(*block, is_possible) ? block : std::nullopt;
}

template <class Key>
std::vector<Indices> grouped_by(const Indices& instructions, const Key& key) {
  std::vector<Indices> groups;
  std::map<decltype(key(0)), size_t> places;
  for (const uint32_t at : instructions) {
    const size_t place = places.try_emplace(key(at), groups.size()).first->second;
    groups.resize(std::max(groups.size(), place + 1));
    groups[place].push_back(at);
  }
  return groups;
}

}  // namespace

Analysis::Analysis(const profile::Kernel& kernel, const sass::Program& program, const Setting& setting)
    : code(kernel, program),
      slice(code),
      warps(slice, stated_block(kernel, setting),
            kernel.main_launches() == nullptr ? std::nullopt : std::optional(kernel.main_launches()->shape.grid)),
      launch(kernel, setting.device, warps.block(), setting.tuning),
      workload(slice, warps, launch),
      memory(slice, warps, workload, launch),
      blames(trace_stalls(code, workload)),
      tiles(find_tiles(code, workload, launch, memory)),
      roles(find_roles(code, workload, launch, tiles, blames)),
      costs(slice, workload, launch, memory, blames),
      model(kernel, launch, costs.total(), traffic),
      stall_period(setting.stall_period) {
  std::map<profile::Place, uint32_t> lines;
  for (const binary::InlineChain& chain : kernel.listing.locations) {
    const binary::SourceFrame& frame = setting.user_code.place_of(chain);
    line_of_location_.push_back(lines.try_emplace({frame.file, frame.line}, lines.size()).first->second);
  }
}

double Analysis::per_warp(const Indices& instructions) const {
  double issued = 0;
  for (const uint32_t at : instructions) issued += workload.warps[at];
  return issued / launch.warps();
}

const Access* Analysis::access_at(uint32_t at) const {
  return slice.site_of[at] == Slice::no_slot ? nullptr : &accesses[slice.site_of[at]];
}

bool Analysis::is_chosen_by_data(uint32_t at) const {
  uint32_t block = code.block_of(at);
  for (std::optional<uint32_t> fork = code.dominators.parent(block); fork;
       block = *fork, fork = code.dominators.parent(block)) {
    const uint32_t last = code.graph.blocks[*fork].last();
    const bool may_skip = !code.post_dominators.dominates(block, *fork) || code[last].transfer == ir::Transfer::exit;
    if (may_skip && slice.conditions[*fork] && warps.first().split(last, *slice.conditions[*fork]).follows_data)
      return true;
  }
  return warps.first().split_by_guard(at).follows_data;
}

uint32_t Analysis::line_of(uint32_t at) const {
  if (const std::optional<uint32_t> location = code.kernel.listing.instructions[at].location)
    return line_of_location_[*location];
  return line_of_location_.size() + code.outermost_loop_of(at).value_or(code.nest.loops.size());
}

uint32_t Analysis::busiest_of(const Indices& instructions) const {
  const std::vector<Indices> lines = by_line(instructions);
  const Indices& line = *std::ranges::max_element(lines, {}, [&](const Indices& one) { return per_warp(one); });
  return *std::ranges::max_element(line, {}, [&](uint32_t at) { return workload.warps[at]; });
}

std::vector<Indices> Analysis::by_line(const Indices& instructions) const {
  return grouped_by(instructions, [&](uint32_t at) { return line_of(at); });
}

// Unrolling leaves one loop of the source as several, and some trips in none. They are joined by their lines.
std::vector<Indices> Analysis::by_loop(const Indices& instructions) const {
  std::map<uint32_t, uint32_t> loop_of_line;
  std::map<uint32_t, uint32_t> joined_to;
  for (const uint32_t at : instructions) {
    const std::optional<uint32_t> loop = code.outermost_loop_of(at);
    if (!loop) continue;
    const auto line = loop_of_line.find(line_of(at));
    const uint32_t leader =
        joined_to.try_emplace(*loop, line == loop_of_line.end() ? *loop : line->second).first->second;
    loop_of_line.try_emplace(line_of(at), leader);
  }
  return grouped_by(instructions, [&](uint32_t at) -> std::optional<uint32_t> {
    if (const std::optional<uint32_t> loop = code.outermost_loop_of(at)) return joined_to.at(*loop);
    const auto line = loop_of_line.find(line_of(at));
    return line == loop_of_line.end() ? std::nullopt : std::optional(line->second);
  });
}

}  // namespace warpsight::analysis
