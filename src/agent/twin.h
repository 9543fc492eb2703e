// A rewritten copy of one function, loaded beside the original, and the launches that it has made.
#pragma once

#include <deque>
#include <optional>

#include "agent/cuda_api.h"
#include "wire/messages.h"

namespace warpsight::agent {

// Its context must be current in every call. Not safe for concurrent use.
class Twin {
 public:
  // Throws, and leaves nothing loaded, if the twin cannot stand in for the original.
  Twin(wire::Twin description, CUmodule original_module, CUfunction original, const std::string& name);
  Twin(const Twin&) = delete;
  Twin& operator=(const Twin&) = delete;

  // Gives the twin the original's attributes and constants. `end_launch` must follow, unless this throws.
  CUfunction begin_launch(CUstream stream);
  void end_launch(CUstream stream, uint64_t threads, bool launched);

  struct Totals {
    uint64_t launches = 0;
    uint64_t threads = 0;
  };
  // Changes whenever a launch begins.
  uint64_t generation() const { return generation_; }
  // Nothing while a launch is under way. Throws if the GPU has faulted.
  std::optional<Totals> totals_if_idle();
  // Safe beside any other call but `unload`.
  wire::Blob read_counters(CUstream own_stream) const;
  void unload();

 private:
  struct Copy {
    CUdeviceptr to;
    CUdeviceptr from;
    size_t size;
  };

  void find_constants(const std::vector<std::string>& names, CUmodule original_module);
  void reclaim_events();

  CUfunction original_;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
  wire::Blob image_;  // lazy loading may read it for as long as the module lives
  CUdeviceptr counters_ = 0;
  size_t counter_bytes_ = 0;
  std::vector<Copy> constants_;

  uint64_t generation_ = 0;
  unsigned open_launches_ = 0;
  Totals totals_;
  std::deque<CUevent> running_;
  std::vector<CUevent> spare_events_;
};

}  // namespace warpsight::agent
