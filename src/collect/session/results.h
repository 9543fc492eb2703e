// What a kernel's twins left in memory, turned into the kernel's measurements.
#pragma once

#include "collect/plugin/answers.h"
#include "collect/session/process_records.h"
#include "target/nvidia/sass/program.h"

namespace warpsight::session {

inline constexpr const char* counts_name = "counts";
inline constexpr const char* memory_name = "memory";
inline constexpr const char* too_little_time = "it had too little of the time to be waited for; --rerun counts all";

// Which counts to keep apart, beside their sums.
struct Slicing {
  static constexpr uint32_t most_launches = 1000;     // of each kernel
  static constexpr uint64_t most_counts = 5'000'000;  // slices times instructions, of each kernel

  bool per_launch = false;
  bool per_sm = false;
};

// One kernel's functions, in different contexts or processes.
struct KernelRecords {
  std::vector<const FunctionRecord*> timed;
  std::vector<const FunctionRecord*> counted;  // the same or, with --rerun, those of the second run
  std::optional<device::Limits> limits;
  bool was_cut_short = false;
};

struct Counting {
  bool with_memory = false;
  Slicing slicing;
  bool sums_all_classes = false;  // in the kernel's own counts, which are otherwise those of its first class
};

// Gives the kernel its classes, with their counts, and its own.
void add_results(const KernelRecords& records, const sass::Program& program, const Counting& counting,
                 profile::Kernel& kernel);
// How often a warp ran each block. An Error if the counts fail their check.
std::vector<double> counted_frequencies(const sass::Program& program, const wire::Probes& probes,
                                        const wire::Counters& counters);
// What users' tools may have asked for, for a kernel whose counts passed their check.
measure::ProbeRecords read_probe_records(std::span<const FunctionRecord* const> records, const sass::Program& program);

}  // namespace warpsight::session
