// Plays the steady steps again on paper, without warpsight's pauses and with some fault taken out.
//
// The host makes its calls in order, and each costs what it did. A piece of work starts once its call has been made and
// what it followed has ended. It is taken to follow whatever had been asked for earlier and had ended when it began, so
// work that did not overlap in the run does not here either. A call that blocked waits for the same work as it did.
#pragma once

#include <ranges>

#include "analysis/program/steps.h"

namespace warpsight::analysis {

// What a fix would change. All are indices into the events.
struct Edit {
  std::set<uint32_t> unblocked_calls;
  std::set<uint32_t> removed_calls;
  std::set<uint32_t> removed_host_code;  // before these calls
  std::set<uint32_t> overlapped_works;   // nothing but other copies waits for them, or holds them up
  std::map<uint32_t, uint64_t> work_ns;  // 0 for one that goes, with its call
  bool as_graph = false;

  void add(const Edit& more);
};

class Replay {
 public:
  Replay(const Events& all, const Steps& steps);

  double speedup(const Edit& edit, const Edit& already = {}) const;
  // Indices into the events, of the steps that are played.
  auto calls() const { return std::views::iota(first_call_, end_call_); }
  auto works() const { return std::views::iota(first_work_, end_work_); }
  bool starts_step(uint32_t work) const { return std::ranges::binary_search(starts_, work); }
  double per_step(double total) const { return total / steps_; }

  const Events& events;

 private:
  struct Follows {
    std::optional<uint32_t> kernel;
    std::optional<uint32_t> copy;
    std::optional<uint32_t> in_stream;
    double turnover_ns = 0;
  };
  void find_order();
  void find_costs();
  double total_ns(const Edit& edit) const;
  double graph_cost_ns(uint32_t index, const Edit& edit, bool& is_in_graph) const;

  Steps starts_;
  uint32_t first_call_ = 0;
  uint32_t end_call_ = 0;
  uint32_t first_work_ = 0;
  uint32_t end_work_ = 0;
  double steps_ = 1;
  // From `first_work_` and `first_call_` on.
  std::vector<Follows> follows_;
  std::vector<double> work_ns_;
  std::vector<Follows> awaited_;
  std::vector<double> cost_ns_;
  std::vector<double> latency_ns_;  // from a call to its work, on an idle GPU
  double unexplained_ns_ = 0;       // of the measured time; no fix is taken to save it
};

}  // namespace warpsight::analysis
