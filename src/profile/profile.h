// The one model: decoded code with its source lines, and whatever was measured on it.
// What was not measured is absent, never zero.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/opcode_class.h"
#include "profile/advice.h"
#include "profile/likeness.h"
#include "profile/program.h"
#include "profile/reach.h"
#include "profile/timeline.h"
#include "profile/tool_report.h"
#include "profile/trial.h"
#include "target/nvidia/binary/cubin.h"
#include "target/nvidia/device/occupancy.h"
#include "target/object/source_frame.h"

namespace warpsight::profile {

struct Diagnostic {
  std::string code;
  std::string message;

  friend bool operator==(const Diagnostic&, const Diagnostic&) = default;
};

struct Counts {
  uint64_t warps = 0;     // times that a warp issued it
  uint64_t lanes = 0;     // active lanes, summed over those
  uint64_t lanes_on = 0;  // of those, the lanes in which its guard held

  Counts& operator+=(const Counts& more) {
    warps += more.warps;
    lanes += more.lanes;
    lanes_on += more.lanes_on;
    return *this;
  }
  friend bool operator==(const Counts&, const Counts&) = default;
};

struct Branch {
  std::optional<uint64_t> taken;      // lanes
  std::optional<uint64_t> divergent;  // times that it parted a warp

  friend bool operator==(const Branch&, const Branch&) = default;
};

// What an instruction does in each lane in which its guard holds.
struct Work {
  std::string unit;  // "flops", "integer_ops" or "bytes"
  std::string kind;  // a precision, or an address space
  uint32_t per_lane = 0;

  friend bool operator==(const Work&, const Work&) = default;
};

// Trips to memory, against the fewest that would move the same bytes.
struct Traffic {
  uint64_t actual = 0;
  uint64_t ideal = 0;

  Traffic& operator+=(const Traffic& more) {
    actual += more.actual;
    ideal += more.ideal;
    return *this;
  }
  friend bool operator==(const Traffic&, const Traffic&) = default;
};

// The names of the kinds of traffic, as JSON keys and SQL columns; each also has one with "ideal_" in front.
inline constexpr std::array<std::string_view, 3> traffic_names = {"sectors", "wavefronts", "local_sectors"};
enum TrafficKind : uint8_t { global_sectors, shared_wavefronts, local_sectors };
using Traffics = std::array<std::optional<Traffic>, traffic_names.size()>;

// A memory instruction's addresses: from a sample, and scaled to its counts.
struct Access {
  uint32_t samples = 0;
  Traffics traffic;
  std::optional<int64_t> lane_stride;       // in bytes, if most neighbouring lanes are this far apart
  std::optional<double> lanes_per_address;  // for an atomic
  std::optional<uint64_t> table_bytes;      // for a global atomic whose samples keep meeting the same lines: their size
  std::optional<Array> array;               // in global memory
  std::optional<Moved> moved;               // in place of `traffic`, where the lanes have no addresses

  friend bool operator==(const Access&, const Access&) = default;
};

struct Instruction {
  uint32_t offset = 0;
  std::string text;
  ir::OpcodeClass opcode_class = ir::OpcodeClass::other;
  uint32_t block = 0;
  std::optional<uint32_t> loop;      // the innermost
  std::optional<uint32_t> location;  // index into the kernel's locations
  std::optional<Counts> counts;
  std::optional<uint32_t> control;  // SASS's scheduling bits, 105 to 121: the stall and the scoreboards

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

// What the compiler states about a kernel, beside its code.
struct Declarations {
  std::optional<std::array<uint32_t, 3>> required_block;
  std::optional<uint32_t> max_threads;            // from __launch_bounds__
  std::optional<uint32_t> max_registers;          // the cap that it was compiled under
  std::vector<uint32_t> parameter_offsets;        // in constant bank 0, and then where the last one ends
  std::set<uint32_t> spills;                      // offsets of the loads and stores that are marked as spills
  std::set<std::pair<uint32_t, uint32_t>> jumps;  // the offset of an indirect branch or call, and of a target

  friend bool operator==(const Declarations&, const Declarations&) = default;
};

// How often a warp was found at an instruction for one reason.
struct StallSamples {
  uint64_t samples = 0;
  uint64_t not_issued = 0;  // of those, the times that its scheduler issued for no other warp either

  friend bool operator==(const StallSamples&, const StallSamples&) = default;
};
// By CUPTI's name for the reason, without its prefix: "long_scoreboard", "selected".
using Stalls = std::map<std::string, StallSamples>;

// A kernel's PTX, from a cubin built with -lineinfo.
struct PtxListing {
  std::string text;
  std::vector<uint32_t> lines;  // for each instruction: its line in `text`, from 1, or 0 if it has none

  friend bool operator==(const PtxListing&, const PtxListing&) = default;
};

struct Loop {
  uint32_t header_offset = 0;
  std::optional<uint32_t> parent;  // always an earlier loop
  bool timing_dependent = false;   // it polls or retries, so its counts differ from run to run

  friend bool operator==(const Loop&, const Loop&) = default;
};

struct Timing {
  uint64_t launches = 0;
  uint64_t total_ns = 0;
  uint64_t median_ns = 0;
  uint64_t min_ns = 0;
  uint64_t max_ns = 0;

  friend bool operator==(const Timing&, const Timing&) = default;
};

struct Launches {
  uint64_t count = 0;
  std::optional<Timing> untouched;
  std::optional<Timing> probed;

  // A time from probed code is an upper bound, and is used only where there is no other.
  const std::optional<Timing>& best_timing() const { return untouched ? untouched : probed; }
  // The time of all, taking each that has no time of its own as the median.
  uint64_t estimated_total_ns() const;
  friend bool operator==(const Launches&, const Launches&) = default;
};

struct Config {
  Shape shape;
  Launches launches;
  std::optional<device::Occupancy> occupancy;
  uint32_t carveout_bytes = 0;  // the shared memory that a multiprocessor was set up with, where that is the limit

  uint64_t estimated_total_ns() const { return launches.estimated_total_ns(); }
  friend bool operator==(const Config&, const Config&) = default;
};

// What twins found in some launches, summed over them.
struct Measured {
  uint64_t launches = 0;
  std::vector<Counts> counts;  // for each instruction; empty if no launch was counted
  std::map<uint32_t, Branch> branches;
  std::map<uint32_t, Access> accesses;

  friend bool operator==(const Measured&, const Measured&) = default;
};

// Launches that do like work. The shape is that of those among them with the most time.
struct LaunchClass : Config {
  uint32_t multiprocessors = 0;  // that their context had, if those were not all of the device's
  uint64_t sampled_ns = 0;       // the time of those that were sampled for stalls
  std::string doubt;             // why their time is not that of their work alone
  Measured measured;
  std::optional<Advice> advice;  // the verdict alone; never stored

  friend bool operator==(const LaunchClass&, const LaunchClass&) = default;
};

// How one kind of measurement went for one kernel.
struct Collection {
  std::string status;  // "exact", "sampled" or "skipped"
  uint64_t launches = 0;
  std::string reason;  // why it was skipped, or what it leaves out

  friend bool operator==(const Collection&, const Collection&) = default;
};

// The counts of one launch, of one multiprocessor, or of one multiprocessor in one launch.
struct Slice {
  std::optional<uint64_t> launch;  // its number among the kernel's, from 1
  std::optional<uint32_t> sm;
  std::vector<Counts> counts;  // for each instruction

  friend bool operator==(const Slice&, const Slice&) = default;
};

// A kernel's launches inside one nest of NVTX ranges.
struct Range {
  std::vector<std::string> names;  // the outermost first
  uint64_t launches = 0;
  uint64_t total_ns = 0;  // taking each probed launch as the median of its shape

  friend bool operator==(const Range&, const Range&) = default;
};

// One rank's part in a kernel's launches, in a parallel job.
struct RankShare {
  uint32_t rank = 0;
  uint64_t launches = 0;
  uint64_t total_ns = 0;

  friend bool operator==(const RankShare&, const RankShare&) = default;
};

// The same for one process, which needs no launcher.
struct ProcessShare {
  uint64_t launches = 0;
  uint64_t total_ns = 0;

  friend bool operator==(const ProcessShare&, const ProcessShare&) = default;
};

// A kernel's code, as it was disassembled.
struct Listing {
  std::vector<Instruction> instructions;
  std::vector<Loop> loops;
  std::vector<binary::InlineChain> locations;  // with readable function names
  std::map<uint32_t, std::string> routines;    // callees, by offset
  Declarations declared;
  std::optional<PtxListing> ptx;

  bool is_counted() const { return !instructions.empty() && instructions.front().counts; }
  friend bool operator==(const Listing&, const Listing&) = default;
};

// What a run showed of a kernel.
struct Measurements {
  std::optional<Launches> launches;  // absent if nothing was run
  std::vector<Config> configs;
  // CUDA only, the one with most time first. The kernel's own counts are that one's or, where every launch was asked
  // for, the sum of all.
  std::vector<LaunchClass> classes;
  std::vector<Range> ranges;
  std::vector<CallerShare> callers;
  std::map<std::string, Collection> collected;

  // By offset.
  std::map<uint32_t, Branch> branches;
  std::multimap<uint32_t, Work> work;
  std::map<uint32_t, Access> accesses;
  std::map<uint32_t, Stalls> stalls;

  std::vector<Slice> slices;
  std::map<std::string, double> counters;  // by Nsight Compute's name for the metric, for one launch
  std::vector<Mark> marks;
  std::vector<WarpTimeline> timelines;  // the most telling first: whole, and of the shape that takes the most time
  std::optional<Spread> spread;         // of the first, if that is whole
  std::vector<ToolReport> tools;
  std::vector<Trial> trials;
  std::vector<RankShare> ranks;                // by rank; empty unless a launcher numbered the processes
  std::map<uint32_t, ProcessShare> processes;  // by their numbers

  friend bool operator==(const Measurements&, const Measurements&) = default;
};

struct Kernel {
  std::string id;
  std::string name;
  std::string display_name;
  std::string arch;
  std::string origin;  // the file that it was read from, if any
  bool compiled_from_ptx = false;
  binary::Resources resources;
  std::optional<uint32_t> instruction_count;
  // The lanes of a warp, an OpenCL sub-group or an Intel GPU's thread. 0 if it is not known, and 1 where work-items
  // were counted and sub-groups were not.
  uint32_t simd_width = device::warp_size;

  Listing listing;
  Measurements measured;
  std::optional<Advice> advice;  // never stored

  bool is_cuda() const { return arch.starts_with("sm_"); }
  uint64_t estimated_total_ns() const;
  // The launches with most time. Null if nothing was run.
  const Config* main_launches() const;
  friend bool operator==(const Kernel&, const Kernel&) = default;
};

struct PtxModule {
  std::string origin;
  std::string arch;
  std::vector<std::string> kernels;
  bool compiled = false;
};

struct Device {
  std::string name;
  std::string arch;
  uint32_t multiprocessors = 0;
  // Each is 0 if it is not known.
  uint32_t clock_khz = 0;
  uint64_t dram_bytes_per_second = 0;
  uint64_t l2_bytes = 0;

  friend bool operator==(const Device&, const Device&) = default;
};

struct Run {
  std::vector<std::string> command;
  int exit_status = 0;
  uint32_t driver_version = 0;
  uint32_t cupti_version = 0;
  std::vector<Device> devices;
  std::string job;            // tells the ranks of one job from another's; empty if nothing does
  uint32_t stall_period = 0;  // the most cycles between two samples; 0 if it is not known

  friend bool operator==(const Run&, const Run&) = default;
};

struct Profile {
  bool complete = true;
  std::vector<Diagnostic> diagnostics;
  std::optional<Run> run;                      // absent for `inspect`
  std::vector<Kernel> kernels;                 // the longest-running first or, if nothing was run, the largest
  std::vector<PtxModule> ptx;                  // for `inspect` only, and never stored
  std::map<std::string, std::string> sources;  // text by path
  Timeline timeline;
  std::optional<Program> program;  // never stored
  std::vector<std::string> rules;  // those that were run; never stored

  // Says a thing once, however often it happens.
  void note(std::string code, std::string message);
  void note_gap(std::string code, std::string message) {
    complete = false;
    note(std::move(code), std::move(message));
  }
};

// Sorts the kernels, and gives them display names that tell them apart.
void arrange_kernels(std::vector<Kernel>& kernels);

}  // namespace warpsight::profile
