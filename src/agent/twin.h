// A rewritten copy of one function, loaded beside the original, and the launches that it has made.
#pragma once

#include <deque>
#include <optional>
#include <utility>

#include "agent/cuda_api.h"
#include "wire/messages.h"

namespace warpsight::agent {

// Its context must be current in every call. Not safe for concurrent use.
class Twin {
 public:
  // Throws, and leaves nothing loaded, if the twin cannot stand in for the original.
  Twin(wire::Twin description, CUmodule original_module, CUfunction original, const std::string& name,
       uint32_t launches_apart);
  Twin(const Twin&) = delete;
  Twin& operator=(const Twin&) = delete;

  struct Totals {
    uint64_t launches = 0;
    uint64_t threads = 0;
  };

  // With the attributes that the original has now.
  CUfunction function();
  bool has_constants() const { return !constants_.empty(); }
  // Gives the twin the original's constants. `end_launch` must follow, unless this throws.
  void begin_launch(CUstream stream);
  // A graph makes several launches at once, and a refused call none.
  void end_launch(CUstream stream, Totals launched);
  // The counts at the end of each launch that has ended since the last call, if those are to be kept apart.
  std::vector<wire::Counters> take_snapshots() { return std::exchange(snapshots_, {}); }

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

  struct Running {
    CUevent end;
    Totals totals;
    const uint8_t* snapshot;  // null if none is taken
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
  std::deque<Running> running_;
  std::vector<CUevent> spare_events_;

  uint32_t count_bytes_;
  uint32_t snapshots_left_;
  void* snapshot_ring_ = nullptr;  // page-locked, so that a copy to it does not make the program wait
  std::vector<wire::Counters> snapshots_;
};

}  // namespace warpsight::agent
