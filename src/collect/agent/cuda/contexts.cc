#include "collect/agent/cuda/contexts.h"

namespace warpsight::agent {
namespace {

Contexts::Place look_up(CUcontext context, [[maybe_unused]] CUstream stream) {
  const Driver& driver = Driver::get();
  const ContextScope scope(context);
  CUdevice device = 0;
  int all = 0;
  driver.context_device(&device);
  driver.device_attribute(&all, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  Contexts::Place place{context};
  const auto hold_to = [&](uint32_t count) {
    if (count != 0 && count < static_cast<uint32_t>(all)) place.multiprocessors = all = static_cast<int>(count);
  };
  CUexecAffinityParam affinity{};
  if (driver.context_affinity != nullptr &&
      driver.context_affinity(&affinity, CU_EXEC_AFFINITY_TYPE_SM_COUNT) == CUDA_SUCCESS)
    hold_to(affinity.param.smCount.val);
#if CUDA_VERSION >= 12040
  CUgreenCtx green = nullptr;
  if (driver.green_context == nullptr || driver.green_context(stream, &green) != CUDA_SUCCESS || green == nullptr)
    return place;
  CUdevResource resource{};
  if (driver.green_resource(green, &resource, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS) hold_to(resource.sm.smCount);
  // The green context holds the primary one too, so this neither makes nor ends it.
  if (driver.retain_primary_context(&place.home, device) == CUDA_SUCCESS) driver.release_primary_context(device);
#endif
  return place;
}

}  // namespace

Contexts::Place Contexts::of(CUstream stream, CUcontext current) {
  CUcontext context = context_of_live_stream(stream, current);
  if (context == nullptr) return {};
  std::unique_lock hold(mutex_);
  if (const auto found = places_.find(context); found != places_.end()) return found->second;
  hold.unlock();
  const Place place = look_up(context, stream);
  hold.lock();
  return places_[context] = place;
}

void Contexts::forget() {
  const std::lock_guard hold(mutex_);
  places_.clear();
}

}  // namespace warpsight::agent
