// What one request of a warp costs the memory system, from its lanes' addresses.
#pragma once

#include <warpsight/tool.h>

#include <array>
#include <vector>

namespace warpsight::builtin {

struct WarpRequest {
  uint32_t form = WARPSIGHT_LOAD;
  uint32_t bytes = 0;  // at each address
  uint32_t lanes = 0;  // a bit for each lane that has one
  std::array<uint32_t, WARPSIGHT_WARP_LANES> addresses{};

  bool has(uint32_t lane) const { return (lanes >> lane & 1) != 0; }
};

struct Traffic {
  uint64_t actual = 0;
  uint64_t ideal = 0;
};

// Wavefronts in shared memory, and sectors in the other spaces.
Traffic traffic_in(uint32_t space, const WarpRequest& request);
// The pieces of `size` bytes that these lanes touch, each once.
std::vector<uint32_t> pieces(const WarpRequest& request, uint32_t size, uint32_t first = 0,
                             uint32_t count = WARPSIGHT_WARP_LANES);
uint32_t distinct_addresses(const WarpRequest& request);

}  // namespace warpsight::builtin
