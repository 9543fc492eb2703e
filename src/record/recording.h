// `warpsight profile`, from the command to the Profile.
#pragma once

#include "profile/selection.h"
#include "profile/user_code.h"
#include "record/results.h"
#include "record/twin_maker.h"

namespace warpsight::record {

struct Recording {
  std::vector<std::string> command;
  profile::KernelFilter filter;
  profile::UserCode user_code;
  bool counts = true;
  bool every_launch = false;
  bool rerun = false;
  TwinOptions twins;
  Slicing slicing;
  wire::Window window;        // with times from the start of a run
  Buffer* journal = nullptr;  // gets the raw records of the last run
};

// That nothing was measured is an Error, which says why.
profile::Profile record(const Recording& recording);

}  // namespace warpsight::record
