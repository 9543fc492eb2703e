// What is known of each memory access: its address as a sum of the thread's indices and the loops' counters, the
// traffic that follows from that or was measured, and how much of it the caches are expected to absorb.
#pragma once

#include "analysis/facts/workload.h"

namespace warpsight::analysis {

inline constexpr uint32_t sector_bytes = 32;
inline constexpr uint32_t line_bytes = 128;

struct Access {
  using Kind = sass::AccessKind;

  uint32_t at = 0;
  Kind kind = Kind::load;
  sass::Space space = sass::Space::global;  // generic only where its pointer cannot be traced
  uint32_t bytes = 0;
  Base base;
  Origins origins = 0;
  uint32_t site = 0;
  bool skips_l1 = false;

  // In the first warp that makes it.
  LaneMask lanes = 0;
  Lanes addresses{};
  bool known = false;               // no lane's address rests on data of its own
  bool hangs_on_arguments = false;  // the distances between lanes do
  bool affine = false;
  std::optional<int32_t> lane_stride;
  // How far the address moves with threadIdx.x, y, z and blockIdx.x, y, z.
  std::array<int32_t, 6> per_index{};
  std::vector<int32_t> per_trip;  // for its loops, the innermost first
  profile::Traffic predicted;

  // For a request, on average.
  bool measured = false;
  double actual = 0;  // sectors or, in shared memory, wavefronts
  double ideal = 0;
  double lines = 0;
  double l2_sectors = 0;
  double dram_sectors = 0;
  double lanes_per_address = 1;
  bool warps_share_addresses = false;   // of an atomic, within a block
  std::optional<uint32_t> table_bytes;  // all that an atomic was seen to use
  // The share of what it reads that no other warp of the block does.
  double own_to_warp = 1;
  double repeats = 1;  // how often outer loops lead it over the same addresses
  std::optional<profile::Array> array;
  bool is_shared_by_blocks = false;

  uint32_t address() const;  // of its first lane
  // From its lowest address to the end of its highest or, where data leads to them, its table if that was measured.
  uint32_t span() const;
  bool is_global() const { return space == sass::Space::global; }
  bool reads() const { return kind == Kind::load || kind == Kind::copy; }
  double excess() const { return ideal == 0 ? 1 : actual / ideal; }
  // By how many bytes it is past the other in every lane, if that is one distance.
  std::optional<int32_t> distance_from(const Access& other) const;
};

// In the order of the slice's sites.
std::vector<Access> find_accesses(const Slice& slice, const Warps& warps, const Workload& workload,
                                  const Launch& launch);

// Such as "arg1 + 4*threadIdx.x + 4*arg3*trip". Arguments count from 1, and "arg2@8" is byte 8 of a struct.
std::string describe_address(const Access& access, const LaunchConstants& constants);
// Such as "4*arg3", or else this.
inline constexpr std::string_view unknown_distance = "a run-time value";
std::string describe_distance(int32_t bytes, const Access& access, const LaunchConstants& constants);
std::string describe_base(Base base, const LaunchConstants& constants);

}  // namespace warpsight::analysis
