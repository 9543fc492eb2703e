// Loading a kernel's twin, and launching it in the kernel's place.
#pragma once

#include <array>

#include "collect/agent/opencl/table.h"

namespace warpsight::layer {

// The arguments of clEnqueueNDRangeKernel.
struct Call {
  cl_command_queue queue = nullptr;
  cl_kernel kernel = nullptr;
  cl_uint dimensions = 0;
  const size_t* offset = nullptr;
  const size_t* global = nullptr;
  const size_t* local = nullptr;
  cl_uint waits = 0;
  const cl_event* wait_list = nullptr;

  cl_int enqueue(cl_event* event) const {
    return driver.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, waits, wait_list, event);
  }
};

struct Sizes {
  Sizes(const Call& call, cl_device_id device);

  std::array<size_t, 3> global = {1, 1, 1};
  std::array<size_t, 3> local = {1, 1, 1};
  bool local_is_known = true;

  uint64_t items() const { return global[0] * global[1] * global[2]; }
  size_t groups(size_t axis) const { return (global.at(axis) + local.at(axis) - 1) / local.at(axis); }
};

// These throw the reason if they fail, and nothing has been launched then.
Twin load_twin(wire::OpenClTwin plan, cl_context context, cl_device_id device);
std::unique_ptr<Table> launch_twin(const std::shared_ptr<const Twin>& twin, const Kernel& kernel, Call call,
                                   const Sizes& sizes, cl_device_id device, cl_event& event);

}  // namespace warpsight::layer
