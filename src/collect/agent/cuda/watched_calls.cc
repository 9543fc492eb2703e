#include "collect/agent/cuda/watched_calls.h"

namespace warpsight::agent {

CallKind kind_of_call(std::string_view name) {
  const auto starts_with_any = [&](std::initializer_list<std::string_view> stems) {
    return std::ranges::any_of(stems, [&](std::string_view stem) { return name.starts_with(stem); });
  };
  if (starts_with_any({"cuCtxSynchronize", "cuStreamSynchronize", "cuEventSynchronize", "cuMemcpyDtoH_"}))
    return CallKind::wait;
  if (starts_with_any({"cuMemcpyDtoH", "cuMemcpyAtoH"})) return CallKind::read_back;
  if (starts_with_any({"cuMemcpy",
                       "cuMemset",
                       "cuMemFreeAsync",
                       "cuMemUnmap",
                       "cuMemSetAccess",
                       "cuMemDiscard",
                       "cuMemBatch",
                       "cuMemPoolDestroy",
                       "cuMemPoolSetAccess",
                       "cuMemMapArray",
                       "cuMemHostUnregister",
                       "cuStreamWriteValue",
                       "cuStreamBatchMemOp",
                       "cuStreamAddCallback",
                       "cuLaunchHostFunc",
                       "cuLaunchGrid",
                       "cuLaunchCooperativeKernelMulti",
                       "cuSignalExternalSemaphores",
                       "cuGraphicsUnmap",
                       "cuCtxDisablePeerAccess",
                       "cuDeviceGraphMemTrim"}))
    return CallKind::change;
  if (starts_with_any({"cuMemFree", "cuIpcCloseMemHandle"})) return CallKind::release;
  if (starts_with_any({"cuModuleUnload", "cuLibraryUnload"})) return CallKind::unload;
  if (starts_with_any({"cuMemAlloc", "cuMemCreate", "cuMemHostAlloc", "cuMemHostRegister", "cuArrayCreate",
                       "cuArray3DCreate", "cuMipmappedArrayCreate", "cuGraphAddMemAllocNode"}))
    return CallKind::allocation;
  if (name.starts_with("cuEventRecord")) return CallKind::record;
  if (starts_with_any({"cuEventElapsedTime", "cuEventDestroy", "cuStreamWait", "cuStreamDestroy"}))
    return CallKind::harmless;
  return name.starts_with("cuGreenCtxDestroy") ? CallKind::green_ending : CallKind::other;
}

WatchedCalls::WatchedCalls(const Cupti& cupti) {
  for (auto& [id, name] :
       cupti.calls_named([](std::string_view one) { return kind_of_call(one) != CallKind::other; })) {
    calls_.resize(id + 1);
    calls_[id] = {kind_of_call(name), std::move(name)};
  }
}

std::vector<CUpti_CallbackId> WatchedCalls::ids() const {
  std::vector<CUpti_CallbackId> ids;
  for (CUpti_CallbackId id = 0; id < calls_.size(); ++id) {
    if (calls_[id].kind != CallKind::other) ids.push_back(id);
  }
  return ids;
}

}  // namespace warpsight::agent
