// Narrow accesses side by side, which the compiler cannot join because it does not know that the pointer is aligned.
#include <bit>

#include "analysis/rules/shared/patterns.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

constexpr uint32_t widest_access = 16;

bool is_aligned(const Access& access, uint32_t width) {
  for (uint32_t lane = 0; lane < device::warp_size; ++lane) {
    if (is_on(access.lanes, lane) && access.addresses[lane] % width != 0) return false;
  }
  return std::ranges::all_of(access.per_trip, [&](int32_t step) { return step % static_cast<int32_t>(width) == 0; });
}

struct Vector {
  Accesses parts;
  uint32_t width = 0;
};

std::vector<Vector> vectors_in(std::span<const Access* const> stretch) {
  std::vector<Vector> vectors;
  while (!stretch.empty()) {
    Vector best{{stretch.front()}};
    for (uint32_t count = 1, bytes = 0; count <= stretch.size() && bytes < widest_access; ++count) {
      bytes += stretch[count - 1]->bytes;
      if (count > 1 && bytes <= widest_access && std::has_single_bit(bytes) && is_aligned(*stretch.front(), bytes))
        best = {{stretch.begin(), stretch.begin() + count}, bytes};
    }
    stretch = stretch.subspan(best.parts.size());
    if (best.width != 0) vectors.push_back(std::move(best));
  }
  return vectors;
}

Cost saved_by(const Analysis& analysis, const Vector& vector) {
  Cost saved = analysis.costs.of(instructions_of(vector.parts));
  Access joined = *vector.parts.front();
  joined.bytes = vector.width;
  const double kept = 1.0 / static_cast<double>(vector.parts.size());
  saved.through_cache = saved.busy[l1] -= analysis.costs.of_traffic(joined).busy[l1];
  saved.busy[issue] *= 1 - kept;
  saved.busy[l2] *= joined.reads() ? 0 : 1 - kept;
  saved.busy[dram] = saved.waiting = 0;
  saved.samples *= (1 - kept) / 2;
  return saved;
}

// One byte or half for each lane leaves most of a request's width unused, though the warp is coalesced.
void add_thin_streams(const Analysis& analysis, Claims& claims) {
  const Accesses thin = accesses_where(analysis, [](const Access& one) {
    return one.is_global() && one.kind != Access::Kind::atomic && one.bytes <= 2 &&
           one.lane_stride == static_cast<int32_t>(one.bytes);
  });
  if (thin.empty()) return;
  Claim& claim = claims.emplace_back(Claim{instructions_of(thin)});
  claim.change.saved = analysis.costs.of(claim.instructions) * analysis.launch.tuning.saved_by_wide_streams;
  // Without a loop, wider accesses mean fewer threads.
  if (!any_in_loop(analysis, claim.instructions)) {
    claim.change.share_of_blocks = claim.change.share_of_warps = 1 - analysis.launch.tuning.saved_by_wide_streams;
    claim.change.saved.waiting = analysis.costs.total().waiting * analysis.launch.tuning.saved_by_wide_streams;
  }
  claim.change.saved.busy[l2] = claim.change.saved.busy[dram] = 0;
  // The same sectors cross L2, but in whole lines.
  for (const Access* access : thin) {
    Access wide = *access;
    wide.lines = access->actual * sector_bytes / line_bytes;
    claim.change.saved.busy[l2] +=
        analysis.costs.of_traffic(*access).busy[l2] - analysis.costs.of_traffic(wide).busy[l2];
  }
  claim.identity = "thin";
  claim.metrics = {{"bytes_per_access", thin.front()->bytes}};
  claim.message =
      fmt::format("each lane moves {} at a time, where an access can take 16", counted(thin.front()->bytes, "byte"));
  claim.least_gain = gain_worth_a_redesign;
  claim.fix = Fixes{fmt::format("Give each thread several neighbouring elements, and move them as one {} or uint4.",
                                thin.front()->bytes == 1 ? "uchar4" : "half2, ushort4"),
                    "Use a larger block size or fewer warps, and keep pointers and sizes multiples of 16, so that each "
                    "thread moves several elements at once.",
                    "Give each thread several neighbouring elements, through a view of the array as uint32 or uint64."}
                  .in_language_of(analysis.code.kernel);
}

Claims find_unvectorized_accesses(const Analysis& analysis) {
  std::map<uint32_t, Vector> vectors;  // by the first of their instructions
  for (const Accesses& stretch : adjacent_accesses(analysis, sass::Space::global)) {
    const Access& first = *stretch.front();
    if (first.kind == Access::Kind::atomic || analysis.code.native(first.at).has(sass::Mod::STRONG)) continue;
    for (Vector& vector : vectors_in(stretch))
      vectors[std::ranges::min(instructions_of(vector.parts))] = std::move(vector);
  }
  Indices leaders;
  for (const auto& [at, vector] : vectors) leaders.push_back(at);
  Claims claims;
  for (const Indices& group : analysis.by_loop(leaders)) {
    Claim& claim = claims.emplace_back();
    const Vector& shown = vectors.at(analysis.busiest_of(group));
    const Access& first = *shown.parts.front();
    for (const uint32_t at : group) {
      for (const Access* part : vectors.at(at).parts) claim.instructions.push_back(part->at);
      claim.change.saved += saved_by(analysis, vectors.at(at));
    }
    // Where the lanes' pieces lie end to end, each piece is as aligned as the array. Else it is an unrolled walk.
    const bool is_dense = first.lane_stride && *first.lane_stride != 0 &&
                          std::abs(*first.lane_stride) <= 4 * static_cast<int32_t>(widest_access);
    claim.strength = is_dense || !first.known ? Strength::proof : Strength::pattern;
    // Lanes that all walk one row are better served by shared memory, which this would only stand in for.
    if (first.lane_stride == 0) claim.change.saved = claim.change.saved * analysis.launch.tuning.saved_on_a_shared_row;
    claim.anchor = analysis.busiest_of(group);
    claim.depends_on = fmt::format("{} being aligned to {} bytes", is_dense ? "the pointer" : "every row", shown.width);
    claim.identity = fmt::format("{} {}", noun_of(first), describe_base(first.base, analysis.slice.constants));
    claim.metrics = {
        {"accesses", shown.parts.size()}, {"bytes_per_access", first.bytes}, {"vector_bytes", shown.width}};
    claim.message = fmt::format("{} adjacent {}s of {} could be one of {}", shown.parts.size(), noun_of(first),
                                counted(first.bytes, "byte"), shown.width);
    const std::string_view type = shown.width == 16  ? "float4"
                                  : shown.width == 8 ? "float2"
                                  : shown.width == 4 ? "uchar4 or half2"
                                                     : "uchar2";
    claim.fix =
        Fixes{is_dense || !first.known
                  ? fmt::format("Go through a type of {0} bytes, such as {1}; or, if it is a struct, declare it "
                                "alignas({0}).",
                                shown.width, type)
                  : fmt::format("Take {} elements a step, through a type of {} bytes, such as {}.", shown.parts.size(),
                                shown.width, type),
              "Tell the compiler that the offsets are aligned, with tl.multiple_of and tl.max_contiguous.",
              "Go through a view of the array with a wider element, or keep each field in an array of its own."}
            .in_language_of(analysis.code.kernel);
  }
  if (claims.empty()) add_thin_streams(analysis, claims);
  return claims;
}

Claims find_unvectorized_accesses_in_listing(const Listing& code) {
  std::map<uint32_t, Indices> by_block;
  for (const Indices& group : code.neighbours)
    std::ranges::copy(group, std::back_inserter(by_block[code[group[0]].block]));
  Claims claims;
  for (auto& [block, sends] : by_block) {
    std::ranges::sort(sends);
    claims.push_back(claim_by_share(
        sends,
        code.is_counted       ? 0.03
        : code[sends[0]].loop ? 0
                              : 1.0,
        fmt::format("each work-item moves neighbouring words one at a time, in {}", counted(sends.size(), "send")),
        "Use vload4 and vstore4 or a vector type, or mark the pointers restrict so that the compiler can join them."));
  }
  return claims;
}

}  // namespace

const Rule rules::unvectorized_access = {.place = 4,
                                         .name = "unvectorized-access",
                                         .fires_on = "Adjacent narrow loads or stores that could be one wide one",
                                         .find = find_unvectorized_accesses,
                                         .find_in_listing = find_unvectorized_accesses_in_listing};

}  // namespace warpsight::analysis
