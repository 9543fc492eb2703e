// Shared accesses that take more wavefronts than their width needs. A wide access is never counted against itself.
#include "analysis/rules/shared/patches.h"
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

// As a counter is, where a look-up table is only read.
bool is_read_and_written(const Analysis& analysis, const Access& access) {
  return std::ranges::any_of(analysis.accesses, [&](const Access& one) {
    return one.space == access.space && !one.reads() && one.distance_from(access) == 0;
  });
}

Claims find_bank_conflicts(const Analysis& analysis) {
  // Atomics on one word take turns whatever the banks are.
  const auto conflicts = [](const Access& one) {
    return one.space == sass::Space::shared && (one.known || one.measured) && one.excess() >= 1.5 &&
           one.lanes_per_address < 1.5;
  };
  Claims claims;
  for (const Accesses& cause : by_cause(analysis, accesses_where(analysis, conflicts))) {
    Claim& claim = claims.emplace_back(claim_of_excess(analysis, cause, "wavefronts"));
    claim.patch = broadcasting(claim.instructions);
    const Access& worst = busiest_access(analysis, cause);
    // The stand-ins for sizes are multiples of 32, and a real one may already be padded.
    if (worst.hangs_on_arguments) claim.strength = Strength::pattern;
    if (worst.excess() < 3 && claim.strength == Strength::proof) claim.strength = Strength::likely;
    // Mending a mild conflict takes address arithmetic that costs about as much.
    if (worst.excess() < 3) claim.least_gain = gain_worth_a_redesign;
    claim.message = fmt::format("each shared {} takes {} wavefronts where {} would do", noun_of(worst),
                                figure(worst.actual), figure(worst.ideal));
    const int32_t stride = worst.measured || !worst.hangs_on_arguments ? std::abs(worst.lane_stride.value_or(0)) : 0;
    const bool stride_is_the_cause = std::cmp_greater(stride, std::max(worst.bytes, 4U));
    const uint32_t padding = std::max(worst.bytes, 4U);
    if (stride_is_the_cause) claim.message += fmt::format(": neighbouring lanes are {} bytes apart", stride);
    if (!stride_is_the_cause && (worst.origins & origin::loaded) != 0) {
      claim.fix = worst.reads() && !is_read_and_written(analysis, worst)
                      ? "The addresses come from data. Keep a copy of the table for each bank, with the lane as its "
                        "last index."
                      : "The addresses come from data. Lay the table out so that each lane of a warp keeps to a bank "
                        "of its own, whatever the data: one of 32 neighbouring 4-byte words.";
    } else if (!stride_is_the_cause && !worst.hangs_on_arguments) {
      claim.fix = fmt::format(
          "Groups of lanes land on the same banks. Pad by {} bytes after each row or, in a flat array, after every "
          "128 bytes; or XOR the column with the row.",
          padding);
    } else if (stride > 4 * static_cast<int32_t>(worst.bytes) && std::cmp_less(stride, line_bytes)) {
      claim.fix = fmt::format(
          "If that is a row, pad it by {} bytes. If each lane takes a piece of one row, interleave the pieces, so that "
          "neighbouring lanes take neighbouring elements.",
          padding);
    } else if (std::cmp_greater_equal(stride, line_bytes) || !stride_is_the_cause) {
      claim.fix = fmt::format(
          "Pad each row by {} bytes, or XOR the column with the row, so that the lanes fall in different banks.",
          padding);
    } else {
      claim.fix = worst.per_trip.empty()
                      ? "Let neighbouring lanes take neighbouring elements, with an array for each field."
                      : "Let neighbouring lanes take neighbouring elements: interleave the threads' pieces, or let a "
                        "reduction halve its range.";
    }
    if (worst.bytes > 4)
      claim.fix += fmt::format(" Keep the {}-byte accesses aligned, or they are split.", worst.bytes);
  }
  return claims;
}

}  // namespace

const Rule rules::bank_conflict = {.place = 6,
                                   .name = "bank-conflict",
                                   .fires_on = "A shared access taking more wavefronts than its width needs",
                                   .find = find_bank_conflicts,
                                   .is_for_triton = false};

}  // namespace warpsight::analysis
