// Turns CUPTI's activity records into timed launches of the functions that the callbacks saw.
#pragma once

#include <unordered_map>

#include "agent/functions.h"

namespace warpsight::agent {

class LaunchLog {
 public:
  LaunchLog(Link& link, const Cupti& cupti, Functions& functions) : link_(link), cupti_(cupti), functions_(functions) {}

  // `correlation` is CUPTI's number for the launch call, which its record will carry.
  void announce(uint32_t correlation, uint32_t function, bool probed);
  void withdraw(uint32_t correlation);
  void take_records(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size);
  // Launches whose records have not come.
  size_t outstanding();

 private:
  struct Announcement {
    uint32_t function;
    bool probed;
  };

  wire::Launch to_launch(const CUpti_ActivityKernel9& record);

  Link& link_;
  const Cupti& cupti_;
  Functions& functions_;
  std::mutex mutex_;
  // One call of the runtime can make several launches, which then share its number.
  std::multimap<uint32_t, Announcement> announced_;
  std::unordered_map<std::string, uint32_t> unannounced_;  // by name
};

}  // namespace warpsight::agent
