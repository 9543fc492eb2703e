// The OpenCL calls below this layer, and what the layer asks of them.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>

#include <memory>
#include <string>
#include <vector>

#include "collect/wire/opencl.h"

namespace warpsight::layer {

// Entries that the loader lacks are null.
inline cl_icd_dispatch driver{};

// Each holds one reference.
template <class Handle>
using Held = std::shared_ptr<std::remove_pointer_t<Handle>>;
template <class Handle>
Held<Handle> hold(Handle handle, cl_int(CL_API_CALL* release)(Handle)) {
  return handle == nullptr ? nullptr : Held<Handle>(handle, release);
}

// The answer of a clGet...Info call, or zero.
template <class T>
T query(auto call, auto... subject) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression,bugprone-multi-level-implicit-pointer-conversion): T may be a handle
  return call(subject..., sizeof value, &value, nullptr) == CL_SUCCESS ? value : T{};
}

template <class T>
std::vector<T> query_list(auto call, auto... subject) {
  size_t bytes = 0;
  if (call(subject..., 0, nullptr, &bytes) != CL_SUCCESS) return {};
  std::vector<T> values(bytes / sizeof(T));  // NOLINT(bugprone-sizeof-expression): T may be a handle
  if (values.empty() || call(subject..., bytes, static_cast<void*>(values.data()), nullptr) != CL_SUCCESS) return {};
  return values;
}

std::string query_text(auto call, auto... subject) {
  std::vector<char> letters = query_list<char>(call, subject...);
  letters.push_back('\0');
  return letters.data();
}

// These throw the reason unless `status` is success.
void require(cl_int status, const std::string& what);
void require_built(cl_int status, cl_program program, cl_device_id device);

cl_int status_of(const Held<cl_event>& event);
std::string loader_path();
// The same in every process, and for devices that take the same binaries.
std::string identity_of(cl_device_id device);
// A function of an extension, for the platform that has this device. Null if there is none.
void* extension_function(cl_device_id device, const char* name);
wire::OpenClDevice describe_device(cl_device_id device);
// 0 if the driver will not say.
uint32_t sub_group_size(cl_kernel kernel, cl_device_id device);

}  // namespace warpsight::layer
