// Allocations and copies.
#include <cstring>

#include "activity.h"
#include "calls.h"

namespace stand_in {
namespace {

constexpr uint64_t copy_ns = 2000;

struct HostMemory : Object {
  using Handle = void*;
  size_t size = 0;
};

struct PhysicalMemory : Object {
  using Handle = void*;
};

bool is_page_locked(const void* address) {
  return std::ranges::any_of(machine().all<HostMemory>(), [&](const std::shared_ptr<HostMemory>& memory) {
    return address >= memory->handle && address < static_cast<char*>(memory->handle) + memory->size;
  });
}

// The bytes must be there when it is asked for, and still when it is done.
std::shared_ptr<Work> transfer(CUstream stream, CUdeviceptr address, size_t size, std::function<void(uint8_t*)> act) {
  if (machine().bytes_at(address, size) == nullptr) refuse_misuse("no such memory", CUDA_ERROR_INVALID_VALUE);
  const auto effect = [=, act = std::move(act)] {
    uint8_t* bytes = machine().bytes_at(address, size);
    bytes != nullptr ? act(bytes) : report_misuse("memory was freed before a copy was over");
  };
  return machine().submit(*machine().stream(stream), {.begin = [] { return copy_ns; }, .effect = effect});
}

void require_agents_own(CUdeviceptr address) {
  const std::shared_ptr<Memory> memory = machine().memory_at(address);
  if (memory && this_thread().is_agent_calling && !memory->is_agents) report_misuse("it writes the program's memory");
}

void copy_to_host(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  const auto work = transfer(stream, from, size, [=](uint8_t* bytes) { std::memcpy(to, bytes, size); });
  record_copy(CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, size, *machine().stream(stream), work);
  if (is_page_locked(to)) return;
  machine().wait_for(work);
  if (work->context->error != CUDA_SUCCESS) throw Failure{work->context->error};
}

std::shared_ptr<Work> copy_to_device(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  require_agents_own(to);
  const std::string staged(static_cast<const char*>(from), size);
  auto work = transfer(stream, to, size, [=](uint8_t* bytes) { std::memcpy(bytes, staged.data(), size); });
  record_copy(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, size, *machine().stream(stream), work);
  return work;
}

std::shared_ptr<Memory> allocation_at(CUdeviceptr address) {
  std::shared_ptr<Memory> memory = machine().memory_at(address);
  if (!memory || memory->address != address) refuse_misuse("it is not allocated", CUDA_ERROR_INVALID_VALUE);
  return memory;
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h has its own style.
CUresult cuMemGetInfo(size_t* free, size_t* total) {
  STAND_IN_CALL(cuMemGetInfo, free, total) {
    const size_t used = machine().used_bytes.at(machine().current_context().device);
    if (free != nullptr) *free = device_bytes - used;
    if (total != nullptr) *total = device_bytes;
  };
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  STAND_IN_CALL(cuMemAlloc, address, size) {
    machine().require_no_capture();
    *address = machine().allocate(machine().current_context(), size, size)->address;
  };
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream stream) {
  STAND_IN_CALL(cuMemAllocAsync, address, size, stream) {
    *address = machine().allocate(*machine().stream(stream)->context, size, size)->address;
  };
}

CUresult cuMemFree(CUdeviceptr address) {
  STAND_IN_CALL(cuMemFree, address) {
    machine().require_no_capture();
    const std::shared_ptr<Memory> memory = allocation_at(address);
    machine().wait_for_context(*memory->context);
    machine().destroy(*memory);
  };
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  STAND_IN_CALL(cuMemFreeAsync, address, stream) {
    machine().submit(*machine().stream(stream), {.effect = [memory = allocation_at(address)] {
      memory->is_agents = true;  // whoever happens to be calling then may destroy it
      machine().destroy(*memory);
    }});
  };
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* properties,
                     unsigned long long flags) {
  STAND_IN_CALL(cuMemCreate, handle, size, properties, flags) {
    for (const std::shared_ptr<Context>& context : machine().all<Context>()) {
      if (context->device != properties->location.id) continue;
      *handle = reinterpret_cast<uintptr_t>(machine().create<PhysicalMemory>(context.get(), size)->handle);
      return;
    }
    throw Failure{CUDA_ERROR_INVALID_DEVICE};
  };
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  STAND_IN_CALL(cuMemRelease, handle) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): this one kind of handle is a number.
    machine().destroy(*machine().use<PhysicalMemory>(reinterpret_cast<void*>(handle)));
  };
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  STAND_IN_CALL(cuMemGetAddressRange, base, size, address) {
    machine().current_context();
    const std::shared_ptr<Memory> memory = machine().memory_at(address);
    if (!memory) throw Failure{CUDA_ERROR_NOT_FOUND};
    if (base != nullptr) *base = memory->address;
    if (size != nullptr) *size = memory->size;
  };
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  STAND_IN_CALL(cuPointerGetAttribute, value, attribute, address) {
    const std::shared_ptr<Memory> memory = machine().memory_at(address);
    if (!memory) throw Failure{CUDA_ERROR_INVALID_VALUE};
    switch (attribute) {
      case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *static_cast<CUdeviceptr*>(value) = memory->address; break;
      case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *static_cast<size_t*>(value) = memory->size; break;
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *static_cast<unsigned*>(value) = CU_MEMORYTYPE_DEVICE; break;
      case CU_POINTER_ATTRIBUTE_IS_MANAGED: *static_cast<unsigned*>(value) = 0; break;
      default: refuse_misuse("the stand-in lacks this attribute", CUDA_ERROR_INVALID_VALUE);
    }
  };
}

CUresult cuMemHostAlloc(void** address, size_t size, unsigned flags) {
  STAND_IN_CALL(cuMemHostAlloc, address, size, flags) {
    machine().require_no_capture();
    const auto memory = std::make_shared<HostMemory>();
    memory->context = &machine().current_context();
    memory->size = size;
    machine().add(memory, 0, *address = std::malloc(size));
  };
}

CUresult cuMemFreeHost(void* address) {
  STAND_IN_CALL(cuMemFreeHost, address) {
    machine().require_no_capture();
    const std::shared_ptr<HostMemory> memory = machine().use<HostMemory>(address);
    machine().wait_for_context(*memory->context);
    machine().destroy(*memory);
    std::free(address);
  };
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
  STAND_IN_CALL(cuMemcpyDtoH, to, from, size) { copy_to_host(to, from, size, nullptr); };
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  STAND_IN_CALL(cuMemcpyDtoHAsync, to, from, size, stream) { copy_to_host(to, from, size, stream); };
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
  STAND_IN_CALL(cuMemcpyHtoD, to, from, size) { machine().wait_for(copy_to_device(to, from, size, nullptr)); };
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  STAND_IN_CALL(cuMemcpyHtoDAsync, to, from, size, stream) { copy_to_device(to, from, size, stream); };
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  STAND_IN_CALL(cuMemcpyDtoDAsync, to, from, size, stream) {
    require_agents_own(to);
    if (machine().bytes_at(from, size) == nullptr) refuse_misuse("no such memory", CUDA_ERROR_INVALID_VALUE);
    const auto work = transfer(stream, to, size, [=](uint8_t* bytes) {
      const uint8_t* source = machine().bytes_at(from, size);
      if (source == nullptr) return report_misuse("memory was freed before a copy was over");
      std::memcpy(bytes, source, size);
    });
    record_copy(CUPTI_ACTIVITY_MEMCPY_KIND_DTOD, size, *machine().stream(stream), work);
  };
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  STAND_IN_CALL(cuMemsetD32Async, to, value, count, stream) {
    require_agents_own(to);
    transfer(stream, to, count * sizeof value,
             [=](uint8_t* bytes) { std::fill_n(reinterpret_cast<unsigned*>(bytes), count, value); });
  };
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
