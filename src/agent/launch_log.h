// Turns CUPTI's activity records into timed launches of the functions that the callbacks saw.
#pragma once

#include <optional>

#include "agent/functions.h"

namespace warpsight::agent {

// The records of a replay all carry the number of the one call, and are told apart by name and shape.
struct GraphKernels {
  static constexpr uint32_t ambiguous = ~0U;  // two functions have this name and shape
  static constexpr uint32_t untouched = 0;    // for the reason below
  struct Kernel {
    uint32_t function = 0;
    bool has_twin = false;
  };

  std::map<std::pair<std::string, LaunchShape>, Kernel> by_record;
  size_t launches = 0;  // in each replay; 0 if that is not known
  std::string why_not_probed;
};

class LaunchLog {
 public:
  LaunchLog(Link& link, const Cupti& cupti, Functions& functions) : link_(link), cupti_(cupti), functions_(functions) {}

  // On the launching thread. `correlation` is CUPTI's number for the call, which its records will carry.
  void announce(uint32_t correlation, uint32_t function, bool probed, bool in_window);
  // `kernels` is null if they are not known.
  void announce_replay(uint32_t correlation, std::shared_ptr<const GraphKernels> kernels, bool probed, bool in_window);
  void withdraw(uint32_t correlation);
  void take_records(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size);
  // Launches in the window whose records have not come.
  size_t outstanding();

 private:
  struct Announcement {
    uint32_t function = 0;
    uint32_t nest = 0;
    bool probed = false;
    bool in_window = true;
  };
  struct Replay {
    Announcement common;
    std::shared_ptr<const GraphKernels> kernels;
    size_t outstanding = 0;
  };

  uint32_t current_nest();
  Announcement announcement_for(const CUpti_ActivityKernel9& record, const LaunchShape& shape);
  uint32_t unannounced(const std::string& name, const std::string& why_not_probed);

  Link& link_;
  const Cupti& cupti_;
  Functions& functions_;
  std::mutex mutex_;
  // One call of the runtime can make several launches, which then share its number.
  std::multimap<uint32_t, Announcement> announced_;
  std::map<uint32_t, Replay> replays_;
  std::map<std::pair<std::string, std::string>, uint32_t> unannounced_;
  std::map<std::vector<std::string>, uint32_t> nests_;
};

}  // namespace warpsight::agent
