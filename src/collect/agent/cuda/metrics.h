// A set of hardware metrics for one chip: which counters they need, and their values from those.
#pragma once

#include <memory>
#include <span>

#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

// A metric that the user named and the chip does not have.
struct BadMetric : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// One context's use of CUPTI's range profiler, which replays a kernel until it has read every counter. The context
// must be current in every call.
class MetricReader {
 public:
  // Those of `usual` that the chip lacks are left out. Throws if the counters cannot be had.
  MetricReader(const Cupti& cupti, CUcontext context, std::span<const std::string> usual,
               std::span<const std::string> named);
  MetricReader(const MetricReader&) = delete;
  MetricReader& operator=(const MetricReader&) = delete;
  ~MetricReader();

  // Around one launch call.
  void begin();
  std::vector<wire::Metric> end();
  // Frees the counters for other programs.
  void release();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace warpsight::agent
