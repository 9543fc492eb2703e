// One run of a program in which launches are only timed: nothing is probed, sampled or disassembled.
#pragma once

#include "collect/session/program_run.h"
#include "profile/profile.h"

namespace warpsight::session {

struct TimedRun {
  int status = 0;
  bool timed_out = false;
  profile::Profile profile;  // without listings
  // By kernel name: the times of its launches in order, apart for each process and launch shape.
  std::multimap<std::string, std::vector<uint64_t>> launches_ns;
};

// The program is ended after `timeout_seconds`, if that is given.
TimedRun time_run(const std::vector<std::string>& command, std::optional<double> timeout_seconds);

}  // namespace warpsight::session
