// The main loop of a kernel that feeds the tensor cores: its tile, its stages, and the product that it is a part of.
//
// Compilers leave none of this in the binary. A thread's accumulators give m x n, the bytes that a trip fetches give
// (m + n) x k, and its products give m x n x k.
#pragma once

#include "analysis/facts/launch_traffic.h"

namespace warpsight::analysis {

struct Tiles {
  Indices products;  // that run
  uint32_t loop = 0;
  Indices loads;  // that fill its stages, perhaps in another role's loop
  bool is_by_warpgroups = false;
  double product_cycles = 0;  // of one multiprocessor, for all products at the peak of their precision
  double element_bytes = 0;
  double operand_bytes = 0;  // that all blocks fetch; 0 unless the tile is known
  profile::Tiling tiling;
  // The sides of the whole result, the shorter first; 0 unless the tile is known.
  std::array<double, 2> result{};
};

// Nothing without counts, or without products in a loop.
std::optional<Tiles> find_tiles(const Code& code, const Workload& workload, const Launch& launch,
                                const MemoryUse& memory);

}  // namespace warpsight::analysis
