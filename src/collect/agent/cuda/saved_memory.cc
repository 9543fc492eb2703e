#include "collect/agent/cuda/saved_memory.h"

namespace warpsight::agent {
namespace {

void add_allocation_at(CUdeviceptr pointer, std::map<CUdeviceptr, size_t>& sizes) {
  const Driver& driver = Driver::get();
  CUdeviceptr start = 0;
  if (driver.pointer_attribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, pointer) != CUDA_SUCCESS) return;
  unsigned kind = 0;
  unsigned is_managed = 0;
  int ordinal = 0;
  CUdevice device = 0;
  check(driver.pointer_attribute(&sizes[start], CU_POINTER_ATTRIBUTE_RANGE_SIZE, pointer), "find what it writes");
  driver.pointer_attribute(&kind, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pointer);
  driver.pointer_attribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, pointer);
  driver.pointer_attribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, pointer);
  driver.context_device(&device);
  if (kind != CU_MEMORYTYPE_DEVICE || is_managed != 0 || ordinal != device)
    throw std::runtime_error("it writes memory that the host or another GPU could see meanwhile");
}

}  // namespace

SavedMemory::SavedMemory(const Function& function, const wire::Twin& twin, const wire::Blob& arguments,
                         CUstream own_stream)
    : driver_(Driver::get()), stream_(own_stream) {
  for (const std::vector<uint32_t>& sources : twin.echo.writes) {
    for (const uint32_t source : sources) {
      if (source != wire::EchoPlan::module_variables) add_allocation_at(slot_of(arguments, source), sizes_);
      for (const wire::Patch& patch : twin.patches) {
        if (source != wire::EchoPlan::module_variables) break;
        CUdeviceptr start = 0;
        size_t bytes = 0;
        check(driver_.module_variable(&start, &bytes, function.module, patch.symbol.c_str()), "find what it writes");
        std::map<CUdeviceptr, size_t> only_checked;
        add_allocation_at(start, only_checked);
        sizes_[start] = bytes;
      }
    }
  }
  size_t total = 0;
  for (const auto& [start, bytes] : sizes_) total += bytes;
  if (total == 0) return;
  check(driver_.allocate(&copy_, total), "save what it writes");
  CUresult result = CUDA_SUCCESS;
  for (CUdeviceptr next = copy_; const auto& [start, bytes] : sizes_) {
    if (result == CUDA_SUCCESS) result = driver_.copy_on_device(next, start, bytes, stream_);
    next += bytes;
  }
  const CUresult ending = driver_.wait_for_stream(stream_);
  if (result == CUDA_SUCCESS && ending == CUDA_SUCCESS) return;
  driver_.free_on_device(copy_);
  check(result != CUDA_SUCCESS ? result : ending, "save what it writes");
}

// These can fail only with the context, which the program then hears of.
SavedMemory::~SavedMemory() {
  if (copy_ == 0) return;
  for (CUdeviceptr next = copy_; const auto& [start, bytes] : sizes_) {
    driver_.copy_on_device(start, next, bytes, stream_);
    next += bytes;
  }
  driver_.wait_for_stream(stream_);
  driver_.free_on_device(copy_);
}

}  // namespace warpsight::agent
