// Gets twins from the recorder, which makes them while the program runs, and decides which are worth a wait.
#pragma once

#include "collect/agent/common/link.h"
#include "collect/agent/cuda/function.h"

namespace warpsight::agent {

inline constexpr uint64_t longest_negligible_ns = 10'000;  // of a launch

class TwinSupply {
 public:
  enum class Wait : uint8_t { never, if_it_holds_time, always };

  TwinSupply(Link& link, const Cupti& cupti, const wire::Settings& settings);

  // Whether the function now has its description. Under its lock.
  bool describe(Function& function, Wait wait);
  bool describe_within(Function& function, std::chrono::milliseconds patience);

  // After many new kernels in a row that took next to no time, one that is no larger is taken to be another.
  bool is_likely_negligible(uint64_t threads) const;
  void on_first_launch_judged(uint64_t threads, bool mattered);

  void add_gpu_time(uint64_t ns) { gpu_ns_ += ns; }
  // Of the time of all launches so far.
  double share_of(uint64_t ns) const;

 private:
  // Such a kernel's twin is not even asked for until the end.
  bool is_lost_in_a_crowd(const Function& function) const;
  bool spend_on(Function& function, std::atomic<int64_t>& budget_ms);

  Link& link_;
  const Cupti& cupti_;
  bool allows_echoes_;
  std::atomic<int64_t> budget_ms_;
  // The first kernels of a program each hold much of the time so far, and must not use up what a later one needs.
  std::atomic<int64_t> budget_for_minor_ones_ms_;
  std::atomic<uint64_t> gpu_ns_ = 0;
  std::atomic<uint32_t> negligible_in_a_row_ = 0;
  std::atomic<uint64_t> negligible_threads_ = 0;
};

}  // namespace warpsight::agent
