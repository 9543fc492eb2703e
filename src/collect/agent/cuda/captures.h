// A graph's kernels keep the callers that they had when their stream was captured.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

// By a kernel's name and shape, in the order of the launches.
using CapturedCallers = std::map<std::pair<std::string, Shape>, std::vector<uint32_t>>;

class Captures {
 public:
  // Before the call enters the gate, so that whoever shuts that knows of every capture.
  void begin() { ++under_way_; }
  void take_back() { --under_way_; }
  // A wait for the whole context would spoil one.
  bool is_under_way() const { return under_way_ > 0; }
  void add_launch(const char* name, const Shape& shape, uint32_t caller) {
    const std::lock_guard hold(mutex_);
    if (name != nullptr && ++launches_ <= most_launches) open_[{name, shape}].push_back(caller);
  }
  // Null for a capture that failed.
  void end(CUgraph graph) {
    const std::lock_guard hold(mutex_);
    if (under_way_ > 0) --under_way_;
    if (ended_.size() == graphs_kept) ended_.erase(ended_.begin());
    ended_[graph] = std::make_shared<CapturedCallers>(std::exchange(open_, {}));
    launches_ = 0;
  }
  // Null if it was not captured.
  std::shared_ptr<const CapturedCallers> of(CUgraph graph) {
    const std::lock_guard hold(mutex_);
    return ended_.contains(graph) ? ended_.at(graph) : nullptr;
  }

 private:
  static constexpr size_t most_launches = 1'000'000;
  static constexpr size_t graphs_kept = 1024;

  std::atomic<int> under_way_ = 0;
  std::mutex mutex_;
  CapturedCallers open_;
  size_t launches_ = 0;
  std::map<CUgraph, std::shared_ptr<const CapturedCallers>> ended_;
};

}  // namespace warpsight::agent
