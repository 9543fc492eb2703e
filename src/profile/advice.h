// What the analysis makes of a kernel. It is worked out whenever a profile is shown, and never stored, so an old
// profile gets today's advice.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "target/nvidia/rewrite/patch.h"
#include "target/object/source_frame.h"

namespace warpsight::profile {

struct Finding {
  std::string rule;
  std::string severity;     // "warning" or "note"
  std::string evidence;     // "static", "sampled" or "exact"
  std::string fingerprint;  // survives moved lines, and renamed variables and registers
  std::string file;         // the innermost place in the user's code; empty without line information
  uint32_t line = 0;
  binary::InlineChain inline_stack;
  std::vector<uint32_t> offsets;
  std::map<std::string, double> metrics;
  std::string message;
  std::string fix;
  std::optional<double> estimated_speedup;  // of the kernel; only where it was timed
  std::string depends_on;                   // the argument or block shape that the answer hangs on, in words
  std::optional<double> measured_speedup;   // by --try
  std::string why_not_tried;
  rewrite::Patch patch;  // empty if there is none

  std::optional<double> speedup() const { return measured_speedup ? measured_speedup : estimated_speedup; }
  friend bool operator==(const Finding&, const Finding&) = default;
};

// What the code alone says of one memory instruction, for one request of a warp.
struct Prediction {
  std::string address;  // such as "arg1 + 4*threadIdx.x + 4096*trip"
  bool is_shared = false;
  uint32_t bytes = 0;  // at each lane's address
  // Sectors or, in shared memory, wavefronts.
  uint32_t actual = 0;
  uint32_t ideal = 0;
  std::vector<std::optional<uint32_t>> lane_addresses;  // from an aligned base; nothing for an idle lane
  std::string depends_on;

  friend bool operator==(const Prediction&, const Prediction&) = default;
};

// Stall samples, traced back to the instruction that was waited for.
struct Blame {
  uint32_t stalled = 0;  // offsets
  uint32_t cause = 0;
  std::string reason;
  double samples = 0;

  friend bool operator==(const Blame&, const Blame&) = default;
};

struct Roofline {
  std::string precision;  // of the arithmetic that takes longest
  double flops_per_second = 0;
  double peak_flops_per_second = 0;
  double bytes_per_second = 0;  // to and from DRAM
  double peak_bytes_per_second = 0;
  bool bytes_measured = false;  // by counters; else estimated from addresses

  friend bool operator==(const Roofline&, const Roofline&) = default;
};

// What one launch moves. Each figure is absent if some of that was not seen.
struct MemoryTraffic {
  struct Bytes {
    uint64_t read = 0;
    uint64_t written = 0;

    uint64_t total() const { return read + written; }
    friend bool operator==(const Bytes&, const Bytes&) = default;
  };

  std::optional<Bytes> l2;                      // to and from the multiprocessors
  std::optional<Bytes> dram;                    // unless it is measured: if the launch finds L2 empty
  std::optional<Bytes> distinct;                // each byte once
  std::optional<double> dram_bytes_per_second;  // absent too where the time shows that the data was in L2
  double peak_dram_bytes_per_second = 0;
  bool dram_is_measured = false;
  bool fits_in_l2 = false;  // so DRAM's figures are the most that they can be

  friend bool operator==(const MemoryTraffic&, const MemoryTraffic&) = default;
};

// The warps of a block that have one job.
struct Role {
  struct Wait {
    std::string on;        // "data", "a free stage", "results", "the tensor cores", "a barrier" or "memory"
    std::string for_role;  // empty if it waits for none
    double share = 0;      // of the role's time
    uint32_t offset = 0;   // of the instruction that is waited for most

    friend bool operator==(const Wait&, const Wait&) = default;
  };

  std::string name;  // "producer", "consumer", "epilogue" or "helper"; "all warps" where they have no roles
  uint32_t warps = 0;
  std::vector<Wait> waits;  // the longest first
  bool paces = false;

  friend bool operator==(const Role&, const Role&) = default;
};

// Of a kernel whose main loop feeds the tensor cores. What is not known is 0.
struct Tiling {
  uint32_t m = 0;  // these three only for a plain matrix product
  uint32_t n = 0;
  uint32_t k = 0;
  uint32_t warps = 0;
  uint32_t stages = 0;
  uint64_t stage_bytes = 0;

  friend bool operator==(const Tiling&, const Tiling&) = default;
};

struct Advice {
  std::vector<Finding> findings;  // the most valuable first

  // These need a time and counts.
  std::string bound;                          // "memory", "arithmetic", "latency" or "launch"
  std::string verdict;                        // the same in a sentence, with its figures
  std::map<std::string, double> utilization;  // of each unit, from 0 to 1: "issue", "fp32", "l1", "dram"
  std::optional<MemoryTraffic> traffic;
  std::optional<Roofline> roofline;
  std::optional<Tiling> tiling;
  std::vector<Role> roles;
  // Shares of the tensor cores' time: "busy", "prologue", "data", "arithmetic", "products", "epilogue", "last_wave".
  std::vector<std::pair<std::string, double>> tensor_time;
  // Where no warning explains why it is far from its arithmetic's and DRAM's peaks: the most that could be gained.
  std::optional<double> unexplained_speedup;
  std::optional<double> measured_speedup;  // by --try, with the top findings' patches together
  std::string why_no_verdict;
  bool is_impossible = false;  // the reason is a rate above its peak
  std::vector<Blame> blames;   // in the order of `stalled`

  std::vector<uint16_t> live_registers;  // before each instruction
  // Only where the listing is shown.
  std::vector<bool> uniform;  // for each instruction: its result, or the way it goes, is the same in all lanes
  std::map<uint32_t, Prediction> predictions;  // by offset

  friend bool operator==(const Advice&, const Advice&) = default;
};

}  // namespace warpsight::profile
