// Launching the twin of an echo, in the program or in a process of its own.
#pragma once

#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

inline void launch_silently(CUfunction twin, const profile::Shape& shape, const std::array<uint32_t, 3>& cluster,
                            wire::Blob& arguments, CUstream stream) {
  const Driver& driver = Driver::get();
  constexpr uint32_t largest_portable_cluster = 8;
  const uint32_t blocks_in_cluster = cluster[0] * cluster[1] * cluster[2];
  if (blocks_in_cluster > largest_portable_cluster)
    driver.set_function_attribute(twin, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  driver.set_function_attribute(twin, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                static_cast<int>(shape.dynamic_shared_bytes));
  CUlaunchAttribute clustered{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  clustered.value.clusterDim = {cluster[0], cluster[1], cluster[2]};
  const auto& [grid, block, shared_bytes] = shape;
  const CUlaunchConfig config{grid[0],  grid[1],      grid[2], block[0],   block[1],
                              block[2], shared_bytes, stream,  &clustered, blocks_in_cluster > 1 ? 1U : 0U};
  size_t bytes = arguments.size();
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's keys are numbers.
  std::array<void*, 5> extra = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                                CU_LAUNCH_PARAM_END};
  check(driver.launch_with(&config, twin, nullptr, bytes != 0 ? extra.data() : nullptr), "launch its echo");
}

}  // namespace warpsight::agent
