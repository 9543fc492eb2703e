// Decides where each probe keeps its count while a warp runs.
//
// Uniform registers belong to the warp, cost no occupancy, and are mostly unused, so they go to the probes that
// are expected to run most. Outside loops a lane passes a place at most once, so a count stays at or below 32 and
// takes a byte. In a loop it takes a pair of registers, and cannot wrap. A loop with too many probes for that counts
// in bytes too, and is metered: its header adds up the lanes that pass, and flushes before a byte could overflow.
#pragma once

#include <map>
#include <span>

#include "target/nvidia/rewrite/probe.h"
#include "target/nvidia/rewrite/scratch.h"

namespace warpsight::rewrite {

inline constexpr unsigned bytes_per_register = 4;
// A flush comes once this many lanes have passed a meter. With the 32 that may have been under way at the last
// flush, fewer than 256 have then passed any place.
inline constexpr int32_t lanes_between_flushes = 224;

struct Counter {
  enum class Home : uint8_t { byte, pair, memory, table };  // a table is for samples

  Home home = Home::memory;
  sass::UR reg;
  uint32_t column = 0;  // the bytes come first, in order, then the pairs

  bool is_in_register() const { return home == Home::byte || home == Home::pair; }
  unsigned byte() const { return column % bytes_per_register; }
};

// The state of a warp's sampling of addresses.
struct SamplerRegisters {
  sass::UR product;  // a pair
  sass::UR random;
  sass::UR period;       // one in so many chances is taken
  sass::UR loop_period;  // the same inside loops, where it grows with each sample
  // The kernel leaves no registers for that state. Each draw then starts from the clock, in those that all probes use.
  bool is_borrowed = false;
};

struct CounterPlan {
  // False if uniform registers may lose their values, so that each probe must start afresh.
  bool persists = false;
  // Uniform registers for the probes' own use. The kernel names none of them.
  sass::UR address;  // a pair: a row of the multiprocessor on which the warp started
  sass::UR temporary;
  sass::UR one;                    // holds 1 while there are pairs
  sass::UR lanes_left;             // in the warp, which flushes when the last of them exit
  sass::UR allowance;              // lanes that may still pass a meter, while there are meters
  std::optional<sass::UP> agreed;  // whether all lanes go one way at a branch
  std::optional<SamplerRegisters> sampler;
  std::map<uint32_t, FlushRegisters> meters;  // by the instruction that each stands before

  std::vector<Counter> counters;  // one for each probe
  std::vector<sass::UR> byte_registers;
  uint32_t byte_count = 0;
  std::vector<sass::UR> pairs;
  ResultLayout layout;

  uint32_t count_in_registers() const { return byte_count + pairs.size(); }
};

CounterPlan plan_counters(const sass::Program& program, const sass::RegisterAnalysis& analysis,
                          const RegisterPool& pool, std::span<const Probe> probes, bool may_use_registers);
// Gives each multiprocessor more rows, as far as they are short.
void spread_rows(CounterPlan& plan, uint32_t most_rows_per_sm);

}  // namespace warpsight::rewrite
