// The driver and CUPTI, found at run time: the agent must load into any process, and use the versions that suit it.
#pragma once

#include <cuda.h>
#include <cupti.h>
#include <cupti_pcsampling.h>
#include <dlfcn.h>

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "collect/wire/messages.h"

// cuda.h turns many names into versioned ones, which must be expanded before they are quoted.
#define WARPSIGHT_QUOTE(name) #name
#define WARPSIGHT_IMPORT(member, function) \
  decltype(&(function)) member = reinterpret_cast<decltype(&(function))>(dlsym(library, WARPSIGHT_QUOTE(function)))

#if CUDA_VERSION < 12040
// NOLINTBEGIN(readability-identifier-naming): a newer driver has these.
extern "C" CUresult cuFuncGetName(const char** name, CUfunction function);
extern "C" CUresult cuModuleGetFunctionCount(unsigned* count, CUmodule module);
// NOLINTEND(readability-identifier-naming)
#endif

namespace warpsight::agent {

using profile::Shape;

struct Driver {
  // Throws if there is no driver for CUDA 12 or later.
  static const Driver& get();

  void* library;
  WARPSIGHT_IMPORT(init, cuInit);
  WARPSIGHT_IMPORT(get_version, cuDriverGetVersion);
  WARPSIGHT_IMPORT(get_error_string, cuGetErrorString);
  WARPSIGHT_IMPORT(device_count, cuDeviceGetCount);
  WARPSIGHT_IMPORT(device_name, cuDeviceGetName);
  WARPSIGHT_IMPORT(device_id, cuDeviceGetUuid);
  WARPSIGHT_IMPORT(device_memory, cuDeviceTotalMem);
  WARPSIGHT_IMPORT(device_attribute, cuDeviceGetAttribute);
  WARPSIGHT_IMPORT(retain_primary_context, cuDevicePrimaryCtxRetain);
  WARPSIGHT_IMPORT(release_primary_context, cuDevicePrimaryCtxRelease);
  WARPSIGHT_IMPORT(context_affinity, cuCtxGetExecAffinity);
  WARPSIGHT_IMPORT(current_context, cuCtxGetCurrent);
  WARPSIGHT_IMPORT(context_device, cuCtxGetDevice);
  WARPSIGHT_IMPORT(wait_for_context, cuCtxSynchronize);
  WARPSIGHT_IMPORT(push_context, cuCtxPushCurrent);
  WARPSIGHT_IMPORT(pop_context, cuCtxPopCurrent);
  WARPSIGHT_IMPORT(library_module, cuLibraryGetModule);
  WARPSIGHT_IMPORT(kernel_function, cuKernelGetFunction);
  WARPSIGHT_IMPORT(function_module, cuFuncGetModule);
  WARPSIGHT_IMPORT(function_attribute, cuFuncGetAttribute);
  WARPSIGHT_IMPORT(set_function_attribute, cuFuncSetAttribute);
  WARPSIGHT_IMPORT(load_module, cuModuleLoadData);
  WARPSIGHT_IMPORT(unload_module, cuModuleUnload);
  WARPSIGHT_IMPORT(module_function, cuModuleGetFunction);
  WARPSIGHT_IMPORT(module_variable, cuModuleGetGlobal);
  WARPSIGHT_IMPORT(launch, cuLaunchKernel);
  WARPSIGHT_IMPORT(launch_with, cuLaunchKernelEx);
  WARPSIGHT_IMPORT(pointer_attribute, cuPointerGetAttribute);
  WARPSIGHT_IMPORT(array_shape, cuArray3DGetDescriptor);
  WARPSIGHT_IMPORT(mipmap_level, cuMipmappedArrayGetLevel);
  WARPSIGHT_IMPORT(copy_on_device, cuMemcpyDtoDAsync);
  WARPSIGHT_IMPORT(copy_to_host, cuMemcpyDtoHAsync);
  WARPSIGHT_IMPORT(copy_to_device, cuMemcpyHtoDAsync);
  WARPSIGHT_IMPORT(fill, cuMemsetD32Async);
  WARPSIGHT_IMPORT(allocate, cuMemAlloc);
  WARPSIGHT_IMPORT(free_on_device, cuMemFree);
  WARPSIGHT_IMPORT(memory_info, cuMemGetInfo);
  WARPSIGHT_IMPORT(stream_id, cuStreamGetId);
  WARPSIGHT_IMPORT(create_stream, cuStreamCreate);
  WARPSIGHT_IMPORT(destroy_stream, cuStreamDestroy);
  WARPSIGHT_IMPORT(wait_for_stream, cuStreamSynchronize);
  WARPSIGHT_IMPORT(stream_context, cuStreamGetCtx);
  WARPSIGHT_IMPORT(is_capturing, cuStreamIsCapturing);
  WARPSIGHT_IMPORT(exchange_capture_mode, cuThreadExchangeStreamCaptureMode);
  WARPSIGHT_IMPORT(create_event, cuEventCreate);
  WARPSIGHT_IMPORT(destroy_event, cuEventDestroy);
  WARPSIGHT_IMPORT(record_event, cuEventRecord);
  WARPSIGHT_IMPORT(query_event, cuEventQuery);
  WARPSIGHT_IMPORT(wait_for_event, cuEventSynchronize);
  WARPSIGHT_IMPORT(stream_wait_event, cuStreamWaitEvent);
  WARPSIGHT_IMPORT(allocate_on_host, cuMemHostAlloc);
  WARPSIGHT_IMPORT(free_on_host, cuMemFreeHost);
  WARPSIGHT_IMPORT(clone_graph, cuGraphClone);
  WARPSIGHT_IMPORT(destroy_graph, cuGraphDestroy);
  WARPSIGHT_IMPORT(graph_nodes, cuGraphGetNodes);
  WARPSIGHT_IMPORT(node_type, cuGraphNodeGetType);
  WARPSIGHT_IMPORT(node_in_clone, cuGraphNodeFindInClone);
  WARPSIGHT_IMPORT(child_graph, cuGraphChildGraphNodeGetGraph);
  WARPSIGHT_IMPORT(kernel_node, cuGraphKernelNodeGetParams);
  WARPSIGHT_IMPORT(set_kernel_node, cuGraphKernelNodeSetParams);
  WARPSIGHT_IMPORT(enable_node, cuGraphNodeSetEnabled);
  WARPSIGHT_IMPORT(instantiate_graph, cuGraphInstantiateWithFlags);
  WARPSIGHT_IMPORT(executable_flags, cuGraphExecGetFlags);
  WARPSIGHT_IMPORT(destroy_executable, cuGraphExecDestroy);
  // These are null before CUDA 12.4.
#if CUDA_VERSION >= 12040
  WARPSIGHT_IMPORT(green_context, cuStreamGetGreenCtx);
  WARPSIGHT_IMPORT(green_resource, cuGreenCtxGetDevResource);
#endif
  WARPSIGHT_IMPORT(function_name, cuFuncGetName);
  WARPSIGHT_IMPORT(module_function_count, cuModuleGetFunctionCount);
};

struct Cupti {
  // The first of `candidates` that suits the driver, after one that the process has loaded if `prefer_loaded`.
  static Cupti load(const std::vector<std::string>& candidates, bool prefer_loaded);
  void check(CUptiResult result, const std::string& action) const;
  // The driver's calls, by CUPTI's number. They are found by name, so that those newer than this code are among them.
  std::map<CUpti_CallbackId, std::string> calls_named(bool (*accepts)(std::string_view name)) const;

  void* library;
  WARPSIGHT_IMPORT(get_version, cuptiGetVersion);
  WARPSIGHT_IMPORT(result_string, cuptiGetResultString);
  WARPSIGHT_IMPORT(subscribe, cuptiSubscribe);
  WARPSIGHT_IMPORT(unsubscribe, cuptiUnsubscribe);
  WARPSIGHT_IMPORT(finalize, cuptiFinalize);
  WARPSIGHT_IMPORT(enable_callback, cuptiEnableCallback);
  WARPSIGHT_IMPORT(callback_name, cuptiGetCallbackName);
  WARPSIGHT_IMPORT(register_buffers, cuptiActivityRegisterCallbacks);
  WARPSIGHT_IMPORT(enable_activity, cuptiActivityEnable);
  WARPSIGHT_IMPORT(disable_activity, cuptiActivityDisable);
  WARPSIGHT_IMPORT(flush_activity, cuptiActivityFlushAll);
  WARPSIGHT_IMPORT(next_record, cuptiActivityGetNextRecord);
  WARPSIGHT_IMPORT(dropped_records, cuptiActivityGetNumDroppedRecords);
  WARPSIGHT_IMPORT(module_checksum, cuptiGetCubinCrc);
  WARPSIGHT_IMPORT(enable_sampling, cuptiPCSamplingEnable);
  WARPSIGHT_IMPORT(disable_sampling, cuptiPCSamplingDisable);
  WARPSIGHT_IMPORT(configure_sampling, cuptiPCSamplingSetConfigurationAttribute);
  WARPSIGHT_IMPORT(count_stall_reasons, cuptiPCSamplingGetNumStallReasons);
  WARPSIGHT_IMPORT(list_stall_reasons, cuptiPCSamplingGetStallReasons);
  WARPSIGHT_IMPORT(get_samples, cuptiPCSamplingGetData);
};

// A callback's arguments, which it may change before the call.
template <class Arguments>
Arguments& arguments_as(const void* arguments) {
  return *static_cast<Arguments*>(const_cast<void*>(arguments));
}

inline bool succeeded(const CUpti_CallbackData& call) {
  return *static_cast<const CUresult*>(call.functionReturnValue) == CUDA_SUCCESS;
}

// Null while the stream is being captured, since what is launched on it then does not run.
CUcontext context_of_live_stream(CUstream stream, CUcontext current);
std::vector<wire::Device> list_devices();
// Waits for the copy, on that stream alone.
wire::Blob read_memory(CUdeviceptr address, size_t size, CUstream stream);
std::string describe(CUresult result);
// The GPU's memory is full, which may pass.
struct NoRoom : std::runtime_error {
  using std::runtime_error::runtime_error;
};
// Throws "cannot <action>: <the driver's words>".
void check(CUresult result, const std::string& action);

// Makes a context current, and lets this thread call the driver while another captures a stream.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

  // Whether this thread is in one, so that what it asks of the driver is the agent's doing.
  static bool is_open();

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace warpsight::agent
