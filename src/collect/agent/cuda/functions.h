// The functions that the program launches, their twins, and shipping the twins' counters.
#pragma once

#include <chrono>
#include <memory>
#include <set>
#include <unordered_map>

#include "collect/agent/common/brief_lock.h"
#include "collect/agent/common/link.h"
#include "collect/agent/cuda/idle_context.h"
#include "collect/agent/cuda/module_watch.h"
#include "collect/agent/cuda/twin_supply.h"

namespace warpsight::agent {

class Functions {
 public:
  Functions(Link& link, ModuleWatch& modules, IdleContext& idle, TwinSupply& supply, const wire::Settings& settings)
      : link_(link),
        modules_(modules),
        idle_(idle),
        supply_(supply),
        probing_(settings.probing),
        launches_apart_(settings.launches_apart),
        counts_(settings.counts),
        timelines_(settings.timeline_bytes != 0),
        timeline_bytes_left_(static_cast<int64_t>(settings.timeline_bytes)) {}

  // `handle` is what the program passed to its launch: a CUfunction or a CUkernel.
  std::shared_ptr<Function> find(CUcontext context, CUfunction handle, const char* symbol_name);
  // So that it is looked up afresh. Only once for a handle, and then false.
  bool forget_for_now(CUcontext context, CUfunction handle);
  bool has_both_twins() const { return counts_ && timelines_; }
  uint32_t new_id() { return ++last_id_; }

  wire::Probing probing() const { return probing_; }
  // Those that may yet get counts, also if their modules are gone.
  std::vector<std::shared_ptr<Function>> wanted();
  void note_not_probed(const Function& function, const std::string& reason) {
    link_.send(wire::NotProbed{function.id, reason});
  }
  void forget_unloaded();
  CUstream own_stream(CUcontext context);
  void destroy_own_streams();

  // Reads a launch's arguments into `arguments`.
  static std::shared_ptr<Series> series_of(Function& function, const Shape& shape, void** parameters, void** extra,
                                           wire::Blob& arguments);
  // As TwinSupply's, with the function's lock.
  bool describe(Function& function, TwinSupply::Wait wait);
  bool describe_within(Function& function, std::chrono::milliseconds patience);
  // What to launch in the function's place, or null. One that is still being made is waited for.
  CUfunction twin_of(const std::shared_ptr<Function>& function);
  // Null until the twin of its refinement is ready, which nothing waits for.
  std::shared_ptr<Function> refinement_of(Function& function);
  // Loads the twins that could not be loaded at their launches, if that context is idle now.
  void load_postponed_twins(CUcontext current);
  // Around the loading of any twin of the function: whether to try, and that the GPU was too full.
  static bool may_fit(Function& function);
  void note_no_room(Function& function, const NoRoom& error);

  struct Probed {
    std::shared_ptr<Series> series;
    const wire::Blob& arguments;
    CUstream stream;
    bool is_apart = true;         // its counts are to be read apart from those of other launches
    uint32_t times_put_away = 0;  // as it was before `twin_of`
    uint32_t reading = 0;         // set when it is begun
  };
  // Around each launch of a twin. If the first fails, the twin must not be launched.
  bool begin_probed_launch(Function& function, Probed& launch);
  void end_probed_launch(Function& function, Twin::Totals launched, CUstream stream);

  // Sends the counters that have changed, waiting up to `patience` for launches that are under way.
  // Of one context, unless that is null.
  void ship_counters(std::chrono::milliseconds patience, CUcontext context = nullptr);
  // Between these two, no other thread touches the context.
  void leave_alone(CUcontext context);
  void resume(CUcontext context);

  // Unloads the twins on each GPU that has less than `wanted` free. Returns the least that is free where some are left.
  uint64_t give_back(uint64_t wanted);
  uint64_t held_bytes(CUdevice device);

 private:
  using Handle = std::pair<CUcontext, CUfunction>;
  struct HashOfHandle {
    size_t operator()(const Handle& handle) const noexcept { return std::hash<CUfunction>()(handle.second); }
  };

  void announce(Function& function);
  void load_twin(const std::shared_ptr<Function>& function);
  bool close_reading(Function& function);
  void ship_snapshots(Function& function);
  void give_up(Function& function, const std::string& reason);
  void ship_warps(Function& function, std::vector<WarpLog::Filled> launches);
  bool ship(Function& function);
  void release_retired_twins(CUcontext context);
  std::vector<std::shared_ptr<Function>> with_loaded_twins();
  bool put_away(Function& function);
  void put_all_away(CUcontext context, std::vector<std::shared_ptr<Function>> functions);

  Link& link_;
  ModuleWatch& modules_;
  IdleContext& idle_;
  TwinSupply& supply_;
  wire::Probing probing_;
  uint32_t launches_apart_;
  bool counts_;
  bool timelines_;
  std::atomic<int64_t> timeline_bytes_left_;
  std::atomic<uint32_t> last_id_ = 0;

  BriefLock tables_;  // never held across a driver call
  std::unordered_map<Handle, std::shared_ptr<Function>, HashOfHandle> by_handle_;
  std::set<Handle> forgotten_;
  std::vector<std::shared_ptr<Function>> wanted_;
  std::set<std::shared_ptr<Function>> with_twins_;
  std::vector<std::shared_ptr<Function>> retired_;  // their modules are unloaded, their twins not yet
  std::set<std::shared_ptr<Function>> postponed_;
  std::map<CUcontext, CUstream> own_streams_;

  std::mutex shipping_;  // held while a thread works in contexts that are not its own
  std::multiset<CUcontext> left_alone_;
  std::atomic<bool> is_giving_back_ = false;
};

}  // namespace warpsight::agent
