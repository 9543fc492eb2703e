// A layer for the tests, between warpsight's and the driver. It prints a line for each read that reaches the driver.
// With SPY_HIDES_SHARED_MEMORY set, the device seems to have no shared virtual memory.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

cl_icd_dispatch driver;

template <class... Arguments>
cl_int read_buffer(Arguments... arguments) {
  std::fputs("spy: read\n", stderr);
  return driver.clEnqueueReadBuffer(arguments...);
}

cl_int describe_device(cl_device_id device, cl_device_info name, size_t room, void* into, size_t* size) {
  if (name == CL_DEVICE_SVM_CAPABILITIES && std::getenv("SPY_HIDES_SHARED_MEMORY") != nullptr) return CL_INVALID_VALUE;
  return driver.clGetDeviceInfo(device, name, room, into, size);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): the loader's names
extern "C" cl_int clGetLayerInfo(cl_layer_info name, size_t /*room*/, void* into, size_t* size) {
  if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (into != nullptr) *static_cast<cl_layer_api_version*>(into) = CL_LAYER_API_VERSION_100;
  if (size != nullptr) *size = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

extern "C" cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* below, cl_uint* own_entries,
                              const cl_icd_dispatch** own) {
  *own_entries = std::min<size_t>(entries, sizeof driver / sizeof(void*));
  std::memcpy(&driver, below, *own_entries * sizeof(void*));
  static cl_icd_dispatch table = driver;
  table.clEnqueueReadBuffer = read_buffer;
  table.clGetDeviceInfo = describe_device;
  *own = &table;
  return CL_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
