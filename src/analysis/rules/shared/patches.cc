#include "analysis/rules/shared/patches.h"

#include "analysis/rules/shared/patterns.h"
#include "profile/rollup.h"

namespace warpsight::analysis {

rewrite::Patch dropping(const Analysis& analysis, const Indices& accesses) {
  rewrite::Patch patch = silencing(accesses);
  for (const uint32_t at : with_their_feeders(analysis, accesses)) {
    if (!patch.silenced.contains(at)) patch.removed.insert(at);
  }
  return patch;
}

rewrite::Patch coalescing(const Analysis& analysis, const Indices& accesses) {
  rewrite::Patch patch;
  std::map<Base, uint32_t> arrays;
  for (const uint32_t at : accesses) {
    const Access& access = *analysis.access_at(at);
    if (!access.lane_stride) return {};
    patch.coalesced[at] = {*access.lane_stride, arrays.try_emplace(access.base, arrays.size()).first->second};
  }
  return patch;
}

rewrite::Patch shortening(const Analysis& analysis, const Indices& removed, const Indices& cheapened) {
  const Code& code = analysis.code;
  if (!analysis.workload.counted) return {};
  rewrite::Patch patch{{removed.begin(), removed.end()}, {cheapened.begin(), cheapened.end()}};
  std::erase_if(patch.removed, [&](uint32_t at) { return patch.cheapened.contains(at); });
  std::set<uint32_t> lines;
  for (const uint32_t at : patch.instructions()) lines.insert(analysis.line_of(at));
  for (const ir::Block& block : code.graph.blocks) {
    const uint32_t at = block.last();
    const profile::Branch* branch = profile::entry_at(code.kernel.measured.branches, code[at].offset);
    const std::optional<profile::Counts>& counts = code.kernel.listing.instructions[at].counts;
    if (!code[at].conditional || code[at].targets.size() != 1 || branch == nullptr || !branch->taken || !counts ||
        !(block.in_callee || lines.contains(analysis.line_of(at))) ||
        code.loop_of(code[at].targets.front()) != code.loop_of(at))
      continue;
    patch.forced[at] = 2 * *branch->taken > counts->lanes;
  }
  return patch;
}

}  // namespace warpsight::analysis
