// `--collect counters`: which metrics are read, which launches are replayed for them, and each kernel's result.
#pragma once

#include "collect/session/process_records.h"
#include "target/nvidia/sass/program.h"

namespace warpsight::session {

inline constexpr const char* counters_name = "counters";
inline constexpr const char* duration_metric = "gpu__time_duration.sum";

// By Nsight Compute's names. A chip may lack some.
std::vector<std::string> usual_metrics();

bool is_of_a_communication_library(std::string_view name);
// Whether it waits for the host or another GPU, which would not answer a replay.
bool may_communicate(const sass::Program& program);

// Answers one process's questions.
class ReplayChooser {
 public:
  static constexpr size_t hottest_kernels = 10;
  static constexpr size_t first_launches = 16;  // nothing is known of a kernel then, and it may have no other
  static constexpr size_t most_of_one_kernel = 3;
  static constexpr size_t most_of_all = 100;

  // `hottest` has the ids of the kernels to take, if an earlier run has shown them. Both may be null.
  ReplayChooser(const sass::Disassembler* disassembler, const std::set<std::string>* hottest)
      : disassembler_(disassembler), hottest_(hottest) {}

  // `why_not` gets the reason for a no.
  wire::ReplayAnswer answer(const wire::ReplayQuestion& question, const ProcessRecords& process, std::string& why_not);

 private:
  const sass::Disassembler* disassembler_;
  const std::set<std::string>* hottest_;
  std::map<uint32_t, size_t> replays_;  // by function
  size_t all_replays_ = 0;
  size_t first_launches_ = 0;
};

// `records` are of the same code. `denial` says why there can be no counters, if that is so.
void add_counters(std::span<const FunctionRecord* const> records, const std::string& denial, profile::Kernel& kernel);

}  // namespace warpsight::session
