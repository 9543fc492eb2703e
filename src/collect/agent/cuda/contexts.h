// What a launch's context has of its GPU. A green context has only some multiprocessors, and the modules of the
// device's primary context; under MPS, any context may be held to some.
#pragma once

#include <mutex>

#include "collect/agent/common/brief_lock.h"
#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

class Contexts {
 public:
  struct Place {
    CUcontext home = nullptr;      // has the modules. Null while the stream is being captured
    uint32_t multiprocessors = 0;  // 0 for all that the device says it has
  };

  Place of(CUstream stream, CUcontext current);
  // Whenever one ends, since its handle will come back. Safe under the driver's locks.
  void forget();

 private:
  BriefLock mutex_;
  std::map<CUcontext, Place> places_;
};

}  // namespace warpsight::agent
