// The GPU memory in which one twin's warps record their times: a buffer for each launch, out of a budget that the
// whole process shares. None is freed until the twin is unloaded, since that waits for the GPU.
#pragma once

#include <atomic>
#include <utility>

#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

// Its context must be current in every call. Not safe for concurrent use.
class WarpLog {
 public:
  struct Filled {
    CUdeviceptr address = 0;
    size_t bytes = 0;
    wire::WarpRecords message;  // without its memory
  };

  WarpLog(bool has_marks, std::atomic<int64_t>& bytes_left) : has_marks_(has_marks), bytes_left_(bytes_left) {}

  // Throws if there is no room for even one block.
  void begin_launch(CUdeviceptr twins_header, CUstream stream, const Shape& shape);
  void end_launch(bool was_launched);
  // Once no launch is under way.
  std::vector<Filled> take() { return std::exchange(filled_, {}); }
  void free_buffers();

 private:
  bool has_marks_;
  std::atomic<int64_t>& bytes_left_;
  std::vector<Filled> filled_;
  std::vector<CUdeviceptr> buffers_;
};

}  // namespace warpsight::agent
