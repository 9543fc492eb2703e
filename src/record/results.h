// What a kernel's twins left in memory, turned into the kernel's measurements.
#pragma once

#include "record/process_records.h"
#include "sass/program.h"
#include "tools/answers.h"

namespace warpsight::record {

inline constexpr const char* counts_name = "counts";
inline constexpr const char* memory_name = "memory";

// Which counts to keep apart, beside their sums.
struct Slicing {
  static constexpr uint32_t most_launches = 1000;     // of each kernel
  static constexpr uint64_t most_counts = 5'000'000;  // slices times instructions, of each kernel

  bool per_launch = false;
  bool per_sm = false;
};

// `records` are of the same code, in different contexts or processes.
void add_results(std::span<const FunctionRecord* const> records, const sass::Program& program, bool with_memory,
                 Slicing slicing, profile::Kernel& kernel);
// What users' tools may have asked for, for a kernel whose counts passed their check.
tools::ProbeRecords read_probe_records(std::span<const FunctionRecord* const> records, const sass::Program& program);

}  // namespace warpsight::record
