// The GPU memory in which one twin's warps record their times: a buffer for each launch, out of a budget that the
// whole process shares. None is freed while the program runs, since that would wait for the GPU.
#pragma once

#include <atomic>
#include <utility>

#include "agent/cuda_api.h"

namespace warpsight::agent {

// Its context must be current in every call. Not safe for concurrent use.
class WarpLog {
 public:
  struct Filled {
    CUdeviceptr address = 0;
    size_t bytes = 0;
    wire::WarpRecords message;  // without its memory
  };

  WarpLog(CUdeviceptr header, bool has_marks, std::atomic<int64_t>& bytes_left)
      : header_(header), has_marks_(has_marks), bytes_left_(bytes_left) {}

  // Throws if there is no room for even one block.
  void begin_launch(CUstream stream, const LaunchShape& shape);
  void end_launch(bool was_launched);
  // Once no launch is under way.
  std::vector<Filled> take() { return std::exchange(filled_, {}); }

 private:
  CUdeviceptr header_;
  bool has_marks_;
  std::atomic<int64_t>& bytes_left_;
  std::vector<Filled> filled_;
};

}  // namespace warpsight::agent
