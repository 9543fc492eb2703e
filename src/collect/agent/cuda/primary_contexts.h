// Libraries retain and release a device's primary context at any time, and only the last release ends it. The driver
// does not say how many hold it, so they are counted here.
#pragma once

#include <mutex>

#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

class PrimaryContexts {
 public:
  // True if the call may make the context.
  bool before_retain(CUdevice device) {
    const std::lock_guard hold(mutex_);
    Primary& primary = primaries_[device];
    ++primary.holders;
    return primary.context == nullptr;
  }

  // With null if it failed.
  void after_retain(CUdevice device, CUcontext context) {
    const std::lock_guard hold(mutex_);
    Primary& primary = primaries_[device];
    if (context != nullptr) primary.context = context;
    if (context == nullptr && primary.holders != 0) --primary.holders;
  }

  // True if it may be the last.
  bool before_release(CUdevice device) {
    const std::lock_guard hold(mutex_);
    Primary& primary = primaries_[device];
    if (primary.holders == 0) return true;
    return --primary.holders == 0 && !primary.has_unseen_holder;
  }

  // After one that was taken for the last. A green context, for one, holds the primary one without a call.
  void after_last_release(CUdevice device) {
    const std::lock_guard hold(mutex_);
    Primary& primary = primaries_[device];
    primary.has_unseen_holder = primary.context != nullptr && primary.holders == 0;
  }

  void forget_unseen_holders() {
    const std::lock_guard hold(mutex_);
    for (auto& [device, primary] : primaries_) primary.has_unseen_holder = false;
  }

  // Safe under the driver's locks.
  void on_destroyed(CUcontext context) {
    const std::lock_guard hold(mutex_);
    for (auto& [device, primary] : primaries_) {
      if (primary.context == context) primary = {.holders = primary.holders};
    }
  }

  // Null if no retain has been seen since it last ended.
  CUcontext context_of(CUdevice device) {
    const std::lock_guard hold(mutex_);
    return primaries_[device].context;
  }

 private:
  struct Primary {
    CUcontext context = nullptr;
    uint64_t holders = 0;
    bool has_unseen_holder = false;
  };

  std::mutex mutex_;
  std::map<CUdevice, Primary> primaries_;
};

}  // namespace warpsight::agent
