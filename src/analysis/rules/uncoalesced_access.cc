// Global accesses whose lanes lie so far apart that a request takes more sectors than its bytes need.
#include "analysis/rules/shared/patches.h"
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

// Below this, it is a row that starts in the middle of a sector.
constexpr double least_sector_excess = 1.9;
constexpr double least_gain_of_sorting = 1.75;

// The bytes of the stretch that each access is a part of, if that fills the gap to the next lane.
std::map<const Access*, uint32_t> accesses_to_whole_records(const Analysis& analysis) {
  std::map<const Access*, uint32_t> whole;
  for (const Accesses& stretch : adjacent_accesses(analysis, sass::Space::global)) {
    const uint32_t bytes = stretch.back()->address() + stretch.back()->bytes - stretch.front()->address();
    if (std::cmp_less(bytes, std::abs(stretch.front()->lane_stride.value_or(1 << 30)))) continue;
    for (const Access* access : stretch) whole[access] = bytes;
  }
  return whole;
}

// Which other index steps through memory one element at a time: the one that the lanes should have had.
std::string_view contiguous_index(const Access& access) {
  const auto is_short = [&](int32_t step, uint32_t elements) {
    return step != 0 && std::cmp_less_equal(std::abs(step), elements * access.bytes);
  };
  if (is_short(access.per_index[1], 4)) return "threadIdx.y";
  if (std::ranges::any_of(access.per_trip, [&](int32_t step) { return is_short(step, 32); })) return "the loop";
  if (std::ranges::any_of(std::span(access.per_index).subspan(2), [&](int32_t step) { return is_short(step, 4); }))
    return "blockIdx";
  return "";
}

// Whether as many requests are as they should be now, and would be spoilt by giving the lanes another index.
bool has_coalesced_rival(const Analysis& analysis, const Accesses& wasteful) {
  const Accesses rivals = accesses_where(analysis, [](const Access& one) {
    return one.is_global() && one.lane_stride == static_cast<int32_t>(one.bytes) && one.per_index[1] != 0;
  });
  return 2 * analysis.per_warp(instructions_of(rivals)) >= analysis.per_warp(instructions_of(wasteful));
}

bool has_rows_and_columns_swapped(const Analysis& analysis) {
  return std::ranges::any_of(analysis.accesses, [](const Access& one) {
    return one.is_global() && one.per_index[0] == 0 && std::cmp_equal(one.per_index[1], one.bytes);
  });
}

Claims find_uncoalesced_accesses(const Analysis& analysis) {
  const auto is_wasteful = [](const Access& one) {
    // Scattered atomics are hot-atomic's, and samples of an image wants-texture's.
    if (!one.known &&
        (!one.measured || one.kind == Access::Kind::atomic || (one.reads() && (one.origins & origin::rounded) != 0)))
      return false;
    return one.is_global() && one.excess() >= least_sector_excess && one.actual * sector_bytes > line_bytes;
  };
  Accesses wasteful = accesses_where(analysis, is_wasteful);
  if (wasteful.empty()) return {};
  const std::map<const Access*, uint32_t> records = accesses_to_whole_records(analysis);
  // A record that one access could take whole is unvectorized-access's.
  std::erase_if(wasteful, [&](const Access* one) {
    return records.contains(one) && (records.at(one) == 16 || records.at(one) <= 8 || one->excess() < 2.5);
  });
  Claims claims;
  for (const Accesses& cause : by_cause(analysis, wasteful)) {
    Claim& claim = claims.emplace_back(claim_of_excess(analysis, cause, "sectors"));
    claim.patch = coalescing(analysis, claim.instructions);
    const Access& worst = busiest_access(analysis, cause);
    const std::string_view better = contiguous_index(worst);
    const bool is_record = worst.lane_stride && !worst.hangs_on_arguments && std::abs(*worst.lane_stride) <= 64;
    // A stride that is given at run time may well be 1, unless something else has that job.
    if ((worst.hangs_on_arguments && better.empty()) || worst.excess() < 2.5) claim.strength = Strength::pattern;
    if (records.contains(&worst) && claim.strength == Strength::proof) claim.strength = Strength::likely;
    claim.message = fmt::format("each {} touches {} sectors where {} would do", noun_of(worst), figure(worst.actual),
                                figure(worst.ideal));
    if (worst.lane_stride && std::cmp_greater(std::abs(*worst.lane_stride), worst.bytes)) {
      const bool is_exact = worst.measured || (!worst.hangs_on_arguments && (worst.origins & origin::opaque) == 0);
      const std::string distance = is_exact ? std::to_string(*worst.lane_stride)
                                            : describe_distance(*worst.lane_stride, worst, analysis.slice.constants);
      claim.message += distance == unknown_distance ? ": the distance between lanes is set at run time"
                                                    : fmt::format(": neighbouring lanes are {} bytes apart", distance);
    }
    const bool by_data = !worst.known && (!worst.lane_stride || (worst.origins & origin::loaded) != 0);
    Fixes fixes = {.triton =
                       "Let tl.arange run along the axis whose stride is 1: make the tensor contiguous that way, "
                       "or load a tile with both axes."};
    if (by_data) {
      // Sorting has a cost of its own, and many a gather is the very purpose of its kernel.
      claim.least_gain = least_gain_of_sorting;
      fixes = {
          "The addresses come from data. Sort or group the work so that neighbouring lanes get neighbouring "
          "elements, or let a warp share one row.",
          "The addresses come from data. Sort the indices, or load whole rows for each."};
    } else if (!worst.lane_stride && !worst.affine && worst.actual > 0.9 * analysis.workload.lanes_on[worst.at]) {
      claim.least_gain = least_gain_of_sorting;
      fixes.cuda =
          "The lanes' addresses follow no stride. If the order is yours to choose, let a warp pick one place, "
          "and its lanes take neighbouring elements from there.";
    } else if (is_record && !worst.per_trip.empty() && better == "the loop") {
      fixes.cuda =
          "Each thread walks a piece of its own. Interleave them: let neighbouring lanes take neighbouring "
          "elements, and step by the number of threads.";
    } else if (is_record) {
      fixes.cuda = "Keep each field in an array of its own, so that neighbouring lanes take neighbouring elements.";
    } else if (worst.per_index[1] == 0 && has_rows_and_columns_swapped(analysis)) {
      fixes.cuda =
          "Swap the jobs of threadIdx.x and threadIdx.y: the lanes of a warp then share this address, and take "
          "neighbouring elements of the other arrays.";
    } else if (better.empty()) {
      fixes.cuda =
          "Let neighbouring lanes take neighbouring elements: transpose the array, or pass the data through "
          "shared memory.";
    } else if (better == "threadIdx.y" && has_coalesced_rival(analysis, cause)) {
      fixes.cuda =
          "Other accesses need the lanes as they are, so swapping the indices would only move the waste. Pass "
          "a tile through shared memory, and turn it there.";
    } else {
      fixes.cuda = fmt::format(
          "Here {} steps through neighbouring elements. Give that job to threadIdx.x, transpose the array, or "
          "pass a tile through shared memory.",
          better);
    }
    claim.fix = fixes.in_language_of(analysis.code.kernel);
  }
  return claims;
}

}  // namespace

const Rule rules::uncoalesced_access = {.place = 5,
                                        .name = "uncoalesced-access",
                                        .fires_on = "A warp touching more sectors than its bytes need",
                                        .find = find_uncoalesced_accesses};

}  // namespace warpsight::analysis
