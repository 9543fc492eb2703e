// What each instruction asks of the GPU in a launch.
#pragma once

#include "analysis/facts/launch_traffic.h"

namespace warpsight::analysis {

// Up to `l1`, each multiprocessor has its own.
enum Unit : uint8_t { issue, fp32, integer, multiplier, fp64, special, tensor, l1, l2, dram, atomics, unit_count };
inline constexpr std::array<std::string_view, unit_count> unit_names = {
    "issue", "fp32", "integer", "integer_multiply", "fp64", "special", "tensor", "l1", "l2", "dram", "atomics"};

struct Cost {
  // Cycles that each unit is kept busy; for those of a multiprocessor, summed over all of them.
  std::array<double, unit_count> busy{};
  double through_cache = 0;  // the part of L1's that is for global and local memory, and so less sure
  double waiting = 0;        // cycles that warps spend on it when nothing else is in their way
  double samples = 0;        // the stall samples that it is blamed for

  Cost& add(const Cost& more, double times = 1);
  Cost& operator+=(const Cost& more) { return add(more); }
  Cost& operator-=(const Cost& less) { return add(less, -1); }
  Cost operator*(double times) const { return Cost().add(*this, times); }
};

class Costs {
 public:
  Costs(const Slice& slice, const Workload& workload, const Launch& launch, const MemoryUse& memory,
        std::span<const profile::Blame> blames);

  // With the traffic of bulk copies and textures, which belongs to no instruction since no rule can save it.
  const Cost& total() const { return total_; }
  Cost of(uint32_t at) const;
  Cost of(const Indices& instructions) const;
  // What the memory system does for an access, without the instruction that asks.
  Cost of_traffic(const Access& access) const;
  // What an access would no longer cost if it took no more trips to memory than its bytes need.
  Cost of_excess(const Access& access) const;
  // Of `each` instructions of simple arithmetic, run as often as `at` is.
  Cost of_simple(Unit unit, uint32_t at, double each) const;
  // Only the time that warps wait for its result.
  Cost of_waiting_for(uint32_t at) const;

 private:
  double latency_of(uint32_t at) const;
  void find_waits();
  Cost of_bytes(const Flow& l2_bytes, double shared_bytes, double lines, double dram_bytes) const;

  const Slice& slice_;
  const Code& code_;
  const Workload& workload_;
  const Launch& launch_;
  const device::Tuning& tuning_;
  std::span<const Access> accesses_;
  std::vector<float> waited_for_;  // cycles, over all warps
  std::vector<float> samples_;
  Cost total_;
};

}  // namespace warpsight::analysis
