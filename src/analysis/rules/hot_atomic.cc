// Global atomics that many threads aim at few addresses. An atomic alone is no finding: one for each block, or many
// spread over a large array, is as good as it gets.
#include "analysis/rules/shared/patches.h"
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

constexpr uint32_t small_histogram_bytes = 32 << 10;
constexpr double least_gain_past_warps = 1.5;  // going on to one for each block takes a barrier

// Of an atomic in an unrolled loop, itself among them.
double copies_of(const Analysis& analysis, const Access& access) {
  const Code& code = analysis.code;
  return static_cast<double>(std::ranges::count_if(analysis.accesses, [&](const Access& other) {
    return other.kind == Access::Kind::atomic && code.block_of(other.at) == code.block_of(access.at) &&
           (&other == &access || (access.known ? other.distance_from(access) == 0 : other.base == access.base));
  }));
}

// Operations of one block on each address that it uses.
double crowd_of(const Analysis& analysis, const Access& access) {
  const double copies = copies_of(analysis, access);
  const double requests = copies * analysis.workload.warps[access.at] / analysis.launch.blocks;
  if (!access.known) {
    if (access.span() > small_histogram_bytes) return access.lanes_per_address;
    // A private copy of the bins is merged a whole sector at a time. Blocks may have to take more elements each for it
    // to pay, and they can.
    const double sectors = std::max(static_cast<double>(access.span()) / sector_bytes, 1.0);
    return std::max(64.0, requests * access.actual * access.lanes_per_address / sectors);
  }
  double crowd = access.lanes_per_address;
  // A row that each warp or trip looks up may be a different one each time.
  if ((access.origins & origin::loaded) != 0 && (access.origins & (origin::thread | origin::trip)) != 0) return crowd;
  if (access.warps_share_addresses) crowd *= std::min(analysis.launch.warps_in_block(), std::max(requests, 1.0));
  crowd *= copies;
  std::optional<uint32_t> loop = analysis.code.loop_of(access.at);
  for (size_t level = 0; loop && access.per_trip[level] == 0; ++level, loop = analysis.code.nest.loops[*loop].parent)
    crowd *= analysis.workload.trips[*loop];
  return std::min(crowd, requests * device::warp_size);
}

// A lock or a queue's ticket needs its answer from the one place.
bool could_be_summed(const Analysis& analysis, const Access& access) {
  const Code& code = analysis.code;
  if (code.native(access.at).has(sass::Mod::EXCH)) return false;
  if (!code.native(access.at).has(sass::Mod::CAS)) return true;
  return std::ranges::any_of(code.values.uses_of(access.at), [&](const ir::Use& link) {
    return (analysis.slice.origins[link.value] & origin::own) != 0 && link.through < sass::predicates.first;
  });
}

// One for each block and tile is what the usual fix leaves, and only a run says how many tiles there are.
bool is_once_for_each_tile(const Analysis& analysis, const Access& access, double crowd) {
  const Code& code = analysis.code;
  const std::optional<uint32_t> loop = code.loop_of(access.at);
  return loop && crowd < 1.5 * analysis.workload.trips[*loop] &&
         std::ranges::any_of(code.body_of(*loop), [&](uint32_t at) { return code.is_barrier(at); });
}

// Its result is a place in a queue, which each thread needs for itself.
bool is_ticket(const Analysis& analysis, const Access& access) {
  return !analysis.code.native(access.at).has(sass::Mod::CAS) && !analysis.code.consumers(access.at).empty();
}

std::string fix_for_one_address(const Analysis& analysis, const Access& access) {
  const Code& code = analysis.code;
  using enum sass::Mod;
  const std::string_view verb = code.native(access.at).has(MIN, MAX, AND, OR, XOR, CAS) ? "Combine" : "Sum";
  // A loop that only tries again has no values of its own to gather.
  std::optional<uint32_t> loop = code.loop_of(access.at);
  if (loop && code.native(access.at).has(CAS)) loop = code.nest.loops[*loop].parent;
  Fixes fixes = {.triton = "Reduce within the program first, and make one atomic after its loop."};
  if (is_ticket(analysis, access)) {
    fixes.cuda =
        "Count in shared memory, let one thread reserve the block's whole range with one atomic, and add each "
        "thread's place within it.";
  } else if (!access.warps_share_addresses && access.lanes_per_address < 1.5) {
    fixes.cuda = fmt::format("{} in a register, and make one atomic{}.", verb, loop ? " after the loop" : "");
  } else if (!access.warps_share_addresses) {
    fixes.cuda = fmt::format("{} {}over the {} lanes that share an address with shuffles, and let one make the atomic.",
                             verb, loop ? "in a register, then " : "", figure(access.lanes_per_address));
  } else if (analysis.workload.lanes_on[access.at] < 1.5) {
    fixes.cuda = fmt::format("{} the warps' results in shared memory, and make one atomic for each block{}.", verb,
                             loop ? ", after the loop" : "");
  } else {
    fixes.cuda = fmt::format(
        "{} {}over the warp with shuffles and over the block in shared memory, and make one atomic "
        "for each block.",
        verb, loop ? "in a register, then " : "");
  }
  return fixes.in_language_of(code.kernel);
}

std::string fix_for_bins(const Analysis& analysis, const Access& access) {
  Fixes fixes = {.triton = "Count a program's elements with tl.histogram or a reduction, and add its totals once."};
  if (access.measured && access.span() > small_histogram_bytes) {
    fixes.cuda =
        "Find the lanes that share an address with __match_any_sync, combine their values, and let one of them "
        "make the atomic.";
  } else if (is_ticket(analysis, access)) {
    fixes.cuda =
        "Count each block's items in shared memory, reserve one range for each bin, and add each thread's "
        "place within it.";
  } else {
    fixes.cuda =
        "Keep a copy of the bins in shared memory for each block, give each block many elements, and merge the "
        "copy into global memory once.";
  }
  return fixes.in_language_of(analysis.code.kernel);
}

Claims find_hot_atomics(const Analysis& analysis) {
  const auto is_hot = [&](const Access& one) {
    if (!one.is_global() || one.kind != Access::Kind::atomic || !could_be_summed(analysis, one)) return false;
    // Without a run, nothing says how many bins there are for an index that is loaded.
    return crowd_of(analysis, one) >= (one.known ? 4 : 1.2) || (!one.known && !one.measured);
  };
  Claims claims;
  for (const Indices& group : analysis.by_loop(instructions_of(accesses_where(analysis, is_hot)))) {
    Claim& claim = claims.emplace_back(Claim{group});
    const Access& worst = *analysis.access_at(
        std::ranges::max(group, {}, [&](uint32_t at) { return crowd_of(analysis, *analysis.access_at(at)); }));
    const double crowd = crowd_of(analysis, worst);
    claim.change.saved = analysis.costs.of(group) * (1 - 1 / std::max(crowd, 8.0));
    for (const uint32_t at : group)
      claim.change.saved -= analysis.costs.of_simple(worst.known ? fp32 : l1, at, worst.known ? 1 : 3);
    // One for each warp is what the usual fix leaves.
    if (crowd > 1.5 * analysis.launch.warps_in_block() || worst.lanes_per_address >= 8)
      claim.strength = Strength::proof;
    if (worst.known && claim.strength != Strength::proof) claim.least_gain = least_gain_past_warps;
    if (!analysis.workload.counted && analysis.is_chosen_by_data(worst.at)) {
      claim.strength = Strength::pattern;
      claim.depends_on = "many threads meeting its condition";
    }
    if (!analysis.workload.counted && worst.known && is_once_for_each_tile(analysis, worst, crowd))
      claim.strength = Strength::pattern;
    claim.patch = silencing(group);
    claim.from_samples = worst.measured;
    claim.identity = describe_base(worst.base, analysis.slice.constants);
    claim.metrics = {{"lanes_per_address", worst.lanes_per_address}};
    if (worst.known) {
      claim.metrics["atomics_per_address_and_block"] = crowd;
      claim.message = fmt::format("each block makes {}{} atomics on one address, and they take turns",
                                  analysis.workload.counted ? "" : "about ", figure(crowd));
      claim.fix = fix_for_one_address(analysis, worst);
      continue;
    }
    if (worst.span() > small_histogram_bytes && !worst.measured) claim.depends_on = "the data leading to few addresses";
    claim.message =
        worst.span() <= small_histogram_bytes ? "all blocks make their atomics on one small table in global memory"
        : worst.measured ? fmt::format("{} lanes of a warp share each address of this atomic, and take turns",
                                       figure(worst.lanes_per_address))
                         : "every thread makes a global atomic at an address that comes from data";
    claim.fix = fix_for_bins(analysis, worst);
  }
  return claims;
}

// The compiler sums a thread's lanes first if they all have one address, so an atomic of width 1 shows that they do.
Claims find_hot_atomics_in_listing(const Listing& code) {
  Claims claims;
  for (const Indices& atomics : code.by_loop([&](uint32_t at) { return code.facts[at].is_global_atomic; })) {
    const bool has_one_address =
        std::ranges::any_of(atomics, [&](uint32_t index) { return code.facts[index].is_scalar; });
    claims.push_back(claim_by_share(
        atomics, has_one_address ? (code.is_counted ? least_listed_share : 0) : 1.0,
        has_one_address ? "a loop updates one global address atomically, for all lanes of each thread"
                        : "a loop has global atomics, which are slow if many work-items have the same address",
        "Sum in a private variable or in local memory, and update global memory once after the loop."));
  }
  return claims;
}

}  // namespace

const Rule rules::hot_atomic = {.place = 10,
                                .name = "hot-atomic",
                                .fires_on = "Contended global atomics that could be summed nearer the thread",
                                .find = find_hot_atomics,
                                .find_in_listing = find_hot_atomics_in_listing};

}  // namespace warpsight::analysis
