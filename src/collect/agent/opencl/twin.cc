#include "collect/agent/opencl/twin.h"

#include <algorithm>
#include <stdexcept>

namespace warpsight::layer {
namespace {

constexpr uint64_t most_table_bytes = uint64_t{256} << 20;

Held<cl_kernel> create_kernel(const Twin& twin) {
  cl_int status = CL_SUCCESS;
  auto kernel =
      hold(driver.clCreateKernel(twin.program.get(), twin.plan.name.c_str(), &status), driver.clReleaseKernel);
  require(status, "find its twin");
  return kernel;
}

cl_int set_argument(cl_kernel kernel, cl_uint index, const Argument& argument, cl_device_id device) {
  using Form = Argument::Form;
  if (argument.form == Form::svm_pointer) return driver.clSetKernelArgSVMPointer(kernel, index, argument.pointer);
  if (argument.form != Form::usm_pointer)
    return driver.clSetKernelArg(kernel, index, argument.size,
                                 argument.form == Form::value ? argument.bytes.data() : nullptr);
  const auto set = reinterpret_cast<decltype(driver.clSetKernelArgSVMPointer)>(
      extension_function(device, "clSetKernelArgMemPointerINTEL"));
  return set == nullptr ? CL_INVALID_OPERATION : set(kernel, index, argument.pointer);
}

// OpenCL C 1.2 makes it an error, which the program must get to see.
bool allows_partial_groups(const Build& build) {
  return std::ranges::all_of(build.units, [](const Unit& unit) {
    const auto has = [&](const char* option) { return unit.options.find(option) != std::string::npos; };
    return (unit.is_il || has("-cl-std=CL2") || has("-cl-std=CL3")) && !has("-cl-uniform-work-group-size");
  });
}

uint64_t count_rows(const wire::OpenClTwin& plan, const Build& build, const Sizes& sizes) {
  uint64_t padded = 1;
  for (size_t axis = 0; axis < 3; ++axis) padded *= sizes.groups(axis) * sizes.local.at(axis);
  if (padded != sizes.items() && !allows_partial_groups(build))
    throw std::runtime_error("its work-groups do not divide its range");
  if (sizes.local[0] * sizes.local[1] * sizes.local[2] >= plan.items_per_row)
    throw std::runtime_error("its work-groups are too large");
  const uint64_t rows = padded / plan.items_per_row + 1;
  if (rows > most_table_bytes / sizeof(uint64_t) / plan.row_words)
    throw std::runtime_error("its counts would take more than 256 MiB");
  return rows;
}

}  // namespace

Sizes::Sizes(const Call& call, cl_device_id device) {
  std::copy_n(call.global, call.dimensions, global.begin());
  using Suggest = cl_int(CL_API_CALL*)(cl_command_queue, cl_kernel, cl_uint, const size_t*, const size_t*, size_t*);
  if (call.local != nullptr) {
    std::copy_n(call.local, call.dimensions, local.begin());
  } else {
    const auto suggest = reinterpret_cast<Suggest>(extension_function(device, "clGetKernelSuggestedLocalWorkSizeKHR"));
    local_is_known = suggest != nullptr && suggest(call.queue, call.kernel, call.dimensions, call.offset, call.global,
                                                   local.data()) == CL_SUCCESS;
  }
  local_is_known &= std::ranges::count(local, 0) == 0;
  if (!local_is_known) local = {1, 1, 1};
}

Twin load_twin(wire::OpenClTwin plan, cl_context context, cl_device_id device) {
  const wire::Blob binary = std::exchange(plan.binary, {});
  const size_t size = binary.size();
  const unsigned char* start = binary.data();
  cl_int status = CL_SUCCESS;
  Twin twin{std::move(plan),
            hold(driver.clCreateProgramWithBinary(context, 1, &device, &size, &start, nullptr, &status),
                 driver.clReleaseProgram)};
  require(status, "load its twin");
  require_built(driver.clBuildProgram(twin.program.get(), 1, &device, "", nullptr, nullptr), twin.program.get(),
                device);
  return twin;
}

std::unique_ptr<Table> launch_twin(const std::shared_ptr<const Twin>& twin, const Kernel& kernel, Call call,
                                   const Sizes& sizes, cl_device_id device, cl_event& event) {
  const cl_ulong rows = count_rows(twin->plan, *kernel.build, sizes);
  // A kernel object of its own, so that nothing is left over from another launch, and threads need no lock.
  const Held<cl_kernel> stand_in = create_kernel(*twin);
  for (const auto& [index, argument] : kernel.arguments)
    require(set_argument(stand_in.get(), index, argument, device), "give its twin an argument");
  for (const auto& [name, value] : kernel.settings)
    require(driver.clSetKernelExecInfo(stand_in.get(), name, value.size(), value.data()), "give its twin a setting");

  auto table = std::make_unique<Table>(
      twin, rows, query<cl_context>(driver.clGetCommandQueueInfo, call.queue, CL_QUEUE_CONTEXT), device);
  const auto own_arguments = query<cl_uint>(driver.clGetKernelInfo, call.kernel, CL_KERNEL_NUM_ARGS);
  require(table->give_to(stand_in.get(), own_arguments), "give its twin the table");
  require(driver.clSetKernelArg(stand_in.get(), own_arguments + 1, sizeof rows, &rows), "give its twin the table");

  const cl_ulong full_group = sizes.local[0] * sizes.local[1] * sizes.local[2];
  require(driver.clSetKernelArg(stand_in.get(), own_arguments + 2, sizeof full_group, &full_group),
          "give its twin the table");

  call.kernel = stand_in.get();
  if (sizes.local_is_known) call.local = sizes.local.data();
  require(call.enqueue(&event), "launch its twin");
  table->fetch_after(event, call.queue);
  return table;
}

}  // namespace warpsight::layer
