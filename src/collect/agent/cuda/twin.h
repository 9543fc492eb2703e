// A rewritten copy of one function, loaded beside the original, and the launches that it has made.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "collect/agent/cuda/gpu_memory.h"
#include "collect/agent/cuda/warp_log.h"

namespace warpsight::agent {

struct ConstantCopy {
  CUdeviceptr to;
  CUdeviceptr from;
  size_t size;
};

// The twin of an echo or a trial, which is loaded only for as long as this lives. Its context must be current and idle.
class PassingTwin {
 public:
  enum class Code : uint8_t { silenced, whole };

  // `original_module` is null if that has been unloaded, which an echo that needs no memory can do without.
  PassingTwin(const wire::Twin& description, Code code, CUmodule original_module, const std::string& name);

  // With the original's constants, once that stream has come so far.
  CUfunction function(CUstream own_stream) const;
  // The counters of the one launch that `launch` makes.
  wire::Blob count(CUstream own_stream, const std::function<void(CUfunction)>& launch);

 private:
  wire::Blob image_;
  std::unique_ptr<CUmod_st, decltype(Driver::unload_module)> module_{nullptr, Driver::get().unload_module};
  CUfunction function_ = nullptr;
  CUdeviceptr counters_ = 0;
  size_t counter_bytes_ = 0;
  std::vector<ConstantCopy> constants_;
};

// Its context must be current in every call. Not safe for concurrent use.
class Twin {
 public:
  // It is not loaded yet. One that records times is given the budget for them. `description` must outlive it.
  Twin(const wire::Twin& description, CUmodule original_module, CUfunction original, std::string name,
       uint32_t launches_apart, std::atomic<int64_t>* timeline_bytes_left);
  Twin(const Twin&) = delete;
  Twin& operator=(const Twin&) = delete;

  // These two only while nothing runs in the context. Its counters outlast being put away. Loading throws, and leaves
  // nothing loaded, if the twin cannot stand in for the original.
  void load(CUstream own_stream);
  void put_away(CUstream own_stream);
  bool is_loaded() const { return module_ != nullptr; }

  struct Totals {
    uint64_t launches = 0;
    uint64_t threads = 0;
  };

  // With the attributes that the original has now.
  CUfunction function();
  bool has_constants() const { return !constants_.empty(); }
  // Gives the twin the original's constants. `end_launch` must follow, unless this throws or returns false. It does
  // that where this launch would have to wait for another, and the twin records times or its kernel communicates.
  bool begin_launch(CUstream stream, const Shape& shape);
  // A graph makes several launches at once, and a refused call none.
  void end_launch(CUstream stream, Totals launched);
  // The counts at the end of each launch that has ended since the last call, if those are to be kept apart.
  std::vector<wire::Counters> take_snapshots() { return std::exchange(snapshots_, {}); }

  // Only while it is idle.
  std::vector<WarpLog::Filled> take_warps() { return warp_log_ ? warp_log_->take() : std::vector<WarpLog::Filled>(); }

  // Changes whenever a launch begins.
  uint64_t generation() const { return generation_; }
  // Nothing while a launch is under way. Throws if the GPU has faulted.
  std::optional<Totals> totals_if_idle();
  // Safe beside any other call but `unload`.
  wire::Blob read_counters(CUstream own_stream) const { return read_memory(counters_, counter_bytes_, own_stream); }
  // Only while nothing runs in the context.
  void clear_samples(CUstream own_stream) const;
  // Likewise: waits until the ends of its launches have been seen.
  void settle();
  void unload();

 private:
  struct Running {
    CUevent end;
    Totals totals;
    const uint8_t* snapshot;  // null if none is taken
  };

  void reclaim_events();
  void unload_module();

  const wire::Twin& description_;
  CUmodule original_module_;
  CUfunction original_;
  std::string name_;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
  wire::Blob image_;  // lazy loading may read it for as long as the module lives
  CUdeviceptr counters_ = 0;
  size_t counter_bytes_ = 0;
  wire::Blob counters_put_away_;
  std::vector<ConstantCopy> constants_;

  uint64_t generation_ = 0;
  unsigned open_launches_ = 0;
  Totals totals_;
  std::deque<Running> running_;
  std::vector<CUevent> spare_events_;

  uint32_t count_bytes_;
  bool communicates_;
  uint32_t snapshots_left_;
  void* snapshot_ring_ = nullptr;  // page-locked, so that a copy to it does not make the program wait
  std::vector<wire::Counters> snapshots_;

  std::optional<WarpLog> warp_log_;
  unsigned long long last_stream_ = 0;
};

}  // namespace warpsight::agent
