// Follows modules as the driver loads and unloads them.
//
// CUPTI hands over each cubin, but not the program's handle for it. The two are matched where a load happens
// inside a call that yields the handle; the recorder matches the rest by what is in them. One that was loaded before
// the agent came is shown only in the course of a launch.
#pragma once

#include <set>

#include "collect/agent/common/link.h"
#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

class ModuleWatch {
 public:
  ModuleWatch(Link& link, const Cupti& cupti, bool with_checksums)
      : link_(link), cupti_(cupti), with_checksums_(with_checksums) {}

  // These four can be called under the driver's own locks. A module is shown at each launch.
  void loaded(CUcontext context, const CUpti_ModuleResourceData& module);
  void shown(CUcontext context, const CUpti_ModuleResourceData& module);
  void unloading(const CUpti_ModuleResourceData& module);
  void destroying(CUcontext context);

  // Around a driver call, on the calling thread.
  static void begin_call();
  static bool call_loaded_module();
  void end_call(CUmodule handle);

  // While one exists, this thread's loads and unloads are the agent's own.
  struct OwnLoad {
    OwnLoad();
    OwnLoad(const OwnLoad&) = delete;
    ~OwnLoad();
  };

  struct Gone {
    std::set<uint32_t> modules;
    std::set<CUcontext> contexts;
  };
  bool has_news() const { return has_news_; }
  Gone take_gone();

 private:
  Link& link_;
  const Cupti& cupti_;
  bool with_checksums_;
  std::mutex showing_;
  std::mutex mutex_;
  std::set<uint32_t> known_;
  Gone gone_;
  std::atomic<bool> has_news_ = false;
};

}  // namespace warpsight::agent
