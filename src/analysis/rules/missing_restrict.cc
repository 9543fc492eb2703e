// Loads and stores that are there only because a store through one pointer might change what another points to.
// One change to the kernel's parameters mends them all, so they are one finding.
#include <fmt/ranges.h>

#include "analysis/rules/shared/patches.h"
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

class AliasSearch {
 public:
  explicit AliasSearch(const Analysis& analysis) : analysis_(analysis), code_(analysis.code) {
    for (const Access& access : analysis.accesses) {
      if (access.is_global() && !access.reads()) stored_.insert(access.base);
    }
    if (stored_.empty()) return;
    for (uint32_t loop = 0; loop < code_.nest.loops.size(); ++loop) search_loop(loop);
    search_in_order();
  }

  std::set<const Access*> needless;   // reloads, and stores of a sum that is not finished
  std::set<const Access*> held_back;  // loads that cannot start before an earlier store's value is known
  bool in_place = false;              // so do loads of the stored array itself, which no qualifier frees

 private:
  bool is_plain(const Access& access) const {
    const sass::Instruction& native = code_.native(access.at);
    return access.is_global() && access.base && analysis_.runs(access.at) && !native.has(sass::Mod::CONSTANT) &&
           !native.has(sass::Mod::STRONG) && (access.kind == Access::Kind::load || access.kind == Access::Kind::store);
  }

  // After one of these, other threads' stores must be seen.
  bool orders_memory(uint32_t at) const {
    return code_.native(at).is(sass::Op::BAR, sass::Op::MEMBAR, sass::Op::WARPSYNC, sass::Op::CCTL, sass::Op::SYNCS) &&
           !code_.is_rare(code_.block_of(at));
  }

  void search_loop(uint32_t loop) {
    Accesses accesses;
    std::set<Base> written;
    std::set<Base> written_along;  // at an address that moves
    for (const uint32_t at : code_.body_of(loop)) {
      if (orders_memory(at)) return;
      const Access* access = analysis_.access_at(at);
      if (access == nullptr || !access->is_global()) continue;
      if (!access->reads()) written.insert(access->base);
      if (!access->reads() && !is_invariant(analysis_, loop, *access)) written_along.insert(access->base);
      if (code_.loop_of(at) == loop && is_plain(*access)) accesses.push_back(access);
    }
    const bool reads_other =
        std::ranges::any_of(accesses, [&](const Access* one) { return one->reads() && !written.contains(one->base); });
    for (const Access* access : accesses) {
      const bool has_rival =
          access->reads() ? written.size() > written.count(access->base) : reads_other && !code_[access->at].guard;
      if (has_rival && !written_along.contains(access->base) && is_invariant(analysis_, loop, *access))
        needless.insert(access);
    }
  }

  void search_in_order() {
    std::map<std::tuple<Base, Lanes, bool>, const Access*> seen;
    std::optional<uint32_t> last_store;
    std::optional<uint32_t> last_load;
    for (const uint32_t block : code_.order) {
      for (uint32_t at = code_.graph.blocks[block].first; at < code_.graph.blocks[block].end; ++at) {
        if (code_[at].opcode_class == ir::OpcodeClass::synchronization && orders_memory(at)) {
          seen.clear();
          last_store.reset();
        }
        const Access* access = analysis_.access_at(at);
        if (access == nullptr || !access->is_global()) continue;
        (access->reads() ? last_load : last_store) = at;
        if (!last_store && access->reads() && is_plain(*access)) seen[{access->base, access->addresses, true}] = access;
        if (!last_store || !is_plain(*access)) continue;
        const Access* earlier = std::exchange(seen[{access->base, access->addresses, access->reads()}], access);
        const bool repeats = earlier != nullptr && code_.precedes(earlier->at, at) && !code_[earlier->at].guard &&
                             code_.loop_of(earlier->at) == code_.loop_of(at);
        if (!access->reads()) {
          // Only a load in between makes the compiler keep the first.
          if (repeats && code_.block_of(earlier->at) == block && !code_[at].guard && last_load > earlier->at)
            needless.insert(earlier);
        } else if (!stored_.contains(access->base) && repeats && code_.precedes(earlier->at, *last_store)) {
          needless.insert(access);
        } else if (!stored_.contains(access->base) && code_.block_of(*last_store) == block) {
          held_back.insert(access);
        } else if (code_.block_of(*last_store) == block && code_.loop_of(at)) {
          in_place = true;
        }
      }
    }
  }

  const Analysis& analysis_;
  const Code& code_;
  std::set<Base> stored_;
};

Claims find_missing_restrict(const Analysis& analysis) {
  AliasSearch search(analysis);
  std::erase_if(search.held_back, [&](const Access* one) { return search.needless.contains(one); });
  const Accesses needless(search.needless.begin(), search.needless.end());
  const Accesses held_back(search.held_back.begin(), search.held_back.end());
  if (needless.empty() && held_back.size() < 2) return {};
  const Accesses& shown = needless.empty() ? held_back : needless;
  Claim claim{instructions_of(shown), needless.empty() ? Strength::pattern : Strength::proof};
  std::set<std::string> pointers;
  for (const Access* access : shown) pointers.insert(describe_base(access->base, analysis.slice.constants));
  claim.change.saved = analysis.costs.of(instructions_of(needless));
  claim.change.saved.busy[dram] = 0;
  claim.patch = silencing(instructions_of(needless));
  for (const Access* access : held_back) claim.change.saved += analysis.costs.of_waiting_for(access->at);
  claim.metrics = {{"needless_accesses", needless.size()}, {"loads_held_back", held_back.size()}};
  const bool only_stores = std::ranges::none_of(shown, &Access::reads);
  claim.message = fmt::format("{} through {}, because the pointers might overlap; {}",
                              needless.empty() ? "loads wait for earlier stores, and miss the read-only path,"
                              : only_stores    ? "an unfinished result is stored again and again"
                                               : "the same data is loaded again after each store,",
                              fmt::join(pointers, ", "),
                              how_often(analysis, claim.instructions, only_stores ? "such store" : "such access"));
  const auto is_own_parameter = [&](const Access* one) {
    return one->base.kind == Base::Kind::parameter &&
           analysis.slice.constants.size_of_parameter_at(one->base.id) <= sizeof(uint64_t);
  };
  const std::string by_hand = needless.empty() ? "load several elements into local variables before storing any."
                                               : "keep the value in a local variable, and store only the final result.";
  const bool can_qualify = language_of(analysis.code.kernel) == Language::cuda &&
                           std::ranges::any_of(shown, is_own_parameter) && !(needless.empty() && search.in_place);
  claim.fix = "If the arrays never overlap, " +
              (can_qualify ? "declare the pointers __restrict__, and the inputs const." : by_hand);
  return {claim};
}

}  // namespace

const Rule rules::missing_restrict = {
    .place = 3,
    .name = "missing-restrict",
    .fires_on = "Reloads or lost read-only loads that __restrict__ or const would remove",
    .find = find_missing_restrict,
    .is_for_triton = false};

}  // namespace warpsight::analysis
