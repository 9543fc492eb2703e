// CUPTI's samples, which name a module and a function in it, turned into each kernel's stalls.
#pragma once

#include "collect/session/process_records.h"
#include "target/nvidia/binary/kernel_code.h"

namespace warpsight::session {

inline constexpr const char* stalls_name = "stalls";

// What to tell the user when CUPTI would not give `measurement`, for the reason in `failure`.
profile::Diagnostic explain_denial(std::string_view measurement, std::string_view failure);
// What to do about such a failure, if anything is known.
std::string remedy_for_denial(std::string_view failure);

class StallFolder {
 public:
  explicit StallFolder(std::span<const ProcessRecords> processes);

  // `records` are of the same code, in different contexts or processes. The kernel has its instructions.
  void add_to(profile::Kernel& kernel, std::span<const FunctionRecord* const> records) const;

 private:
  std::map<SampledFunction, std::map<uint32_t, profile::Stalls>> samples_;
  std::map<SampledFunction, std::set<std::string>> callers_;  // the sampled kernels that can reach each function
  std::string denial_;
};

}  // namespace warpsight::session
