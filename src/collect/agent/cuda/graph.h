// One of the program's executable graphs. A replay is probed by launching another in its place, which has twins for
// kernels. The program's own is never changed.
#pragma once

#include <algorithm>
#include <optional>

#include "collect/agent/cuda/launch_log.h"
#include "collect/agent/cuda/shadow_graph.h"

namespace warpsight::agent {

// Not safe for concurrent use, as the executable itself is not.
class Graph {
 public:
  explicit Graph(Functions& functions) : functions_(functions) {}

  // Makes a change to the shadow. If that fails, the graph is only timed from then on.
  void follow(const std::function<void(std::optional<ShadowGraph>&)>& change);
  // One that has no shadow cannot take twins, but its kernels can still have echoes until it is changed.
  void read_for_echoes(CUgraph source, CUcontext context);
  // Frees what it holds in the driver.
  void release();

  // Returns the executable to launch instead, or null. `end_replay` must follow either way.
  CUgraphExec begin_replay(CUcontext context, CUstream stream, bool may_probe);
  void end_replay(CUstream stream, bool launched);
  // The first replay uploads it, and one that could not be copied may have nodes that allocate.
  bool next_replay_may_take_memory() { return !std::exchange(was_replayed_, true) || !shadow_; }
  // Of the replay that has been begun.
  std::shared_ptr<const GraphKernels> kernels() const { return kernels_; }
  // These three are for one without twins. The sample is null if its replays may run other kernels each time.
  std::shared_ptr<GraphSample> sample() const { return kernels_ && kernels_->launches != 0 ? sample_ : nullptr; }
  bool count_replay_and_check_steady(const Cupti& cupti);
  bool is_due_for_a_sample() const;

  // A copy takes as long to make as it saves in some dozens of replays. So after each that was in vain, twice as many
  // must pass without a change.
  bool deserves_a_copy() const { return replays_since_change_ >= replays_before_a_copy_; }
  void note_copy_in_vain() { replays_before_a_copy_ = std::max<uint64_t>(64, 2 * replays_before_a_copy_); }
  // Null if that fails.
  CUgraphExec instantiate_copy() const;
  // For a replay without twins.
  void keep_order(CUcontext context, CUstream stream, bool is_copy);

  std::shared_ptr<const CapturedCallers> callers;
  uint64_t last_replay_ns = 0;
  std::atomic<uint64_t> seen_by_window = 0;
  std::atomic<uint32_t> sampled_launches = 0;
  bool has_chosen_kernel() const {
    return uses_.empty() || std::ranges::any_of(uses_, [](auto& use) { return use.second.function->known.chosen; });
  }

 private:
  // All launches of one function in a replay.
  struct Use {
    std::shared_ptr<Function> function;
    std::vector<std::pair<std::shared_ptr<Series>, uint64_t>> series;  // each with its number of nodes
    // A twin has one set of counters, so a replay gives it the nodes of one series, unless all are to be counted.
    std::shared_ptr<Series> due;
    // As they were when the executable with twins was made.
    CUfunction twin = nullptr;
    uint32_t times_put_away = 0;
    std::shared_ptr<Series> swapped;
    Twin::Totals totals;
    uint32_t reading = 0;
    bool stays_untouched = false;
  };
  struct Node {
    Use* use = nullptr;  // null if its function is not known
    std::shared_ptr<Series> series;
    bool is_swapped = false;
  };

  std::shared_ptr<Function> function_of(const CUDA_KERNEL_NODE_PARAMS& node, CUcontext context);
  void discard_twins();
  void read_kernels(CUcontext context);
  void take_kernels(const std::vector<CUDA_KERNEL_NODE_PARAMS>& kernels, CUcontext context);
  void publish_kernels();
  void prepare_twins(CUcontext context);
  std::shared_ptr<Series> due_series(Use& use, uint64_t replays);
  bool should_probe(CUcontext context);
  bool begin_launches(CUstream stream);

  Functions& functions_;
  std::optional<ShadowGraph> shadow_;
  std::string why_timed_only_;
  bool changed_ = true;  // since the uses were read
  uint64_t changes_ = 0;
  std::map<uint32_t, Use> uses_;  // by the function's number
  std::vector<Node> nodes_;
  uint64_t replays_looked_at_ = 0;
  uint64_t next_look_ = 0;
  std::shared_ptr<const GraphKernels> kernels_;
  std::shared_ptr<GraphSample> sample_;
  uint64_t replays_since_change_ = 0;
  uint64_t replays_before_a_copy_ = 0;
  bool last_was_copy_ = false;
  uint64_t unsteady_replays_ = 0;  // in a row
  CUgraphExec with_twins_ = nullptr;
  bool was_replayed_ = false;
  bool probed_ = false;  // the replay under way, or else the last
  CUevent last_replay_ = nullptr;
  // If both are wanted, the first replay that may be probed is for timelines and the rest are for counts.
  uint64_t replays_in_window_ = 0;
  bool is_for_timelines_ = true;
};

}  // namespace warpsight::agent
