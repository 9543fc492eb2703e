// What a kernel that feeds the tensor cores would take with other tiles and stages, and whether those fit.
//
// With its loads hidden, its time is that of its products and of the arithmetic between them, or else of its traffic.
#pragma once

#include "analysis/claim.h"

namespace warpsight::analysis {

struct Retiling {
  profile::Tiling tiling;
  double cycles = 0;
};

// With enough stages. Nothing unless it was timed, and its products are a fair part of its work.
std::optional<double> cycles_when_fed(const Analysis& analysis);
// The most that fit, up to four.
uint32_t stages_that_fit(const Analysis& analysis, double stage_bytes, uint32_t blocks = 1);
// The fastest tile of a plain product that fits in registers and shared memory, with its waves counted.
std::optional<Retiling> best_tiling(const Analysis& analysis);
// "blocks of 128 x 256 x 64, num_warps=8 and num_stages=3", or the same for CUTLASS or CUDA C++.
std::string tiling_in_words(const Analysis& analysis, const profile::Tiling& tiling);
// As "advised_m" and so on.
void add_advised(const profile::Tiling& tiling, Claim& claim);

}  // namespace warpsight::analysis
