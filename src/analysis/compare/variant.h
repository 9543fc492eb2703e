// One side of a comparison, in the same terms whether it came from a binary, a profile, saved JSON or timed runs.
#pragma once

#include <memory>

#include "analysis/compare/metrics.h"
#include "analysis/compare/statistics.h"
#include "profile/user_code.h"

namespace warpsight::compare {

struct SourcePlace {
  std::string file;  // empty if it is not known
  uint32_t line = 0;
};

struct Launched {
  std::optional<profile::Shape> shape;  // a timer of the user's own does not know it
  std::optional<SingleRun> time;        // of one untouched launch
  std::optional<double> occupancy;
};

// What a kernel does in all its launches, taking each to do as much for its time as those that were counted.
struct Effort {
  double launches = 0;
  double ns = 0;
  std::optional<double> instructions;
  double flops = 0;
  std::optional<double> bytes_read;  // each byte once a launch
  std::optional<double> bytes_written;
  uint64_t first_start_ns = 0;
  uint64_t last_start_ns = 0;
};

struct KernelFacts {
  std::string name;
  std::string display_name;
  std::string arch;
  std::string id;  // may be empty
  std::vector<profile::Range> ranges;
  Metrics metrics;
  std::vector<Launched> launched;  // the longest-running first; empty if it never ran
  std::string cache_mode;          // and how it was timed; empty if it was not
  uint64_t counted_launches = 0;
  uint32_t simd_width = device::warp_size;
  uint32_t reserved_shared_bytes = 0;
  std::optional<uint32_t> block_threads;                  // as the binary states
  std::optional<std::vector<profile::Finding>> findings;  // absent if it was not analysed
  Metrics stall_shares;                                   // by reason
  Metrics utilization;                                    // by unit
  std::vector<double> run_ns;                             // its time in each round of `bench`
  SourcePlace spill_place;
  Effort effort;

  // Null without a listing. Its locations are one frame each, in the user's code.
  std::shared_ptr<const profile::Kernel> code;
};

// The mean of a program's steady steps.
struct Step {
  double ns = 0;  // their median
  double launches = 0;
  std::vector<std::pair<std::string, double>> parts_ns;  // "kernels", "copies", "communication", and idle by its cause
  std::map<std::string, double> ops_ns;                  // the GPU's time
  std::vector<profile::Finding> findings;
};

struct Variant {
  std::string name;
  std::string command;
  std::map<std::string, std::string> parameters;
  std::string failure;  // why it has nothing to compare

  bool complete = true;
  std::vector<profile::Diagnostic> diagnostics;
  std::string device;
  std::vector<std::string> rules;
  std::vector<KernelFacts> kernels;
  std::optional<Step> step;
  double unawaited_share = 0;  // of its kernels' time: what the program's own timers and waits leave out
  std::vector<double> run_ns;  // all its kernels' time in each round of `bench`
  std::map<std::string, std::string> sources;
  bool sources_are_its_own = false;  // kept with the code, where the files on disk may have changed since
};

// The cache mode of a program that is timed as it runs.
inline constexpr const char* cache_as_found = "as the program left it";

Variant variant_of(profile::Profile profile, const profile::UserCode& user_code);
// From the JSON of `inspect`, `report` or timeit, or a baseline. Anything else is an Error.
Variant variant_of_json(std::string_view text);
// What the gate needs and no more, a line for each kernel. It changes only when a figure or a finding does.
std::string baseline_of(const Variant& variant);

inline bool has_warning_like(const std::vector<profile::Finding>& findings, const profile::Finding& finding) {
  return std::ranges::any_of(
      findings, [&](auto& one) { return one.severity == "warning" && one.fingerprint == finding.fingerprint; });
}

// Sums over the counted launches become figures for one launch.
void add_count_metrics(const Metrics& totals, KernelFacts& kernel);
void set_stall_shares(const Metrics& samples, KernelFacts& kernel);
// Nothing for fewer than three launches.
std::optional<double> spread_of(uint64_t launches, double median_ns, double min_ns);

}  // namespace warpsight::compare
