// What an instruction's accesses come to over a whole launch, beside the cost of each request.
#pragma once

#include <cstdint>

namespace warpsight::profile {

// Instructions that read overlapping memory share one, and so do those that write it.
struct Array {
  uint32_t number = 0;
  uint64_t bytes = 0;  // that one launch touches, each counted once

  friend bool operator==(const Array&, const Array&) = default;
};

// By a bulk copy, or through a tensor map, a texture or a surface. Like the counts, it is of all counted launches.
struct Moved {
  uint64_t bytes = 0;      // of global memory; for a texture, one texel for each lane
  uint64_t delivered = 0;  // with each receiver's copy of a multicast

  Moved& operator+=(const Moved& more) {
    bytes += more.bytes;
    delivered += more.delivered;
    return *this;
  }
  friend bool operator==(const Moved&, const Moved&) = default;
};

}  // namespace warpsight::profile
