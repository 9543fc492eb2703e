// A loop that fetches a tile into shared memory, waits for it, and only then computes.
#include "analysis/rules/shared/patterns.h"
#include "analysis/rules/shared/pipelines.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

// Of a trip's computing: with less than this between a load and the wait for it, nothing hides the load.
constexpr double least_overlap = 0.25;
// In cycles. A trip waits for DRAM once, and has two barriers: a kernel that is far longer is slow for another reason.
constexpr double longest_wait_for_each_barrier = 750;
constexpr double least_share_of_waits = 0.1;

class TileLoop {
 public:
  TileLoop(const Analysis& analysis, uint32_t loop)
      : analysis_(analysis), code_(analysis.code), body_(code_.body_of(loop)) {
    for (const uint32_t at : body_) {
      place_of_[at] = work_before_.size() - 1;
      const ir::OpcodeClass kind = code_[at].opcode_class;
      const bool reads_tile = kind == ir::OpcodeClass::shared_memory && code_[at].writes.any();
      reads_tile_ |= reads_tile || kind == ir::OpcodeClass::tensor;
      work_before_.push_back(
          work_before_.back() +
          (reads_tile || is_floating_point(kind) || kind == ir::OpcodeClass::tensor ? analysis.workload.warps[at] : 0));
    }
  }

  Indices exposed_loads() const {
    Indices exposed;
    for (const uint32_t at : body_) {
      const Access* access = analysis_.access_at(at);
      const bool is_bulk = is_bulk_load(code_.native(at));
      if (!reads_tile_ || !analysis_.runs(at) || (!is_bulk && (access == nullptr || !access->reads()))) continue;
      const std::optional<size_t> wait = is_bulk                              ? wait_for_bulk_copy(at)
                                         : access->kind == Access::Kind::copy ? wait_for_copy(at)
                                         : access->is_global()                ? store_of(at)
                                                                              : std::nullopt;
      if (!wait) continue;
      const size_t start = place_of_.at(at);
      const double between = work_before_[*wait] - work_before_[start] + (*wait < start ? work_before_.back() : 0);
      if (between < least_overlap * work_before_.back()) exposed.push_back(at);
    }
    return exposed;
  }

 private:
  // Where what is loaded goes into shared memory, perhaps after a conversion or a mask.
  std::optional<size_t> store_of(uint32_t at, int steps_left = 2) const {
    for (const uint32_t user : code_.consumers(at)) {
      if (!place_of_.contains(user)) continue;
      if (code_.native(user).opcode == sass::Op::STS) return place_of_.at(user);
      if (const std::optional<size_t> further = steps_left > 0 ? store_of(user, steps_left - 1) : std::nullopt)
        return further;
    }
    return std::nullopt;
  }

  // A wait that lets some groups stay in flight is a pipeline.
  std::optional<size_t> wait_for_copy(uint32_t at) const {
    for (size_t step = 1; step < body_.size(); ++step) {
      const size_t place = (place_of_.at(at) + step) % body_.size();
      const sass::Instruction& native = code_.native(body_[place]);
      const sass::Operand* counted = native.operand_of(sass::Operand::Kind::scoreboard);
      if (native.is(sass::Op::DEPBAR) && counted != nullptr && counted->integer == 0)
        return native.last_number() == 0 ? std::optional(place) : std::nullopt;
    }
    return std::nullopt;
  }

  // With several stages, the barrier that is waited on next is an older one than the copy is announced to.
  std::optional<size_t> wait_for_bulk_copy(uint32_t at) const {
    const auto place = body_.begin() + static_cast<ptrdiff_t>(place_of_.at(at));
    const auto announced = std::find_if(std::make_reverse_iterator(place), body_.rend(), [&](uint32_t other) {
      return code_.native(other).is(sass::Op::SYNCS) && code_.native(other).starts_with(sass::Mod::ARRIVE);
    });
    const auto wait =
        std::find_if(place, body_.end(), [&](uint32_t other) { return code_.native(other).has(sass::Mod::TRYWAIT); });
    if (announced == body_.rend() || wait == body_.end() || barrier_of(*announced) != barrier_of(*wait))
      return std::nullopt;
    return wait - body_.begin();
  }

  // The offset in its address, and the values that are added to that.
  std::pair<int32_t, std::vector<ValueId>> barrier_of(uint32_t at) const {
    for (const sass::Operand& operand : code_.native(at).operands) {
      if (operand.kind != sass::Operand::Kind::address) continue;
      std::vector<ValueId> values;
      for (const sass::NamedRegister& named : operand.registers()) {
        if (named.number != named.file->size) values.push_back(code_.values.read(at, (*named.file)[named.number]));
      }
      return {operand.offset, values};
    }
    return {};
  }

  const Analysis& analysis_;
  const Code& code_;
  const Indices& body_;
  std::map<uint32_t, size_t> place_of_;
  std::vector<double> work_before_ = {0};
  bool reads_tile_ = false;
};

std::string fix_for_exposed_load(const Code& code, uint32_t at) {
  const std::string through_registers =
      "Load the next tile into registers before computing on this one, and store it to shared memory afterwards.";
  Fixes fixes = {through_registers, "Raise num_stages to 3 or 4, so that later tiles load while this one is used.",
                 through_registers};
  if (is_bulk_load(code.native(at))) {
    fixes.cuda =
        "Keep a ring of three or four buffers, each with its own barrier, and start each copy that many tiles ahead.";
  } else if (code.native(at).opcode == sass::Op::LDGSTS) {
    fixes.cuda =
        "The copy is asynchronous, but is waited for at once. Start the next tile's, into a second buffer, "
        "before computing on this one, and wait only for the older group.";
  } else if (code.arch.sm >= 80) {
    fixes.cuda =
        "Fetch the next tile while computing on this one: into registers, or with cp.async "
        "(cuda::memcpy_async) into a second buffer, waiting only for the older group.";
  }
  return fixes.in_language_of(code.kernel);
}

// Where the tensor cores' loop is known, so are its stages, and the time that it would take with enough of them.
void add_stages(const Analysis& analysis, Claims& claims) {
  constexpr double least_share_for_data = 0.25;
  const std::optional<double> fed_cycles = cycles_when_fed(analysis);
  if (!fed_cycles) return;
  const Tiles& tiles = *analysis.tiles;
  const profile::Tiling& now = tiles.tiling;
  auto claim = std::ranges::find_if(
      claims, [&](const Claim& one) { return analysis.code.is_in(tiles.loop, one.instructions.front()); });
  if (claim == claims.end()) {
    if (now.stages == 0 || now.stages > 2 || analysis.roles.data < least_share_for_data ||
        analysis.launch.occupancy.blocks_per_sm * now.stages > 6)
      return;
    claim = claims.insert(claim, {.instructions = tiles.loads, .from_samples = true});
    claim->message = fmt::format("with {} of {} KiB, the warps that multiply wait for data for {:.0f}% of their time",
                                 counted(now.stages, "stage"), now.stage_bytes / 1024, 100 * analysis.roles.data);
    claim->fix = fix_for_exposed_load(analysis.code, analysis.busiest_of(tiles.loads));
  }
  claim->change.cycles = fed_cycles;
  if (now.stage_bytes == 0) return;
  profile::Tiling deeper = now;
  deeper.stages = stages_that_fit(analysis, static_cast<double>(now.stage_bytes));
  if (deeper.stages <= std::max(now.stages, 2U)) {
    claim->fix = "No more stages fit in shared memory: halve the depth of a tile (its K), and then keep three or four.";
    return;
  }
  add_advised(deeper, *claim);
  const uint64_t kib = deeper.stages * now.stage_bytes / 1024;
  claim->fix =
      Fixes{.cuda = fmt::format("{} {} stages fit, in {} KiB.", claim->fix, deeper.stages, kib),
            .triton = fmt::format(
                "Raise num_stages to {}, so that later tiles load while this one is used; they fit, in {} KiB.",
                deeper.stages, kib),
            .cutlass =
                fmt::format("Raise the stages to {}, which fit in {} KiB, or use StageCountAuto.", deeper.stages, kib)}
          .in_language_of(analysis.code.kernel);
}

Claims find_unpipelined_loads(const Analysis& analysis) {
  const Code& code = analysis.code;
  std::map<uint32_t, Indices> barriers;  // by loop
  for (uint32_t at = 0; at < code.size(); ++at) {
    if (code.loop_of(at) && analysis.runs(at) && code.is_barrier(at)) barriers[*code.loop_of(at)].push_back(at);
  }
  std::set<uint32_t> exposed;
  for (const auto& [loop, its_barriers] : barriers) {
    for (const uint32_t at : TileLoop(analysis, loop).exposed_loads()) exposed.insert(at);
  }
  Claims claims;
  for (const Indices& group : analysis.by_loop({exposed.begin(), exposed.end()})) {
    const double occupancy = analysis.launch.occupancy.theoretical;
    // With many blocks resident, one computes while another waits.
    Claim& claim = claims.emplace_back(Claim{group, occupancy <= 0.5 ? Strength::likely : Strength::pattern});
    std::set<uint32_t> loops;
    for (const uint32_t at : group) {
      claim.change.saved += analysis.costs.of_waiting_for(at);
      for (const auto& [loop, its_barriers] : barriers) {
        if (!code.is_in(loop, at) || !loops.insert(loop).second) continue;
        // No scoreboard shows the wait for a bulk copy, which is spread over the loop's barriers and polls.
        claim.change.saved += analysis.costs.of(is_bulk_load(code.native(at)) ? code.body_of(loop) : its_barriers) *
                              analysis.launch.tuning.barrier_waits_for_tile;
      }
    }
    claim.change.overlaps = true;
    double meetings = 0;
    for (const uint32_t loop : loops) meetings += analysis.per_warp(barriers.at(loop));
    const double longest_wait = meetings * longest_wait_for_each_barrier * std::ceil(analysis.launch.waves());
    if (analysis.launch.cycles && longest_wait < least_share_of_waits * *analysis.launch.cycles)
      claim.strength = Strength::remark;
    claim.from_samples = !analysis.blames.empty();
    claim.metrics = {{"loads", group.size()}, {"blocks_per_sm", analysis.launch.occupancy.blocks_per_sm}};
    claim.message =
        fmt::format("each trip waits for its tile before it computes, so nothing of its own hides the loads; {}",
                    how_often(analysis, group, "such load"));
    claim.fix = fix_for_exposed_load(code, analysis.busiest_of(group));
  }
  add_stages(analysis, claims);
  return claims;
}

}  // namespace

const Rule rules::unpipelined_load = {.place = 9,
                                      .name = "unpipelined-load",
                                      .fires_on = "A tile loop that waits for its loads",
                                      .find = find_unpipelined_loads};

}  // namespace warpsight::analysis
