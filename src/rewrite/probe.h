// What a tool asks of the rewriter, and what it gets back. No tool sees machine code or registers.
#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "device/arch.h"
#include "sass/memory_access.h"

namespace warpsight::rewrite {

inline constexpr uint32_t column_bytes = sizeof(uint64_t);

struct Probe {
  enum class Kind : uint8_t {
    warps,        // times that a warp issued the instruction
    lanes,        // active lanes, summed over those
    lanes_on,     // of those, the lanes in which its guard held
    lanes_taken,  // for a branch or an exit, the lanes that took it
    divergent,    // for a branch, times that the active lanes did not all go to one place
    address,      // a sample of the addresses in one of its memory operands, without their constant offset
  };

  uint32_t instruction = 0;
  Kind kind = Kind::warps;
  uint32_t operand = 0;  // for an address: which of the instruction's accesses

  friend auto operator<=>(const Probe&, const Probe&) = default;
};

// One issue of an instruction by one warp.
struct AddressSample {
  uint32_t lanes = 0;                                   // a bit for each lane that had an address
  std::array<uint32_t, device::warp_size> addresses{};  // their low halves
  std::array<sass::Space, device::warp_size> spaces{};  // for a generic address, where it led
};

// Where the probes' results are in GPU memory. First each multiprocessor has a row of its own, of 64-bit counters.
// Then each address probe has a table of samples; sample_code.cc describes those.
struct ResultLayout {
  static constexpr uint32_t rows = 256;  // above the highest multiprocessor number of any supported chip
  static constexpr uint32_t sample_bytes = device::warp_size * sizeof(uint64_t);
  static constexpr uint32_t nowhere = ~0U;

  uint32_t columns = 0;
  uint32_t tables = 0;
  uint32_t samples_per_table = 0;
  std::vector<uint32_t> place_of;  // each probe's column or table; `nowhere` for an address that there was no room for

  uint32_t row_bytes() const { return round_up(columns * column_bytes, 128); }
  uint64_t counter_bytes() const { return uint64_t{rows} * row_bytes(); }
  uint32_t table_bytes() const { return samples_per_table * sample_bytes; }
  uint64_t total_bytes() const { return counter_bytes() + uint64_t{tables} * table_bytes(); }

  // Each column's value, from the bytes of that memory.
  std::vector<uint64_t> read_row(Bytes memory, uint32_t row) const;
  std::vector<uint64_t> sum_rows(Bytes memory) const;
  // Each probe's count, from the columns' values; 0 for an address.
  std::vector<uint64_t> counts_of(std::span<const Probe> probes, std::span<const uint64_t> values) const;
  std::vector<AddressSample> read_samples(Bytes memory, size_t probe) const;
};

}  // namespace warpsight::rewrite
