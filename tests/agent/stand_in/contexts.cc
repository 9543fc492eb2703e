// Devices and contexts.
#include <unistd.h>

#include <cstdio>

#include "calls.h"
#include "kernels.h"

namespace stand_in {
namespace {

struct Primary {
  char handle = 0;  // its address is, for as long as the process lives
  unsigned holders = 0;
  bool is_changing = false;
};
std::array<Primary, device_count> primaries;
std::vector<void*>& spare_context_handles() {
  static auto* handles = new std::vector<void*>;
  return *handles;
}

CUcontext begin_context(int device, void* handle) {
  static uint32_t last_id = 0;
  // Others may still point at it after its end.
  const std::shared_ptr<Context> context(new Context, [](Context*) {});
  context->context = context.get();
  context->device = device;
  context->id = ++last_id;
  machine().add(context, context_bytes, handle);
  context->legacy_stream = machine().create<Stream>(context.get());
  tell_of_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, *context);
  return handle_of(context);
}

void end_context(Context& context) {
  machine().wait_for_context(context);
  tell_of_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context);
  for (const std::shared_ptr<Module>& module : machine().all<Module>(&context)) unload(module);
  machine().wait_for_context(context);
  for (const std::shared_ptr<Object>& object : machine().all<Object>(&context)) machine().destroy(*object);
}

// One thread at a time, callbacks and all.
void change_primary(CUdevice device, const std::function<void(Primary&, Context*)>& change) {
  Primary& primary = primaries.at(device);
  machine().wait_until([&] { return !primary.is_changing; });
  primary.is_changing = true;
  const std::shared_ptr<void> afterwards(nullptr, [&](void*) { primary.is_changing = false; });
  change(primary, machine().find<Context>(&primary.handle).get());
}

void create_context(CUcontext* context, CUdevice device) {
  void* handle = spare_context_handles().empty() ? nullptr : spare_context_handles().back();
  std::erase(spare_context_handles(), handle);
  this_thread().contexts.push_back(*context = begin_context(device, handle));
}

CUcontext retain_primary(CUdevice device) {
  change_primary(device, [&](Primary& primary, Context* context) {
    if (context == nullptr && this_thread().is_agent_calling) report_misuse("it makes a context");
    if (context == nullptr) begin_context(device, &primary.handle);
    ++primary.holders;
  });
  return reinterpret_cast<CUcontext>(&primaries.at(device).handle);
}

void release_primary(CUdevice device) {
  change_primary(device, [](Primary& primary, Context* context) {
    if (primary.holders == 0) throw Failure{CUDA_ERROR_INVALID_CONTEXT};
    if (--primary.holders == 0 && context != nullptr) end_context(*context);
  });
}

#if CUDA_VERSION >= 12050
CUresult get_green_context(CUstream stream, CUgreenCtx* green) {
  STAND_IN_CALL(cuStreamGetGreenCtx, stream, green) {
    *green = static_cast<CUgreenCtx>(machine().stream(stream)->green_context);
  };
}
#endif

// Of an H100.
int attribute_of_device(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return 9;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return threads_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return 1'980'000;
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 2'619'000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 5120;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 50 << 20;
    default: return 0;
  }
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h has its own style.
CUresult cuInit(unsigned flags) {
  start_driver();
  STAND_IN_CALL(cuInit, flags){};
}

CUresult cuDriverGetVersion(int* version) {
  *version = release();
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  STAND_IN_CALL(cuGetErrorString, error, text) {
    *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "an error of the stand-in driver";
  };
}

CUresult cuDeviceGetCount(int* count) {
  STAND_IN_CALL(cuDeviceGetCount, count) { *count = device_count; };
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  STAND_IN_CALL(cuDeviceGetName, name, size, device) { std::snprintf(name, size, "NVIDIA H100 80GB HBM3"); };
}

// Each process has GPUs of its own, so that tests can run side by side.
CUresult cuDeviceGetUuid(CUuuid* id, CUdevice device) {
  STAND_IN_CALL(cuDeviceGetUuid, id, device) { std::snprintf(id->bytes, sizeof id->bytes, "%d-%d", getpid(), device); };
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  STAND_IN_CALL(cuDeviceTotalMem, bytes, device) { *bytes = device_bytes; };
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  STAND_IN_CALL(cuDeviceGetAttribute, value, attribute, device) { *value = attribute_of_device(attribute); };
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  STAND_IN_CALL(cuDevicePrimaryCtxRetain, context, device) { *context = retain_primary(device); };
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  STAND_IN_CALL(cuDevicePrimaryCtxRelease, device) { release_primary(device); };
}

#if CUDA_VERSION >= 12050
// NOLINTNEXTLINE(readability-identifier-naming, readability-redundant-declaration)
STAND_IN_SINCE(12040, cuStreamGetGreenCtx, get_green_context);

// It is another handle for the primary context, which it holds, and always has 16 multiprocessors.
CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc description, CUdevice device, unsigned flags) {
  STAND_IN_CALL(cuGreenCtxCreate, green, description, device, flags) {
    const std::shared_ptr<Context> primary = machine().use<Context>(retain_primary(device));
    machine().objects[*green = reinterpret_cast<CUgreenCtx>(new char)] = primary;
  };
}

CUresult cuGreenCtxDestroy(CUgreenCtx green) {
  STAND_IN_CALL(cuGreenCtxDestroy, green) {
    const int device = machine().use<Context>(reinterpret_cast<CUcontext>(green))->device;
    machine().objects.erase(green);
    release_primary(device);
  };
}

CUresult cuGreenCtxGetDevResource(CUgreenCtx green, CUdevResource* resource, CUdevResourceType type) {
  STAND_IN_CALL(cuGreenCtxGetDevResource, green, resource, type) { resource->sm.smCount = 16; };
}

CUresult cuGreenCtxStreamCreate(CUstream* handle, CUgreenCtx green, unsigned flags, int priority) {
  STAND_IN_CALL(cuGreenCtxStreamCreate, handle, green, flags, priority) {
    const auto stream = machine().create<Stream>(machine().use<Context>(reinterpret_cast<CUcontext>(green)).get());
    stream->is_blocking = false;
    stream->green_context = green;
    *handle = handle_of(stream);
  };
}
#endif

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  STAND_IN_CALL(cuDevicePrimaryCtxReset, device) {
    change_primary(device, [](Primary&, Context* context) {
      if (context != nullptr) end_context(*context);
    });
  };
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
  STAND_IN_CALL(cuDevicePrimaryCtxGetState, device, flags, is_active) {
    *flags = 0;
    *is_active = machine().find<Context>(&primaries.at(device).handle) ? 1 : 0;
  };
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams* more, unsigned flags, CUdevice device) {
  STAND_IN_CALL(cuCtxCreate, context, more, flags, device) { create_context(context, device); };
}
#else
CUresult cuCtxCreate(CUcontext* context, unsigned flags, CUdevice device) {
  STAND_IN_CALL(cuCtxCreate, context, flags, device) { create_context(context, device); };
}
#endif

CUresult cuCtxDestroy(CUcontext context) {
  STAND_IN_CALL(cuCtxDestroy, context) {
    end_context(*machine().use<Context>(context));
    spare_context_handles().push_back(context);
    std::erase(this_thread().contexts, context);
  };
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  STAND_IN_CALL(cuCtxGetCurrent, context) {
    *context = this_thread().contexts.empty() ? nullptr : this_thread().contexts.back();
  };
}

CUresult cuCtxSetCurrent(CUcontext context) {
  STAND_IN_CALL(cuCtxSetCurrent, context) {
    if (!this_thread().contexts.empty()) this_thread().contexts.pop_back();
    if (context != nullptr) this_thread().contexts.push_back(handle_of(machine().use<Context>(context)));
  };
}

CUresult cuCtxPushCurrent(CUcontext context) {
  STAND_IN_CALL(cuCtxPushCurrent, context) {
    this_thread().contexts.push_back(handle_of(machine().use<Context>(context)));
  };
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  STAND_IN_CALL(cuCtxPopCurrent, context) {
    if (this_thread().contexts.empty()) refuse_misuse("there is no context to pop", CUDA_ERROR_INVALID_CONTEXT);
    if (context != nullptr) *context = this_thread().contexts.back();
    this_thread().contexts.pop_back();
  };
}

CUresult cuCtxGetDevice(CUdevice* device) {
  STAND_IN_CALL(cuCtxGetDevice, device) { *device = machine().current_context().device; };
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  STAND_IN_CALL(cuCtxSetLimit, limit, value) {
    if (limit != CU_LIMIT_STACK_SIZE) throw Failure{CUDA_ERROR_UNSUPPORTED_LIMIT};
    make_room_for_stack(machine().current_context(), value);
  };
}

CUresult cuCtxSynchronize() {
  return Call{CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, "cuCtxSynchronize", nullptr, __builtin_return_address(0)}
         << [] {
              const Context& context = machine().current_context();
              machine().spoil_captures(&context);
              machine().wait_for_context(context);
              if (context.error != CUDA_SUCCESS) throw Failure{context.error};
            };
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
