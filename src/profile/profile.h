// The one model: decoded code with its source lines, and whatever was measured on it.
// What was not measured is absent, never zero.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "binary/line_table.h"
#include "device/occupancy.h"

namespace warpsight::profile {

struct Diagnostic {
  std::string code;
  std::string message;

  friend bool operator==(const Diagnostic&, const Diagnostic&) = default;
};

struct Counts {
  uint64_t warps = 0;  // times that a warp issued it
  uint64_t lanes = 0;  // active lanes, summed over those

  Counts& operator+=(const Counts& more) {
    warps += more.warps;
    lanes += more.lanes;
    return *this;
  }
  friend bool operator==(const Counts&, const Counts&) = default;
};

struct Instruction {
  uint32_t offset = 0;
  std::string text;
  std::string opcode_class;
  uint32_t block = 0;
  std::optional<uint32_t> loop;      // the innermost
  std::optional<uint32_t> location;  // index into the kernel's locations
  std::optional<Counts> counts;

  friend bool operator==(const Instruction&, const Instruction&) = default;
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
  friend bool operator==(const Launches&, const Launches&) = default;
};

struct Shape {
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint32_t dynamic_shared_bytes = 0;

  friend auto operator<=>(const Shape&, const Shape&) = default;
};

struct Config {
  Shape shape;
  Launches launches;
  std::optional<device::Occupancy> occupancy;

  // The time of all launches, taking each that has no time of its own as the median.
  uint64_t estimated_total_ns() const;
  friend bool operator==(const Config&, const Config&) = default;
};

// How one kind of measurement went for one kernel.
struct Collection {
  std::string status;  // "exact", "sampled" or "skipped"
  uint64_t launches = 0;
  std::string reason;  // why it was skipped, or what it leaves out

  friend bool operator==(const Collection&, const Collection&) = default;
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

  std::optional<Launches> launches;  // absent if nothing was run
  std::vector<Config> configs;
  std::map<std::string, Collection> collected;

  // All empty unless the kernel was disassembled.
  std::vector<Instruction> instructions;
  std::vector<Loop> loops;
  std::vector<binary::InlineChain> locations;  // with readable function names
  std::map<uint32_t, std::string> routines;    // callees, by offset

  uint64_t estimated_total_ns() const;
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

  friend bool operator==(const Device&, const Device&) = default;
};

struct Run {
  std::vector<std::string> command;
  int exit_status = 0;
  uint32_t driver_version = 0;
  uint32_t cupti_version = 0;
  std::vector<Device> devices;

  friend bool operator==(const Run&, const Run&) = default;
};

struct Profile {
  bool complete = true;
  std::vector<Diagnostic> diagnostics;
  std::optional<Run> run;                      // absent for `inspect`
  std::vector<Kernel> kernels;                 // the longest-running first or, if nothing was run, the largest
  std::vector<PtxModule> ptx;                  // for `inspect` only, and never stored
  std::map<std::string, std::string> sources;  // text by path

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
