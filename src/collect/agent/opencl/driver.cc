#include "collect/agent/opencl/driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace warpsight::layer {
namespace {

uint32_t version_of(cl_device_id device) {
  const std::string text = query_text(driver.clGetDeviceInfo, device, CL_DEVICE_VERSION);  // "OpenCL 3.0 ..."
  return text.size() < 10 ? 0 : (text[7] - '0') * 100 + (text[9] - '0') * 10;
}

}  // namespace

void require(cl_int status, const std::string& what) {
  if (status != CL_SUCCESS)
    throw std::runtime_error("the driver would not " + what + " (error " + std::to_string(status) + ")");
}

void require_built(cl_int status, cl_program program, cl_device_id device) {
  if (status == CL_SUCCESS) return;
  const std::string log =
      program == nullptr ? "" : query_text(driver.clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
  const size_t start = std::min({log.find("error"), log.find("Error"), log.size()});
  const std::string line = log.substr(start, std::min<size_t>(log.find('\n', start) - start, 200));
  require(status, "build its twin" + (line.empty() ? "" : ": " + line));
}

cl_int status_of(const Held<cl_event>& event) {
  cl_int status = CL_INVALID_EVENT;
  driver.clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return status;
}

std::string loader_path() {
  Dl_info loader{};
  return dladdr(reinterpret_cast<void*>(driver.clGetPlatformIDs), &loader) != 0 ? loader.dli_fname : "libOpenCL.so.1";
}

std::string identity_of(cl_device_id device) {
  return query_text(driver.clGetDeviceInfo, device, CL_DEVICE_NAME) + "\n" +
         query_text(driver.clGetDeviceInfo, device, CL_DRIVER_VERSION);
}

void* extension_function(cl_device_id device, const char* name) {
  return driver.clGetExtensionFunctionAddressForPlatform(
      query<cl_platform_id>(driver.clGetDeviceInfo, device, CL_DEVICE_PLATFORM), name);
}

wire::OpenClDevice describe_device(cl_device_id device) {
  const auto& ask = driver.clGetDeviceInfo;
  wire::OpenClDevice described{query_text(ask, device, CL_DEVICE_EXTENSIONS), "", version_of(device),
                               query<cl_uint>(ask, device, CL_DEVICE_ADDRESS_BITS),
                               query<cl_bool>(ask, device, CL_DEVICE_IMAGE_SUPPORT) != 0};
  // An older driver has no entry for clCreateProgramWithIL.
  if (described.version >= 210) described.il_versions = query_text(ask, device, CL_DEVICE_IL_VERSION);
  if (described.features.find("cl_intel_required_subgroup_size") != std::string::npos) {
    for (const size_t size : query_list<size_t>(ask, device, CL_DEVICE_SUB_GROUP_SIZES_INTEL))
      described.sub_group_sizes.push_back(size);
  }
  if (described.version < 300) return described;
  for (const cl_name_version& feature : query_list<cl_name_version>(ask, device, CL_DEVICE_OPENCL_C_FEATURES))
    described.features.append(" ").append(feature.name);
  return described;
}

uint32_t sub_group_size(cl_kernel kernel, cl_device_id device) {
  if (version_of(device) < 210 || query<cl_uint>(driver.clGetDeviceInfo, device, CL_DEVICE_MAX_NUM_SUB_GROUPS) == 0)
    return 0;
  auto local =
      query<std::array<size_t, 3>>(driver.clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  if (local[0] == 0)
    local = {query<size_t>(driver.clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_WORK_GROUP_SIZE), 1, 1};
  return query<size_t>(driver.clGetKernelSubGroupInfo, kernel, device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                       sizeof local, local.data());
}

}  // namespace warpsight::layer
