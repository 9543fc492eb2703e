// The functions that the program launches, their twins, and shipping the twins' counters.
#pragma once

#include <chrono>
#include <memory>
#include <set>
#include <unordered_map>

#include "agent/idle_context.h"
#include "agent/link.h"
#include "agent/module_watch.h"
#include "agent/schedule.h"
#include "agent/twin.h"

namespace warpsight::agent {

struct Function {
  uint32_t id = 0;
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  std::string name;
  wire::FunctionKnown known;
  std::atomic<uint64_t> seen_by_window = 0;
  std::atomic<uint32_t> sampled_launches = 0;
  std::atomic<uint64_t> seen_by_replayer = 0;
  std::atomic<bool> may_be_replayed = true;
  // Counting would distort a timeline, so that has a twin of its own, under a second Function.
  std::shared_ptr<Function> for_timelines;
  bool is_for_timelines = false;
  std::atomic<bool> is_gone = false;  // with its module or context

  std::mutex turn;   // held through each launch, if launches are kept apart
  std::mutex mutex;  // for all below; held across driver calls, so never taken under the driver's own locks
  Schedule schedule;
  std::optional<wire::Twin> unloaded_twin;  // it came while the GPU stayed busy
  std::unique_ptr<Twin> twin;
  std::chrono::steady_clock::time_point next_request;
  uint64_t shipped_generation = 0;
};

class Functions {
 public:
  Functions(Link& link, ModuleWatch& modules, IdleContext& idle, const wire::Settings& settings)
      : link_(link),
        modules_(modules),
        idle_(idle),
        probing_(settings.probing),
        launches_apart_(settings.launches_apart),
        counts_(settings.counts),
        timelines_(settings.timeline_bytes != 0),
        timeline_bytes_left_(static_cast<int64_t>(settings.timeline_bytes)),
        wait_left_ms_(settings.wait_budget_ms) {}

  // `handle` is what the program passed to its launch: a CUfunction or a CUkernel.
  std::shared_ptr<Function> find(CUcontext context, CUfunction handle, const char* symbol_name);
  bool has_both_twins() const { return counts_ && timelines_; }
  uint32_t new_id() { return ++last_id_; }

  // Counts a launch, and tells whether it should be probed.
  bool is_due(Function& function, const LaunchShape& shape);
  // What to launch in the function's place, or null. One that is still being made is waited for if `may_wait`.
  CUfunction twin_of(const std::shared_ptr<Function>& function, bool may_wait);
  // Loads the twins that could not be loaded at their launches, if the GPU is idle now.
  void load_postponed_twins();
  // Around each launch of a twin. If the first fails, the twin must not be launched.
  bool begin_probed_launch(Function& function, const LaunchShape& shape, CUstream stream);
  void end_probed_launch(Function& function, Twin::Totals launched, CUstream stream);

  // Sends the counters that have changed, waiting up to `patience` for launches that are under way.
  void ship_counters(std::chrono::milliseconds patience);

 private:
  using Handle = std::pair<CUcontext, CUfunction>;
  struct HashOfHandle {
    size_t operator()(const Handle& handle) const noexcept { return std::hash<CUfunction>()(handle.second); }
  };

  void announce(Function& function);
  void forget_unloaded();
  std::optional<wire::Twin> ask_for_twin(Function& function, bool may_wait);
  void load_twin(const std::shared_ptr<Function>& function, bool may_wait);
  void ship_snapshots(Function& function);
  void give_up(Function& function, const std::string& reason);
  void ship_warps(Function& function, std::vector<WarpLog::Filled> launches);
  bool ship(Function& function);
  void release_retired_twins();
  CUstream own_stream(CUcontext context);

  Link& link_;
  ModuleWatch& modules_;
  IdleContext& idle_;
  wire::Probing probing_;
  uint32_t launches_apart_;
  bool counts_;
  bool timelines_;
  std::atomic<int64_t> timeline_bytes_left_;
  std::atomic<int64_t> wait_left_ms_;
  std::atomic<uint32_t> last_id_ = 0;

  std::mutex tables_;  // never held across a driver call
  std::unordered_map<Handle, std::shared_ptr<Function>, HashOfHandle> by_handle_;
  std::set<std::shared_ptr<Function>> with_twins_;
  std::vector<std::shared_ptr<Function>> retired_;  // their modules are unloaded, their twins not yet
  std::set<std::shared_ptr<Function>> postponed_;
  std::map<CUcontext, CUstream> own_streams_;

  std::mutex shipping_;
};

}  // namespace warpsight::agent
