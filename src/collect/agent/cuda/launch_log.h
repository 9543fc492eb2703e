// Turns CUPTI's activity records into timed launches of the functions that the callbacks saw.
#pragma once

#include <optional>

#include "collect/agent/common/brief_lock.h"
#include "collect/agent/common/replay_pattern.h"
#include "collect/agent/cuda/captures.h"
#include "collect/agent/cuda/functions.h"

namespace warpsight::agent {

// What the agent made of a launch.
struct Handling {
  bool probed = false;
  bool in_window = true;
  bool sampled = false;
  bool replayed = false;
  bool polls = false;  // so it may be waiting for the host
  CUcontext context = nullptr;
  wire::LaunchKind kind;
  profile::Origin origin;
  std::shared_ptr<Series> series;
  std::shared_ptr<Schedule> schedule;  // is told its time
};

// The records of a replay all carry the number of the one call. They are told apart by name and shape, and then by
// their order, which is that of the nodes.
struct GraphKernels {
  static constexpr uint32_t ambiguous = ~0U;  // two functions have this name and shape
  static constexpr uint32_t untouched = 0;    // for the reason below
  struct Kernel {
    uint32_t function = 0;
    std::shared_ptr<Series> series;
    std::shared_ptr<Schedule> schedule;
    bool has_twin = false;
    uint32_t reading = 0;
  };
  using Nodes = std::vector<Kernel>;

  std::map<std::pair<std::string, Shape>, Nodes> by_record;
  size_t launches = 0;  // in each replay; 0 if that is not known
  std::string why_not_probed;
};

// What a graph's latest replay that was timed by kernel consisted of. Its replays that are timed whole get the same.
struct GraphSample {
  struct Kernel {
    CUpti_ActivityKernel9 record;
    uint32_t function;
    uint32_t captured_caller;
    std::shared_ptr<Series> series;
    std::shared_ptr<Schedule> schedule;
  };
  struct Parts {
    std::vector<Kernel> kernels;
    std::vector<std::pair<wire::Copy, profile::Origin>> copies;
  };

  Parts parts;
  ReplayPattern pattern;
};

class LaunchLog {
 public:
  LaunchLog(Link& link, const Cupti& cupti, Functions& functions, TwinSupply& supply, const wire::Settings& settings);

  // On the launching thread. `correlation` is CUPTI's number for the call, which its records will carry.
  void announce(uint32_t correlation, uint32_t function, Handling handling);
  // `kernels` is null if they are not known, and `sample` if this replay is not like the others.
  void announce_replay(uint32_t correlation, std::shared_ptr<const GraphKernels> kernels,
                       std::shared_ptr<const CapturedCallers> callers, std::shared_ptr<GraphSample> sample,
                       Handling handling);
  void withdraw(uint32_t correlation);
  // For a launch that can be announced only after it is made. Its record waits from the one call to the other.
  void hold_back(uint32_t correlation);
  void let_go(uint32_t correlation);
  void take_records(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size);
  // Launches in the window whose records have not come.
  size_t outstanding();
  // Whether every launch so far has ended, and has been sent, within `patience`; with a context, only its own. It
  // never waits in the driver.
  bool wait_until_idle(std::chrono::milliseconds patience, CUcontext context = nullptr);
  // Whether a launch in the context that may be waiting for the host has yet to end.
  bool has_polling_launch(CUcontext context);

  // Of the latest launch of the agent's own that has ended. Its function is 0.
  wire::Launch last_own_launch();
  // A copy that the agent itself asked for.
  void ignore_copy(uint32_t correlation);
  // Sends the NVTX ranges that have ended.
  void ship_ranges(bool is_the_end);

 private:
  struct Announcement {
    uint32_t function = 0;
    Handling handling;
    uint32_t nest = 0;
    uint32_t thread = 0;
    uint64_t called_ns = 0;
  };
  struct Replay {
    Announcement common;
    std::shared_ptr<const GraphKernels> kernels;
    size_t outstanding = 0;
    std::map<const GraphKernels::Nodes*, size_t> seen;  // where there are several
    std::shared_ptr<const CapturedCallers> callers;
    std::map<const std::vector<uint32_t>*, size_t> callers_used;
    std::shared_ptr<GraphSample> sample;
    GraphSample::Parts parts;
  };

  uint32_t current_nest();
  void file_announcements();
  Announcement describe_call(uint32_t function, Handling handling);
  void take_launch(const CUpti_ActivityKernel9& record, wire::Launches& batch);
  void log_launch(const CUpti_ActivityKernel9& record, const Announcement& announcement, wire::Launches& batch);
  void take_whole_replay(const CUpti_ActivityGraphTrace& record, wire::Launches& launches, wire::Spans& copies);
  void learn_from_replays();
  bool keep_if_held_back(const CUpti_ActivityKernel9& record);
  void take_copy(const CUpti_Activity& any, wire::Spans& batch);
  void log_copy(const wire::Copy& copy, const profile::Origin& origin, wire::Spans& batch);
  Announcement announcement_for(const CUpti_ActivityKernel9& record);
  Announcement announcement_in(Replay& replay, const std::string& name, const Shape& shape);
  uint32_t unannounced(const std::string& name, const std::string& why_not_probed);

  Link& link_;
  const Cupti& cupti_;
  Functions& functions_;
  TwinSupply& supply_;
  // A launch only adds to this list. The rest of the work is left to whoever takes its record.
  BriefLock announcing_;
  std::vector<std::pair<uint32_t, Announcement>> unfiled_;

  std::mutex taking_;
  std::mutex mutex_;
  std::vector<std::pair<uint32_t, Announcement>> being_filed_;  // the two lists take turns, and keep their room
  // One call of the runtime can make several launches, which then share its number.
  std::multimap<uint32_t, Announcement> announced_;
  std::map<uint32_t, Replay> replays_;
  std::vector<uint32_t> complete_replays_;  // in the buffer that is being taken
  bool has_divided_a_replay_ = false;
  std::map<std::pair<std::string, std::string>, uint32_t> unannounced_;
  std::map<std::vector<std::string>, uint32_t> nests_;

  std::map<uint32_t, std::optional<CUpti_ActivityKernel9>> held_back_;

  wire::Launch last_own_launch_;

  bool with_spans_;
  std::atomic<uint64_t> spans_from_ns_;  // the first launch in the window, if there is a window
  std::set<uint32_t> own_copies_;
  size_t copies_sent_ = 0;
  size_t ranges_sent_ = 0;
};

}  // namespace warpsight::agent
