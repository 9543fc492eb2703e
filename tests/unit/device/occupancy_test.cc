// Against the occupancy calculator in CUDA's own header.
#include "target/nvidia/device/occupancy.h"

#include <cuda_occupancy.h>
#include <gtest/gtest.h>

namespace warpsight::device {
namespace {

int blocks_by_cuda(uint32_t sm, const Limits& limits, const BlockDemand& block) {
  cudaOccDeviceProp device;
  device.computeMajor = static_cast<int>(sm / 10);
  device.computeMinor = static_cast<int>(sm % 10);
  device.maxThreadsPerBlock = 1024;
  device.maxThreadsPerMultiprocessor = static_cast<int>(limits.warps_per_sm * warp_size);
  device.regsPerBlock = device.regsPerMultiprocessor = 65536;
  device.warpSize = warp_size;
  device.sharedMemPerBlock = size_t{48} * 1024;
  device.sharedMemPerMultiprocessor = limits.shared_bytes_per_sm;
  device.sharedMemPerBlockOptin = limits.shared_bytes_per_sm - limits.reserved_shared_bytes;
  device.reservedSharedMemPerBlock = limits.reserved_shared_bytes;
  device.numSms = 1;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = 1024;
  kernel.numRegs = static_cast<int>(block.registers);
  kernel.numBlockBarriers = static_cast<int>(block.barriers);
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = device.sharedMemPerBlockOptin;
  const cudaOccDeviceState state;
  cudaOccResult result{};
  EXPECT_EQ(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, static_cast<int>(block.threads),
                                                    block.shared_bytes),
            CUDA_OCC_SUCCESS);
  return result.activeBlocksPerMultiprocessor;
}

TEST(Occupancy, EqualsCudasCalculator) {
  for (const uint32_t sm : {75, 80, 86, 87, 89, 90, 100, 120}) {
    const Limits limits = limits_of({sm}).value_or(Limits());
    for (const uint32_t threads : {1, 32, 96, 200, 256, 384, 1000, 1024}) {
      for (const uint32_t registers : {4, 24, 32, 33, 40, 64, 72, 100, 168, 255}) {
        for (const uint32_t shared : {0, 100, 8192, 20'000, 49'152, 60'000}) {
          const BlockDemand block{threads, registers, shared};
          ASSERT_EQ(occupancy_of(limits, block).blocks_per_sm, blocks_by_cuda(sm, limits, block))
              << sm << ": " << threads << " threads, " << registers << " registers, " << shared << " bytes";
        }
      }
    }
  }
}

TEST(Occupancy, CountsNamedBarriersAsCudasCalculatorDoes) {
  for (const uint32_t sm : {80, 89, 90, 100, 120}) {
    const Limits limits = limits_of({sm}).value_or(Limits());
    for (uint32_t barriers = 0; barriers <= 16; ++barriers) {
      const BlockDemand block{64, 16, 0, barriers};
      ASSERT_EQ(occupancy_of(limits, block).blocks_per_sm, blocks_by_cuda(sm, limits, block)) << sm << " " << barriers;
    }
  }
}

TEST(Occupancy, NamesItsLimiterAndTheRegistersThatAreFree) {
  const Limits hopper = limits_of({90}).value_or(Limits());
  EXPECT_EQ(occupancy_of(hopper, {256, 32, 0}).limiter, "warps");
  EXPECT_EQ(occupancy_of(hopper, {32, 32, 0}).limiter, "blocks");
  EXPECT_EQ(occupancy_of(hopper, {256, 128, 0}).limiter, "registers");
  EXPECT_EQ(occupancy_of(hopper, {256, 32, 100'000}).limiter, "shared_memory");
  EXPECT_EQ(occupancy_of(hopper, {256, 128, 0}).theoretical, 0.25);
  // A partition's 512 registers a lane hold 16 warps of 32, 3 of 168, and 2 of anything above.
  EXPECT_EQ(registers_at_same_occupancy(hopper, 10), 32U);
  EXPECT_EQ(registers_at_same_occupancy(hopper, 130), 168U);
  EXPECT_EQ(registers_at_same_occupancy(hopper, 169), 255U);
}

}  // namespace
}  // namespace warpsight::device
