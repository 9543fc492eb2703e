#include "analysis/facts/roles.h"

#include <ranges>

namespace warpsight::analysis {
namespace {

using sass::Op;
using Blocks = std::deque<bool>;

constexpr double least_share_of_a_wait = 0.02;

bool fills_stage(const sass::Instruction& native) { return native.is(Op::LDGSTS) || is_bulk_load(native); }

class RoleFinder {
 public:
  RoleFinder(const Code& code, const Workload& workload, const Launch& launch)
      : code_(code), workload_(workload), launch_(launch), sources_(code.graph.blocks.size()) {
    for (const uint32_t block : code.order) {
      for (const uint32_t next : code.graph.blocks[block].local_successors) sources_[next].push_back(block);
    }
  }

  // Of those that run.
  Blocks reach(uint32_t first, bool is_forward) const {
    Blocks seen(sources_.size());
    for (std::vector<uint32_t> work = {first}; !work.empty();) {
      const uint32_t block = work.back();
      work.pop_back();
      if (seen[block] || !runs(block)) continue;
      seen[block] = true;
      std::ranges::copy(is_forward ? code_.graph.blocks[block].local_successors : sources_[block],
                        std::back_inserter(work));
    }
    return seen;
  }

  // The blocks that only one role runs, by its name.
  std::map<std::string, Blocks> part() const {
    std::vector<Blocks> ways;
    for (uint32_t loop = 0; loop < code_.nest.loops.size(); ++loop) {
      const uint32_t header = code_.nest.loops[loop].header;
      const auto meets = [&](uint32_t at) {
        return workload_.warps[at] > 0 &&
               (fills_stage(code_.native(at)) || code_.native(at).has(sass::product) || code_.native(at).is(Op::SYNCS));
      };
      const auto does_more = [&](uint32_t at) {
        return workload_.warps[at] > 0 && (code_[at].opcode_class == ir::OpcodeClass::async_copy ||
                                           code_[at].opcode_class == ir::OpcodeClass::tensor ||
                                           code_[at].opcode_class == ir::OpcodeClass::global_memory ||
                                           code_[at].opcode_class == ir::OpcodeClass::shared_memory);
      };
      if (code_.nest.loops[loop].parent || std::ranges::none_of(code_.body_of(loop), meets) ||
          std::ranges::none_of(code_.body_of(loop), does_more))
        continue;
      auto way = std::ranges::find_if(ways, [&](const Blocks& one) { return one[header]; });
      if (way == ways.end()) way = ways.emplace(way, sources_.size());
      for (const bool is_forward : {true, false})
        std::ranges::transform(*way, reach(header, is_forward), way->begin(), std::logical_or());
    }
    std::map<std::string, Blocks> roles;
    for (const Blocks& way : ways) {
      Blocks own(way.size());
      for (size_t block = 0; block < own.size(); ++block)
        own[block] = way[block] && std::ranges::count_if(ways, [&](auto& one) { return one[block]; }) == 1;
      Blocks& joined = roles.try_emplace(name_of(own), own.size()).first->second;
      std::ranges::transform(joined, own, joined.begin(), std::logical_or());
    }
    // Two versions of one loop, which different blocks choose, have one name.
    if (roles.size() < 2) return {{"all warps", Blocks(sources_.size(), true)}};
    return roles;
  }

  // Those that get as far as its loops: a producer's other warps leave early.
  uint32_t warps_of(const Blocks& role) const {
    std::pair<double, double> busiest;  // the instructions that a loop issues, and the warps that enter it
    for (uint32_t loop = 0; loop < code_.nest.loops.size(); ++loop) {
      const uint32_t header = code_.nest.loops[loop].header;
      std::optional<uint32_t> before = code_.dominators.parent(header);
      while (before && code_.nest.loop_of[*before]) before = code_.dominators.parent(*before);
      if (code_.nest.loops[loop].parent || !role[header] || !before) continue;
      double issued = 0;
      for (const uint32_t at : code_.body_of(loop)) issued += workload_.warps[at];
      busiest = std::max(busiest, {issued, workload_.warps[code_.graph.blocks[*before].last()]});
    }
    const double warps = busiest.second;
    return std::lround(std::clamp(warps / launch_.blocks, 1.0, launch_.warps_in_block()));
  }

 private:
  bool runs(uint32_t block) const { return workload_.warps[code_.graph.blocks[block].first] > 0; }

  std::string name_of(const Blocks& own) const {
    const auto has = [&](const auto& test) {
      return std::ranges::any_of(std::views::iota(0U, code_.size()), [&](uint32_t at) {
        return own[code_.block_of(at)] && code_.loop_of(at) && test(code_.native(at));
      });
    };
    if (has([](auto& one) { return one.has(sass::product); })) return "consumer";
    if (has(fills_stage)) return "producer";
    if (has([](auto& one) { return one.is(Op::LDTM); })) return "epilogue";
    if (has([](auto& one) { return one.is(Op::LDS, Op::LDSM); }) &&
        has([](auto& one) { return one.is(Op::FFMA, Op::FADD, Op::FMUL, Op::HFMA2); }))
      return "consumer";
    return has([](auto& one) { return one.is(Op::UTMASTG, Op::STG, Op::UBLKCP); }) ? "epilogue" : "helper";
  }

  const Code& code_;
  const Workload& workload_;
  const Launch& launch_;
  std::vector<std::vector<uint32_t>> sources_;
};

// What a sample's warp was waiting for; empty if it was at work.
std::string_view awaited(const Code& code, const profile::Blame& blame, std::string_view role) {
  const sass::Instruction& stalled = code.native(blame.stalled / binary::instruction_bytes);
  const sass::Instruction& cause = code.native(blame.cause / binary::instruction_bytes);
  if (stalled.has(sass::product) || (stalled.is(Op::WARPGROUP) && blame.reason != "long_scoreboard"))
    return "the tensor cores";
  if (cause.has(sass::Mod::TRYWAIT, sass::Mod::PHASECHK) || stalled.has(sass::Mod::TRYWAIT, sass::Mod::PHASECHK) ||
      blame.reason == "sleeping")
    return role == "producer" ? "a free stage" : role == "epilogue" ? "results" : "data";
  if (blame.reason == "barrier") return "a barrier";
  if (blame.reason != "long_scoreboard" && blame.reason != "lg_throttle") return "";
  return cause.is(Op::LDGSTS, Op::LDGDEPBAR) && role != "producer" ? "data" : "memory";
}

profile::Role role_of(const Code& code, const std::string& name, const Blocks& blocks,
                      std::span<const profile::Blame> blames, bool has_others) {
  std::map<std::string_view, std::map<uint32_t, double>> waits;
  double total = 0;
  for (const profile::Blame& blame : blames) {
    if (!blocks[code.block_of(blame.stalled / binary::instruction_bytes)]) continue;
    total += blame.samples;
    waits[awaited(code, blame, name)][blame.cause] += blame.samples;
  }
  profile::Role role{name};
  for (const auto& [on, causes] : waits) {
    double samples = 0;
    for (const auto& [offset, some] : causes) samples += some;
    if (on.empty() || samples < least_share_of_a_wait * total) continue;
    const char* other = !has_others                               ? ""
                        : on == "data"                            ? "producer"
                        : on == "a free stage" || on == "results" ? "consumer"
                                                                  : "";
    role.waits.push_back({std::string(on), other, samples / total,
                          std::ranges::max_element(causes, {}, [](auto& one) { return one.second; })->first});
  }
  std::ranges::stable_sort(role.waits, std::greater(), &profile::Role::Wait::share);
  return role;
}

void share_out(const Code& code, const RoleFinder& finder, const Tiles& tiles, const Blocks& own,
               std::span<const profile::Blame> blames, Roles& roles) {
  const Blocks before = finder.reach(code.nest.loops[tiles.loop].header, false);
  const Blocks after = finder.reach(code.nest.loops[tiles.loop].header, true);
  // A main loop may have been peeled or split, and a poll lies out of line.
  std::set<uint32_t> main_loops;
  for (const uint32_t at : tiles.products) {
    if (code.loop_of(at)) main_loops.insert(*code.loop_of(at));
  }
  const auto is_main = [&](uint32_t at) {
    const std::optional<uint32_t> loop = code.loop_of(at);
    return code.native(at).has(sass::product) || (loop && main_loops.contains(*loop)) || code.is_in(tiles.loop, at);
  };
  double total = 0;
  for (const profile::Blame& blame : blames) {
    const uint32_t at = blame.stalled / binary::instruction_bytes;
    if (!own[code.block_of(at)]) continue;
    const std::string_view on = awaited(code, blame, "consumer");
    const bool is_fed = on == "data" || on == "memory" || (on == "a barrier" && !roles.are_specialised());
    total += blame.samples;
    (on == "the tensor cores"                                       ? roles.products
     : !after[code.block_of(at)]                                    ? roles.prologue
     : !is_main(at) && (on != "data" || !before[code.block_of(at)]) ? roles.epilogue
     : is_fed                                                       ? roles.data
     : on == "a barrier"                                            ? roles.products
                                                                    : roles.arithmetic) += blame.samples;
  }
  for (double* share : {&roles.prologue, &roles.data, &roles.arithmetic, &roles.products, &roles.epilogue})
    *share /= std::max(total, 1.0);
  for (uint32_t at = 0; at < code.size(); ++at) {
    if (own[code.block_of(at)] && after[code.block_of(at)] && !is_main(at)) roles.epilogue_code.push_back(at);
  }
}

}  // namespace

Roles find_roles(const Code& code, const Workload& workload, const Launch& launch, const std::optional<Tiles>& tiles,
                 std::span<const profile::Blame> blames) {
  const auto meets = [](const sass::Instruction& one) { return one.is(Op::SYNCS); };
  if (!workload.counted || (!tiles && std::ranges::none_of(code.program.native, meets))) return {};
  const RoleFinder finder(code, workload, launch);
  const std::map<std::string, Blocks> parts = finder.part();
  if (parts.size() < 2 && !tiles) return {};
  Roles roles;
  for (const auto& [name, blocks] : parts) {
    profile::Role& role = roles.roles.emplace_back(role_of(code, name, blocks, blames, parts.size() > 1));
    for (profile::Role::Wait& wait : role.waits) {
      if (wait.on == "data" && tiles && !tiles->loads.empty())
        wait.offset = code[std::ranges::max(tiles->loads, {}, [&](uint32_t at) { return workload.warps[at]; })].offset;
    }
    role.warps = parts.size() > 1 ? finder.warps_of(blocks) : std::lround(launch.warps_in_block());
  }
  const auto waiting_for_others = [](const profile::Role& role) {
    double share = role.name == "helper" ? 1 : 0;
    for (const profile::Role::Wait& wait : role.waits) share += wait.for_role.empty() ? 0 : wait.share;
    return share;
  };
  if (parts.size() > 1 && !blames.empty()) std::ranges::min_element(roles.roles, {}, waiting_for_others)->paces = true;
  for (const auto& [name, blocks] : parts) {
    if (tiles && blocks[code.nest.loops[tiles->loop].header]) share_out(code, finder, *tiles, blocks, blames, roles);
  }
  return roles;
}

}  // namespace warpsight::analysis
