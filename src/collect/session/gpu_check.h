// Asks the machine what it can do, through a program of our own. See collect/agent/cuda/gpu_check.cc for the questions.
#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace warpsight::session {

struct CheckResult {
  bool passed = false;
  std::string text;  // the answer, or why there is none
};

Path gpu_check_program();
CheckResult check_gpu(std::vector<std::string> question);
// Whether hardware counters can be read. If so, the text is empty unless one of the metrics is unknown.
CheckResult check_counters(const std::vector<std::string>& metrics);

}  // namespace warpsight::session
