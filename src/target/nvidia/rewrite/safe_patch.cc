#include "target/nvidia/rewrite/safe_patch.h"

#include "ir/dominators.h"

namespace warpsight::rewrite {
namespace {

using sass::Op;

class PatchTrimmer {
 public:
  PatchTrimmer(Patch patch, const binary::Cubin& cubin, const sass::Program& program)
      : patch_(std::move(patch)),
        cubin_(cubin),
        program_(program),
        blocks_(program.graph.blocks),
        dominators_(ir::Dominators::of(program.graph)),
        post_dominators_(ir::Dominators::post(program.graph)) {}

  Patch trim() {
    leave_what_cannot_be_encoded();
    for (Patch before; patch_ != std::exchange(before, patch_);) {
      const Steering steering = find_steering_of_trial(cubin_, program_, find_gone());
      if (!steering.plan.why_not.empty()) return {};
      for (const uint32_t at : patch_.instructions()) {
        if (steering.is_needed[at] || covers_for_another(at, steering)) patch_.leave_alone(at);
      }
      for (const auto& [at, taken] : before.forced) {
        if (!may_be_forced(at, steering)) patch_.forced.erase(at);
      }
    }
    return std::move(patch_);
  }

 private:
  bool only_computes(uint32_t at) const {
    using enum ir::OpcodeClass;
    const ir::Instruction& one = program_.instructions[at];
    const sass::Instruction& native = program_.native[at];
    const sass::Operand* constant = native.operand_of(sass::Operand::Kind::constant);
    const bool reaches_memory = constant != nullptr ? constant->is_indexed : !sass::memory_accesses(native).empty();
    return !reaches_memory && !native.facts().reach && one.transfer == ir::Transfer::next && !one.collective &&
           program_.details[at].exact_operands && one.opcode_class != control && one.opcode_class != synchronization &&
           one.opcode_class != tensor && one.opcode_class != async_copy && one.opcode_class != other;
  }

  void leave_what_cannot_be_encoded() {
    std::set<uint32_t> relocated;
    for (const binary::Relocation& one : cubin_.relocations(program_.code.parts.front().function.section))
      relocated.insert(one.offset / binary::instruction_bytes);
    for (const uint32_t at : patch_.instructions()) {
      const ir::Instruction& one = program_.instructions[at];
      const sass::Instruction& native = program_.native[at];
      const bool is_glued = one.glued || (at + 1 < program_.instructions.size() && program_.instructions[at + 1].glued);
      const bool fits = patch_.coalesced.contains(at)   ? native.is(Op::LDG, Op::STG)
                        : patch_.broadcast.contains(at) ? native.is(Op::LDS, Op::STS, Op::LDC)
                        : patch_.silenced.contains(at)
                            ? native.is(Op::LDG, Op::STG, Op::LDL, Op::STL, Op::ATOMG, Op::REDG, Op::RED, Op::ATOM)
                            : only_computes(at) || one.transfer == ir::Transfer::call;
      if (!fits || is_glued || relocated.contains(at)) patch_.leave_alone(at);
    }
    std::erase_if(patch_.forced, [&](const auto& entry) {
      const ir::Instruction& branch = program_.instructions[entry.first];
      const std::optional<sass::Condition> condition = sass::transfer_condition(program_.native[entry.first]);
      return !program_.native[entry.first].is(Op::BRA) || !program_.native[entry.first].modifiers().empty() ||
             !condition || condition->whole_warp || branch.targets.size() != 1 || branch.targets.front() <= entry.first;
    });
  }

  std::vector<uint32_t> successors_of(uint32_t block) const {
    const uint32_t last = blocks_[block].last();
    if (const auto forced = patch_.forced.find(last); forced != patch_.forced.end())
      return {forced->second ? program_.graph.block_of[program_.instructions[last].targets.front()] : block + 1};
    const bool is_skipped_call =
        program_.instructions[last].transfer == ir::Transfer::call && patch_.removed.contains(last);
    return is_skipped_call ? std::vector{block + 1} : blocks_[block].successors;
  }

  template <class Successors>
  std::set<uint32_t> blocks_from(std::vector<uint32_t> open, std::optional<uint32_t> stop,
                                 const Successors& next) const {
    std::set<uint32_t> found;
    while (!open.empty()) {
      const uint32_t block = open.back();
      open.pop_back();
      if (block != stop && found.insert(block).second) std::ranges::copy(next(block), std::back_inserter(open));
    }
    return found;
  }

  std::set<uint32_t> blocks_still_run(std::vector<uint32_t> starts, std::optional<uint32_t> stop) const {
    return blocks_from(std::move(starts), stop, [this](uint32_t block) { return successors_of(block); });
  }

  // A coalesced access keeps its guard, but any address will do for it.
  std::vector<bool> find_gone() const {
    std::vector<bool> is_gone(program_.instructions.size(), true);
    for (const uint32_t block : blocks_still_run({0}, std::nullopt))
      std::fill(is_gone.begin() + blocks_[block].first, is_gone.begin() + blocks_[block].end, false);
    for (const uint32_t at : patch_.instructions()) is_gone[at] = true;
    for (const auto& [at, taken] : patch_.forced) is_gone[at] = true;
    return is_gone;
  }

  // A unit gives its results in order, so the last of a run may be the only one to raise a scoreboard.
  bool covers_for_another(uint32_t at, const Steering& steering) const {
    const sass::Schedule& schedule = program_.details[at].schedule;
    const unsigned raised =
        (1U << schedule.write_scoreboard | 1U << schedule.read_scoreboard) & ~(1U << sass::no_scoreboard);
    if (raised == 0 || !(patch_.removed.contains(at) || patch_.cheapened.contains(at))) return false;
    if ((raised & program_.counted_scoreboards) != 0) return true;
    for (uint32_t earlier = blocks_[program_.graph.block_of[at]].first; earlier < at; ++earlier) {
      const sass::Detail& detail = program_.details[earlier];
      const bool is_arithmetic = only_computes(earlier) && program_.native[earlier].facts().pipe != sass::Pipe::none;
      if (detail.fixed_latency || !is_arithmetic || patch_.removed.contains(earlier) ||
          patch_.cheapened.contains(earlier))
        continue;
      if (steering.is_needed[earlier] || detail.schedule.write_scoreboard == sass::no_scoreboard) return true;
    }
    return false;
  }

  // Neither way may hold anything that steers. The way that is taken now gets lanes that it was not meant for, so it
  // may only compute.
  bool may_be_forced(uint32_t branch, const Steering& steering) const {
    const uint32_t fork = program_.graph.block_of[branch];
    const std::optional<uint32_t> join = post_dominators_.parent(fork);
    if (!join) return false;
    const std::set<uint32_t> taken = blocks_still_run(successors_of(fork), join);
    const auto local_successors = [this](uint32_t block) { return blocks_[block].local_successors; };
    for (const uint32_t block : blocks_from(blocks_[fork].local_successors, join, local_successors)) {
      if (block == fork || !dominators_.dominates(fork, block)) return false;
      for (uint32_t at = blocks_[block].first; at < blocks_[block].end; ++at) {
        const ir::Instruction& one = program_.instructions[at];
        const sass::Instruction& native = program_.native[at];
        if (native.is(Op::BSSY, Op::BSYNC, Op::NOP)) continue;
        const bool goes_ahead = native.is(Op::BRA) && one.targets.size() == 1 && one.targets.front() > at &&
                                (!one.conditional || patch_.forced.contains(at));
        if (native.is(Op::BRA) && (goes_ahead || !taken.contains(block))) continue;
        if (steering.is_needed[at] || one.opcode_class == ir::OpcodeClass::synchronization ||
            one.transfer == ir::Transfer::exit || native.is(Op::BREAK))
          return false;
        if (taken.contains(block) && !only_computes(at) && !patch_.removed.contains(at)) return false;
      }
    }
    return true;
  }

  Patch patch_;
  const binary::Cubin& cubin_;
  const sass::Program& program_;
  const std::vector<ir::Block>& blocks_;
  const ir::Dominators dominators_;
  const ir::Dominators post_dominators_;
};

}  // namespace

EchoPlan plan_trials(const binary::Cubin& cubin, const sass::Program& program) {
  if (!program.obstacle.empty()) throw Error("it has {}", program.obstacle);
  if (program.code.parts.size() != 1) throw Error("it calls functions that were compiled apart");
  EchoPlan plan = find_steering_of_trial(cubin, program, std::vector<bool>(program.instructions.size())).plan;
  if (!plan.why_not.empty()) throw Error("{}", plan.why_not);
  if (plan.writes.contains({})) throw Error("it may write through a pointer that it loads, which could not be undone");
  return plan;
}

Patch safe_part_of(Patch patch, const binary::Cubin& cubin, const sass::Program& program) {
  return PatchTrimmer(std::move(patch), cubin, program).trim();
}

}  // namespace warpsight::rewrite
