// A barrier that some threads of a block never reach. It is a warning only with a proof: of threads that part, by
// block_split.h or by the counts of a run, and of no other barrier that could pair with this one.
#include <bit>

#include "analysis/rules/shared/block_split.h"
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

// The surest first.
enum class Hazard : uint8_t { in_lock, by_index, by_own_data, by_counts, on_both_ways, perhaps, after_return };

struct HazardWords {
  const char* message;
  const char* fix;
};
constexpr auto hazard_words = std::to_array<HazardWords>({
    {"this barrier is reached while a spin lock is held, and the threads that wait for the lock never arrive",
     "Let one thread of the block take the lock, or release it before the barrier."},
    {"this barrier is under a condition on the thread's index, which only a part of the block meets",
     "Move the barrier out of the condition, so that every thread comes to it."},
    {"this barrier is under a condition on each thread's own data",
     "Move the barrier out of the condition, or let the block decide as one with __syncthreads_or."},
    {"only a part of some block came to this barrier",
     "Move the barrier out of the condition, and give a loop around it the same number of trips in every thread."},
    {"the lanes of a warp part, and each side has a barrier of its own, which CUDA leaves undefined",
     "End the condition before the barrier, and test it again after."},
    {"this barrier is under a condition that is not provably the same in all threads of a block",
     "Make sure that it is, or decide with __syncthreads_or."},
    {"some threads may return before this barrier, which CUDA leaves undefined",
     "Keep every thread until the last barrier, and put the bounds check around the work."},
});

class BarrierSearch {
 public:
  explicit BarrierSearch(const Analysis& analysis)
      : analysis_(analysis),
        code_(analysis.code),
        split_(analysis),
        barriers_in_(code_.graph.blocks.size()),
        may_arrive_(barriers_in_.size()) {
    for (uint32_t at = 0; at < code_.size(); ++at) {
      if (code_.is_rare(code_.block_of(at))) continue;
      if (waits_for_block(at)) barriers_in_[code_.block_of(at)].push_back(at);
      if (code_.native(at).opcode == sass::Op::BAR || code_[at].transfer == ir::Transfer::foreign_call)
        may_arrive_[code_.block_of(at)] = true;
    }
    if (std::ranges::all_of(barriers_in_, &Indices::empty)) return;
    mark_calls_that_arrive();
    for (const uint32_t block : code_.order) {
      check_fork(block);
      for (const uint32_t at : barriers_in_[block]) check_guard(at);
    }
    judge_lone_barriers();
    for (const Access& access : analysis.accesses) check_lock(access);
  }

  std::map<Hazard, std::set<uint32_t>> found;

 private:
  // A barrier on one way from `fork`, where the other way has none.
  struct LoneBarrier {
    uint32_t at;
    uint32_t fork;
  };

  // One that names its number of threads is for a part of the block, by design.
  bool waits_for_block(uint32_t at) const {
    if (!code_.is_barrier(at)) return false;
    const sass::Instruction& native = code_.native(at);
    return std::ranges::count_if(native.operands,
                                 [](const sass::Operand& operand) { return !operand.is_predicate(); }) == 1;
  }

  void mark_calls_that_arrive() {
    const auto arrives_in_callee = [&](uint32_t block) {
      return code_.graph.blocks[block].in_callee && may_arrive_[block];
    };
    if (std::ranges::none_of(code_.order, arrives_in_callee)) return;
    for (const uint32_t block : code_.order) {
      if (code_[code_.graph.blocks[block].last()].transfer == ir::Transfer::call) may_arrive_[block] = true;
    }
  }

  std::optional<uint32_t> first_barrier(const std::vector<uint32_t>& blocks) const {
    for (const uint32_t block : blocks) {
      if (!barriers_in_[block].empty()) return barriers_in_[block].front();
    }
    return std::nullopt;
  }

  bool may_arrive_in(const std::vector<uint32_t>& blocks) const {
    return std::ranges::any_of(blocks, [&](uint32_t block) { return may_arrive_[block]; });
  }

  bool only_ends(uint32_t way) const {
    const ir::Block& block = code_.graph.blocks[way];
    return code_.is_rare(way) || (block.local_successors.empty() && block.end - block.first <= 2 && !may_arrive_[way]);
  }

  void check_guard(uint32_t at) {
    if (code_[at].guard && split_.of(at) != BlockSplit::By::nothing) lone_.push_back({at, at});
  }

  void check_fork(uint32_t block) {
    const ir::Block& here = code_.graph.blocks[block];
    const ir::Instruction& fork = code_[here.last()];
    const bool exits = fork.transfer == ir::Transfer::exit;
    if (!fork.conditional || fork.unlikely || code_.is_rare(block) ||
        (!exits && fork.transfer != ir::Transfer::branch) ||
        (analysis_.slice.origins_of_inputs(here.last()) & (origin::thread | origin::own)) == 0)
      return;
    const std::optional<uint32_t> loop = code_.nest.loop_of[block];
    if (exits && !loop && found.contains(Hazard::after_return)) return;
    std::vector<std::vector<uint32_t>> ways;
    ways.reserve(here.local_successors.size());
    for (const uint32_t way : here.local_successors)
      ways.push_back(code_.blocks_until(way, exits ? std::nullopt : code_.post_dominators.parent(block)));
    const auto arriving = std::ranges::count_if(ways, [&](const auto& way) { return may_arrive_in(way); });
    if (arriving == 0 || split_.of(here.last()) == BlockSplit::By::nothing) return;
    const bool others_end =
        exits || std::ranges::any_of(here.local_successors, [&](uint32_t way) { return only_ends(way); });
    for (const std::vector<uint32_t>& way : ways) {
      const std::optional<uint32_t> barrier = first_barrier(way);
      if (!barrier) continue;
      // Whole warps may each have a job of their own, and meet at barriers that pair up.
      if (arriving > 1) {
        if (split_.parts_a_warp(here.last()) && ways.size() == 2 && first_barrier(ways[0]) != first_barrier(ways[1]))
          found[Hazard::on_both_ways].insert(*barrier);
        doubtful_forks_.insert(block);
      } else if (others_end && !(loop && code_.is_in(*loop, *barrier))) {
        // Threads that have ended are not waited for. That holds on today's GPUs, but CUDA does not promise it.
        if (!all_came(*barrier).value_or(false)) found[Hazard::after_return].insert(*barrier);
      } else {
        lone_.push_back({*barrier, here.last()});
      }
    }
  }

  // By the counts: whole blocks make a multiple of the block's size, and a part of one seldom does.
  std::optional<bool> all_came(uint32_t barrier) const {
    const profile::Kernel& kernel = code_.kernel;
    const std::optional<profile::Counts>& counts = kernel.listing.instructions[barrier].counts;
    const auto has_the_shape = [&](const profile::Config& one) { return one.shape.block == analysis_.warps.block(); };
    if (!counts || counts->lanes_on == 0 || !std::ranges::all_of(kernel.measured.configs, has_the_shape))
      return std::nullopt;
    return counts->lanes_on % analysis_.launch.block.threads == 0;
  }

  // Under a condition that is not known, the threads that would part may never be there together.
  bool is_under_a_doubt(uint32_t at, uint32_t except) const {
    uint32_t block = code_.block_of(at);
    for (auto fork = code_.dominators.parent(block); fork; block = *fork, fork = code_.dominators.parent(block)) {
      const uint32_t last = code_.graph.blocks[*fork].last();
      if (last == except) return false;
      if (code_[last].transfer != ir::Transfer::branch || !code_[last].conditional || code_[last].unlikely ||
          code_.post_dominators.dominates(block, *fork) ||
          std::ranges::any_of(code_.graph.blocks[*fork].local_successors, [&](uint32_t way) { return only_ends(way); }))
        continue;
      if (doubtful_forks_.contains(*fork) || split_.of(last) == BlockSplit::By::unknown) return true;
    }
    return false;
  }

  // `if (producer) barrier;` is sound if `if (!producer) barrier;` is somewhere else.
  bool may_pair_with_another(const LoneBarrier& one) const {
    const std::vector<LaneMask> threads = split_.threads_in(code_.block_of(one.at));
    return std::ranges::any_of(lone_, [&](const LoneBarrier& other) {
      if (other.at == one.at) return false;
      if (code_[one.at].guard && code_[other.at].guard &&
          code_[one.at].guard->negated != code_[other.at].guard->negated)
        return true;
      const std::vector<LaneMask> others = split_.threads_in(code_.block_of(other.at));
      return std::ranges::equal(threads, others, [](LaneMask a, LaneMask b) { return (a & b) == 0; });
    });
  }

  // Whether those that pass the barrier by come to another, which would then open this one too soon.
  bool others_meet_a_barrier(const LoneBarrier& one) const {
    const uint32_t block = code_.block_of(one.fork);
    const auto is_for_others = [&](uint32_t at) { return at > one.at && !code_[at].guard; };
    if (one.fork == one.at && (code_.loop_of(one.at) || std::ranges::any_of(barriers_in_[block], is_for_others)))
      return true;
    const std::optional<uint32_t> meeting = code_.post_dominators.parent(block);
    return meeting && may_arrive_in(code_.blocks_until(*meeting, std::nullopt));
  }

  Hazard hazard_of(const LoneBarrier& one) const {
    if (may_pair_with_another(one)) return Hazard::perhaps;
    const BlockSplit::By by = split_.of(one.fork);
    const bool meet_another = others_meet_a_barrier(one);
    if (by == BlockSplit::By::index && !meet_another && !split_.parts_a_warp(one.fork)) return Hazard::after_return;
    if (by != BlockSplit::By::unknown && !is_under_a_doubt(one.at, one.fork) && !is_under_a_doubt(one.fork, one.fork))
      return by == BlockSplit::By::index ? Hazard::by_index : Hazard::by_own_data;
    // Threads that end on the way here explain the count as well, and hang nothing.
    const bool others_go_on = meet_another && !found.contains(Hazard::after_return);
    return others_go_on && doubtful_forks_.empty() && all_came(one.at) == false ? Hazard::by_counts : Hazard::perhaps;
  }

  void judge_lone_barriers() {
    for (const LoneBarrier& one : lone_) {
      const Hazard hazard = hazard_of(one);
      if (hazard != Hazard::perhaps || !all_came(one.at).value_or(false)) found[hazard].insert(one.at);
    }
  }

  // Where a warp may not be whole, a branch chooses between the barrier and a slower copy of it.
  uint32_t start_of_barrier(uint32_t at) const {
    const std::optional<uint32_t> fork = code_.dominators.parent(code_.block_of(at));
    const uint32_t last = code_.graph.blocks[fork.value_or(0)].last();
    return fork && (code_.native(last).has(sass::Mod::CONV) || code_.native(last).has(sass::Mod::DIV)) ? last : at;
  }

  // An atomic that is retried until it finds a fixed value takes a lock. The next write of its word gives it up.
  void check_lock(const Access& taking) {
    const sass::Instruction& native = code_.native(taking.at);
    const std::optional<uint32_t> loop = code_.loop_of(taking.at);
    if (!loop || !(native.has(sass::Mod::CAS) || native.has(sass::Mod::EXCH)) || code_[taking.at].guard ||
        (analysis_.slice.origins_of_inputs(taking.at) & origin::own) != 0 || !is_invariant(analysis_, *loop, taking))
      return;
    // A lock for each thread is never waited for.
    if (taking.known && taking.span() >= device::warp_size * taking.bytes) return;
    int threads = 0;
    for (const LaneMask lanes : split_.threads_in(code_.block_of(taking.at))) threads += std::popcount(lanes);
    if (threads < 2 || is_under_a_doubt(taking.at, taking.at)) return;
    Indices releases;
    for (const Access& one : analysis_.accesses) {
      if (!one.reads() && code_.precedes(taking.at, one.at) && one.distance_from(taking) == 0)
        releases.push_back(one.at);
    }
    for (const Indices& barriers : barriers_in_) {
      for (const uint32_t at : barriers) {
        const auto comes_after = [&](uint32_t release) { return code_.precedes(start_of_barrier(at), release); };
        if (releases.empty() || !code_.precedes(taking.at, at) || code_.is_in(*loop, at) ||
            !std::ranges::all_of(releases, comes_after))
          continue;
        found[Hazard::in_lock].insert(at);
        return;
      }
    }
  }

  const Analysis& analysis_;
  const Code& code_;
  const BlockSplit split_;
  std::vector<Indices> barriers_in_;  // those of each block that wait for all threads
  std::vector<bool> may_arrive_;      // whether a block has a barrier of any kind, or calls what may have one
  std::vector<LoneBarrier> lone_;
  std::set<uint32_t> doubtful_forks_;  // blocks after which threads part, with barriers on more than one way
};

Claims find_deadlock_risks(const Analysis& analysis) {
  const BarrierSearch search(analysis);
  Claims claims;
  std::set<uint32_t> lines;
  for (const auto& [hazard, barriers] : search.found) {
    for (const Indices& group : analysis.by_line({barriers.begin(), barriers.end()})) {
      if (!lines.insert(analysis.line_of(group.front())).second) continue;
      Claim& claim =
          claims.emplace_back(Claim{group, hazard <= Hazard::by_counts ? Strength::hazard : Strength::pattern});
      const HazardWords& words = hazard_words.at(static_cast<size_t>(hazard));
      claim.identity = claim.message = words.message;
      claim.fix = words.fix;
      claim.metrics = {{"barriers", group.size()}};
      if (hazard == Hazard::by_index) claim.depends_on = assumed_block(analysis);
      claim.anchor = group.front();
      claim.about_correctness = true;
    }
  }
  return claims;
}

}  // namespace

const Rule rules::deadlock_risk = {.place = 17,
                                   .name = "deadlock-risk",
                                   .fires_on = "A barrier under divergent control, or inside a spin lock",
                                   .find = find_deadlock_risks,
                                   .is_for_triton = false};

}  // namespace warpsight::analysis
