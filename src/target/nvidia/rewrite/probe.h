// What a tool asks of the rewriter, and what it gets back. collect/measure/requests.h makes these of a tool's requests.
#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "target/nvidia/device/arch.h"
#include "target/nvidia/rewrite/stamps.h"
#include "target/nvidia/sass/assembler.h"
#include "target/nvidia/sass/memory_access.h"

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
    // These two share a twin with no other kind.
    lifetime,  // each warp's multiprocessor, slot, start and end, whatever the instruction
    time,      // each time that a warp comes to the instruction; needs a lifetime beside it
    // These two look at a register, in the lanes in which the guard holds. Saved records number the kinds: add here.
    lanes_where,  // the lanes in which it passes the test
    value,        // a sample of its values
    // A sample of one part of a sass::IndirectAccess. The samples of an instruction's parts are of the same issues.
    part,
  };
  struct Test {
    sass::Comparison comparison = sass::Comparison::equal;
    uint32_t mask = 0;
    uint32_t value = 0;

    friend auto operator<=>(const Test&, const Test&) = default;
  };

  uint32_t instruction = 0;
  Kind kind = Kind::warps;
  uint32_t operand = 0;  // which of the instruction's accesses or parts; for a register, its place in a set
  bool after = false;    // the register is one that the instruction writes
  Test test;

  bool is_sampled() const { return kind == Kind::address || kind == Kind::value || kind == Kind::part; }
  bool reads_register() const { return kind == Kind::lanes_where || kind == Kind::value; }
  bool records_times() const { return kind == Kind::lifetime || kind == Kind::time; }
  friend auto operator<=>(const Probe&, const Probe&) = default;
};

// One issue of an instruction by one warp.
struct AddressSample {
  uint32_t lanes = 0;                                   // a bit for each lane that had an address
  std::array<uint32_t, device::warp_size> addresses{};  // their low halves
  std::array<sass::Space, device::warp_size> spaces{};  // for a generic address, where it led
};

// A reading of a multiprocessor's clock, and of the timer that the whole GPU shares.
struct Moment {
  static constexpr unsigned clock_bits = TaggedClock::clock_bits;  // the rest mean nothing

  uint64_t clock = 0;
  uint64_t ns = 0;
};

struct WarpLife {
  uint32_t index = 0;  // among the launch's warps, block after block
  uint8_t sm = 0;
  uint8_t slot = 0;
  Moment start;
  Moment end;
};

struct Pass {
  uint32_t warp = 0;  // index into the warps that were recorded
  uint32_t probe = 0;
  uint64_t clock = 0;
};

// The times of one launch. A warp that did not end is left out.
struct RecordedTimes {
  std::vector<WarpLife> warps;
  std::vector<Pass> passes;
  uint64_t dropped_passes = 0;
};

// From the buffer of one launch, for a twin whose first `time_probes` probes are of that kind.
RecordedTimes read_times(Bytes memory, uint32_t record_bytes, size_t time_probes);

// Where the probes' results are in GPU memory. First each multiprocessor has rows of its own, of 64-bit counters.
// Then each sampled probe has a table of samples; sample_code.cc describes those.
struct ResultLayout {
  static constexpr uint32_t sms = 256;  // above the highest multiprocessor number of any supported chip
  static constexpr uint32_t sample_bytes = device::warp_size * sizeof(uint64_t);
  static constexpr uint32_t nowhere = ~0U;

  uint32_t columns = 0;
  uint32_t tables = 0;
  uint32_t samples_per_table = 0;
  // Additions to one row take turns, and short warps make them faster than one row can take them.
  uint32_t rows_per_sm = 1;
  std::vector<uint32_t> place_of;  // each probe's column or table; `nowhere` for an address that there was no room for

  bool records_times = false;  // then all that is there is the header that leads to a launch's buffer

  uint32_t row_bytes() const { return round_up(columns * column_bytes, 128); }
  uint64_t counter_bytes() const { return uint64_t{sms} * rows_per_sm * row_bytes(); }
  uint32_t table_bytes() const { return samples_per_table * sample_bytes; }
  uint64_t total_bytes() const {
    return records_times ? sizeof(StampHeader) : counter_bytes() + uint64_t{tables} * table_bytes();
  }

  // Each column's value, from the bytes of that memory.
  std::vector<uint64_t> sum_rows_of(Bytes memory, uint32_t first_sm, uint32_t end_sm) const;
  std::vector<uint64_t> sum_rows(Bytes memory) const { return sum_rows_of(memory, 0, sms); }
  // Each probe's count, from the columns' values; 0 for a sample.
  std::vector<uint64_t> counts_of(std::span<const Probe> probes, std::span<const uint64_t> values) const;
  std::vector<AddressSample> read_samples(Bytes memory, size_t probe) const;
};

}  // namespace warpsight::rewrite
