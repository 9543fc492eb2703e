// What one request of a warp costs the memory system, from its lanes' addresses.
#pragma once

#include "profile/profile.h"
#include "sass/memory_access.h"

namespace warpsight::tools {

struct WarpRequest {
  sass::MemoryAccess::Kind kind = sass::MemoryAccess::Kind::load;
  uint32_t bytes = 0;  // at each address
  uint32_t lanes = 0;  // a bit for each lane that has one
  std::array<uint32_t, device::warp_size> addresses{};

  bool has(uint32_t lane) const { return (lanes >> lane & 1) != 0; }
};

profile::Traffic global_sectors(const WarpRequest& request);
profile::Traffic local_sectors(const WarpRequest& request);
profile::Traffic shared_wavefronts(const WarpRequest& request);
uint32_t distinct_addresses(const WarpRequest& request);

}  // namespace warpsight::tools
