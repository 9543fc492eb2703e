#include "collect/agent/cuda/module_watch.h"

#include <utility>

namespace warpsight::agent {
namespace {

struct CallState {
  bool own = false;
  unsigned loads = 0;
  uint32_t last_loaded = 0;
};
thread_local CallState call;

}  // namespace

ModuleWatch::OwnLoad::OwnLoad() { call.own = true; }
ModuleWatch::OwnLoad::~OwnLoad() { call.own = false; }

void ModuleWatch::shown(CUcontext context, const CUpti_ModuleResourceData& module) {
  // Until it is sent, no other thread may take it for known.
  const std::lock_guard one_at_a_time(showing_);
  if (const std::lock_guard hold(mutex_); known_.contains(module.moduleId)) return;
  loaded(context, module);
}

void ModuleWatch::loaded(CUcontext context, const CUpti_ModuleResourceData& module) {
  if (module.pCubin == nullptr) return;
  std::unique_lock hold(mutex_);
  known_.insert(module.moduleId);
  hold.unlock();
  if (call.own) return;
  ++call.loads;
  call.last_loaded = module.moduleId;
  const auto* cubin = reinterpret_cast<const uint8_t*>(module.pCubin);
  CUpti_GetCubinCrcParams checksum{CUpti_GetCubinCrcParamsSize, module.cubinSize, cubin};
  if (with_checksums_) cupti_.module_checksum(&checksum);
  link_.send(wire::ModuleLoaded{
      module.moduleId, reinterpret_cast<uint64_t>(context), {cubin, cubin + module.cubinSize}, checksum.cubinCrc});
}

void ModuleWatch::unloading(const CUpti_ModuleResourceData& module) {
  if (!call.own) link_.send(wire::ModuleUnloaded{module.moduleId});
  const std::lock_guard hold(mutex_);
  known_.erase(module.moduleId);
  if (call.own) return;
  gone_.modules.insert(module.moduleId);
  has_news_ = true;
}

void ModuleWatch::destroying(CUcontext context) {
  const std::lock_guard hold(mutex_);
  gone_.contexts.insert(context);
  has_news_ = true;
}

void ModuleWatch::begin_call() { call.loads = 0; }

// With several, as for several contexts or a module that needs another, it is not known which is meant.
bool ModuleWatch::call_loaded_module() { return call.loads == 1; }

void ModuleWatch::end_call(CUmodule handle) {
  if (call_loaded_module()) link_.send(wire::ModuleHandle{call.last_loaded, reinterpret_cast<uint64_t>(handle)});
  begin_call();
}

ModuleWatch::Gone ModuleWatch::take_gone() {
  const std::lock_guard hold(mutex_);
  has_news_ = false;
  return std::exchange(gone_, {});
}

}  // namespace warpsight::agent
