// What a twin that records times reads from GPU memory, and what it writes there.
#pragma once

#include <cstdint>

namespace warpsight::rewrite {

// In the twin's own variable. The agent fills it in before each launch.
struct StampHeader {
  uint64_t records = 0;
  uint32_t spare_record = 0;  // the index of the last, which all warps that have none of their own write over
  uint32_t warps_per_block = 0;
  uint32_t record_bytes = 0;
  uint32_t room_for_passes = 0;
  uint32_t block_x = 0;
  uint32_t block_y = 0;
  uint32_t grid_x = 0;
  uint32_t grid_y = 0;
};

// 48 bits of a multiprocessor's clock, which last for more than a day, and 16 that say something else.
struct TaggedClock {
  static constexpr unsigned tag_bits = 16;
  static constexpr unsigned clock_bits = 48;

  uint32_t low = 0;
  uint16_t tag = 0;
  uint16_t high = 0;

  uint64_t clock() const { return uint64_t{high} << 32 | low; }
};

// One for each warp, in the order of blocks and of the warps in them. Times are of the GPU's own timer.
struct WarpStamps {
  TaggedClock start;  // with the multiprocessor in the upper byte of its tag, and the slot in the lower
  uint64_t start_ns = 0;
  uint64_t end_clock = 0;
  uint64_t end_ns = 0;
};

// If the twin has marks, these follow: how many the warp passed, and then the first ones, tagged with their mark.
inline constexpr uint32_t pass_count_offset = sizeof(WarpStamps);
inline constexpr uint32_t passes_offset = pass_count_offset + sizeof(uint64_t);

}  // namespace warpsight::rewrite
