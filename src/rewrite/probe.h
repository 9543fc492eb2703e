// What a tool asks of the rewriter, and what it gets back. No tool sees machine code or registers.
#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.h"

namespace warpsight::rewrite {

inline constexpr uint32_t column_bytes = sizeof(uint64_t);

struct Probe {
  enum class Kind : uint8_t {
    warps,     // times that a warp issued the instruction
    lanes,     // active lanes, summed over those
    lanes_on,  // of those, the lanes in which its predicate held
  };

  uint32_t instruction = 0;
  Kind kind = Kind::warps;
};

// Where the probes' results are in GPU memory. Each multiprocessor adds to a row of its own, of 64-bit counters.
struct CounterLayout {
  static constexpr uint32_t rows = 256;  // above the highest multiprocessor number of any supported chip

  std::vector<uint32_t> column_of;  // for each probe

  uint32_t row_bytes() const { return round_up(column_of.size() * column_bytes, 128); }
  uint64_t total_bytes() const { return uint64_t{rows} * row_bytes(); }

  // Each probe's result, from the bytes of that memory.
  std::vector<uint64_t> read(Bytes memory) const {
    std::vector<uint64_t> results(column_of.size());
    for (uint64_t row = 0; row < rows; ++row) {
      for (size_t probe = 0; probe < results.size(); ++probe) {
        results[probe] += read_at<uint64_t>(memory, row * row_bytes() + column_of[probe] * column_bytes);
      }
    }
    return results;
  }
};

}  // namespace warpsight::rewrite
