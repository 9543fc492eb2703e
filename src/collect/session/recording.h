// `warpsight profile`, from the command to the Profile.
#pragma once

#include "collect/session/program_run.h"
#include "collect/session/results.h"
#include "collect/session/trials.h"
#include "collect/session/twin_maker.h"
#include "profile/selection.h"
#include "profile/user_code.h"

namespace warpsight::session {

// About 15 samples a microsecond from a full H100, which one core can decode.
inline constexpr uint32_t usual_stall_period_exponent = 14;
inline constexpr uint32_t usual_timeline_megabytes = 256;

struct Recording {
  std::vector<std::string> command;
  profile::KernelFilter filter;
  profile::UserCode user_code;
  bool counts = true;
  bool every_launch = false;
  bool rerun = false;
  TwinOptions twins{.samples_addresses = true};
  Slicing slicing;
  wire::Window window;                                           // with times from the start of a run
  Buffer* journal = nullptr;                                     // gets the raw records of the last run
  uint32_t stall_period_exponent = usual_stall_period_exponent;  // 0 for no stalls
  bool warps = false;
  uint64_t timeline_bytes = uint64_t{usual_timeline_megabytes} << 20;
  bool counters = false;  // with no other measurement but time
  std::vector<std::string> metrics;
  std::optional<Adviser> adviser;  // if fixes are to be tried
  // In place of running the command: lets a running process attach to this socket, and returns when that has left.
  std::function<void(const Path&)> host;
};

// A run that gave no profile. It says why.
struct NothingMeasured : Error {
  NothingMeasured(const std::string& cause, int its_status)
      : Error("nothing was measured: {}{}", cause,
              its_status == 0 ? "" : fmt::format(" (it exited with status {})", its_status)),
        status(its_status) {}
  int status;
};

// With `still_running`, it returns or throws as soon as the window's time is over, and leaves the program there.
profile::Profile record(const Recording& recording, std::optional<RunningProgram>* still_running = nullptr);

}  // namespace warpsight::session
