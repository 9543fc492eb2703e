// The commands, each as a function of its options. Only main.cc knows how options are spelled.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace warpsight::cli {

struct KernelOptions {
  std::vector<std::string> kernels;
  std::vector<std::string> excluded_kernels;
  std::vector<std::string> library_paths;
};

struct ShowOptions {
  std::string format = "text";
  std::string output;  // empty for stdout
  std::optional<size_t> top;
  bool instructions = false;
  std::string lines;
  std::string by;
};

struct ProbeOptions {
  bool every_block = false;
  std::string means = "registers";
};

struct InspectOptions {
  std::vector<std::string> files;
  std::vector<std::string> architectures;
  bool resources = false;
};

struct WindowOptions {
  uint64_t launch_skip = 0;
  std::optional<uint64_t> launch_count;
  std::string range;
  bool profiler_api = false;
  std::string delay;
  std::string duration;
  bool kill = false;
};

struct ProfileOptions {
  std::vector<std::string> command;
  std::string output;
  std::vector<std::string> collect = {"time", "counts", "memory"};
  bool every_launch = false;
  bool rerun = false;
  bool per_launch = false;
  bool per_sm = false;
  WindowOptions window;
  std::string save_records;
};

struct InstrumentOptions {
  std::string cubin;
  std::string output;
  std::string map;
};

// Each returns the exit status, or throws an Error.
int run_inspect(const InspectOptions& options, const KernelOptions& kernels, const ShowOptions& show);
int run_profile(const ProfileOptions& options, const KernelOptions& kernels, const ProbeOptions& probes);
int run_report(const std::vector<std::string>& profiles, const KernelOptions& kernels, const ShowOptions& show);
int run_instrument(const InstrumentOptions& options, const KernelOptions& selection, const ProbeOptions& probes);
int run_doctor(const ShowOptions& show);

}  // namespace warpsight::cli
