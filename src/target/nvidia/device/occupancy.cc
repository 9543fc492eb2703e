#include "target/nvidia/device/occupancy.h"

#include <algorithm>

#include "base/bytes.h"

namespace warpsight::device {
namespace {

constexpr uint32_t partitions_per_sm = 4;
constexpr uint32_t registers_per_partition = 16384;
constexpr uint32_t register_granule = 8;
constexpr uint32_t max_registers = 255;

// A warp's registers all lie in one partition, so each partition's remainder is lost.
uint32_t warps_by_registers(uint32_t registers) {
  const uint64_t per_warp = round_up(std::max(registers, 1U), register_granule) * warp_size;
  return registers_per_partition / per_warp * partitions_per_sm;
}

}  // namespace

Occupancy occupancy_of(const Limits& limits, const BlockDemand& block) {
  const uint32_t warps = round_up(std::max(block.threads, 1U), warp_size) / warp_size;
  const uint64_t shared = round_up(uint64_t{block.shared_bytes} + limits.reserved_shared_bytes, limits.shared_granule);
  Occupancy occupancy{limits.warps_per_sm / warps, 0, "warps"};
  const auto limit = [&](uint32_t blocks, const char* limiter) {
    if (blocks < occupancy.blocks_per_sm) occupancy = {blocks, 0, limiter};
  };
  limit(limits.blocks_per_sm, "blocks");
  limit(warps_by_registers(block.registers) / warps, "registers");
  if (shared > 0) limit(limits.shared_bytes_per_sm / shared, "shared_memory");
  if (block.barriers > 0 && limits.barriers_per_sm > 0) limit(limits.barriers_per_sm / block.barriers, "barriers");
  if (shared > 0 && block.carveout_bytes > 0) limit(std::max<uint32_t>(block.carveout_bytes / shared, 1), "carveout");
  occupancy.theoretical = static_cast<double>(occupancy.blocks_per_sm * warps) / limits.warps_per_sm;
  return occupancy;
}

uint32_t registers_at_same_occupancy(const Limits& limits, uint32_t registers) {
  const uint32_t warps = std::min(limits.warps_per_sm, warps_by_registers(registers));
  while (registers < max_registers && warps_by_registers(registers + 1) >= warps) ++registers;
  return registers;
}

}  // namespace warpsight::device
