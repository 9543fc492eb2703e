// A copy of all the allocations that a launch may write, which are put back when this ends.
#pragma once

#include "collect/agent/cuda/function.h"

namespace warpsight::agent {

// Its context must be current and idle. It throws, and has changed nothing, if some cannot be saved.
class SavedMemory {
 public:
  SavedMemory(const Function& function, const wire::Twin& twin, const wire::Blob& arguments, CUstream own_stream);
  SavedMemory(const SavedMemory&) = delete;
  ~SavedMemory();

 private:
  std::map<CUdeviceptr, size_t> sizes_;
  CUdeviceptr copy_ = 0;
  const Driver& driver_;
  CUstream stream_;
};

}  // namespace warpsight::agent
