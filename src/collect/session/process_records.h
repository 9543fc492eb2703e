// All that one process's agent has reported.
#pragma once

#include <map>
#include <memory>

#include "collect/session/launch_history.h"
#include "collect/session/opencl/programs.h"
#include "collect/session/packed_counters.h"
#include "collect/wire/launcher.h"
#include "collect/wire/messages.h"
#include "profile/profile.h"
#include "target/nvidia/binary/cubin.h"

namespace warpsight::session {

inline constexpr const char* code_not_shown = "the driver did not show its code";

// The launches of one function with one shape, inside one nest of NVTX ranges or from one caller.
struct RangeTally {
  uint64_t launches = 0;
  std::array<uint64_t, 2> timed{};  // untouched, and probed
  std::array<uint64_t, 2> total_ns{};

  // Launches without a time of their own are taken as the median of their shape.
  uint64_t estimated_ns(const profile::Launches& shape) const {
    const size_t best = shape.untouched ? 0 : 1;
    return total_ns.at(best) + (launches - timed.at(best)) * shape.best_timing().value_or(profile::Timing()).median_ns;
  }
};

// The launches of one function with one shape.
struct Samples {
  uint64_t launches = 0;
  Durations untouched;
  Durations probed;
  std::vector<uint64_t> untouched_in_order;  // as far as that is kept
  std::map<std::vector<std::string>, RangeTally> ranges;
  std::map<uint32_t, RangeTally> callers;
  wire::Launch example;
  uint32_t carveout_bytes = 0;
  uint64_t sampled_launches = 0;  // for stalls

  void add(const Samples& more);
  profile::Launches summary() const { return {launches, untouched.summary(), probed.summary()}; }
};

struct PlacedLaunch : wire::Launch {
  wire::LaunchDetail detail;
  profile::Origin origin;
};

// As wire::Echo.
struct Echo {
  profile::Shape shape;
  uint32_t series = 0;
  uint64_t launch_ns = 0;
  bool is_of_all_in_series = false;
  PackedCounters counters;
};

// A module's checksum, and a function's name.
using SampledFunction = std::pair<uint64_t, std::string>;

struct FunctionRecord {
  std::string name;
  // Null if it is not known which module the function is in.
  std::shared_ptr<const binary::Cubin> cubin;
  uint32_t module = 0;
  std::string why_not_probed;
  std::optional<wire::Probes> probes;
  std::optional<PackedCounters> counters;  // the latest
  std::vector<PackedCounters> readings;
  std::vector<Echo> echoes;
  std::vector<PackedCounters> after_each_launch;
  std::map<profile::Shape, Samples> shapes;
  std::vector<wire::SeriesSeen> series_seen;
  LaunchHistory history;
  bool waits_for_earlier_kernel = false;  // so it may be started before that has ended
  uint64_t checksum = 0;                  // of its module
  bool is_chosen = false;
  std::shared_ptr<const std::vector<wire::Image>> images;  // all of its process's; null if it was never announced

  bool is_for_timelines = false;
  std::vector<PlacedLaunch> timeline_launches;
  std::vector<wire::WarpRecords> warp_records;

  std::vector<wire::Metrics> metrics;
  std::string why_not_replayed;
  std::vector<profile::Trial> trials;

  std::shared_ptr<opencl::KernelRecord> opencl;  // null for CUDA

  // Only if there is a cubin.
  const binary::Function& function() const { return *cubin->find_kernel(name); }
};

class ProcessRecords {
 public:
  void take(wire::Message message);
  uint32_t id() const { return started ? started->process : 0; }

  size_t launches_kept_in_order = SIZE_MAX;

  std::map<uint32_t, FunctionRecord> functions;
  std::map<uint32_t, wire::Device> devices;
  std::vector<wire::Trouble> troubles;
  std::optional<wire::Started> started;
  bool said_goodbye = false;
  std::optional<uint32_t> rank;
  std::optional<wire::Place> place;  // as it was started
  std::string job;
  std::vector<wire::Remark> remarks;
  std::vector<wire::Denied> denials;
  std::map<SampledFunction, std::map<uint32_t, profile::Stalls>> stalls;

  std::map<uint32_t, wire::Stack> stacks;
  std::map<uint32_t, wire::CallerSeen> callers;

  // For the timeline: the first of each.
  std::vector<PlacedLaunch> launches;
  std::vector<std::pair<wire::Copy, profile::Origin>> copies;
  std::vector<profile::Call> calls;
  std::vector<wire::HostRange> ranges;
  uint64_t dropped_spans = 0;

 private:
  struct Module {
    std::shared_ptr<const binary::Cubin> cubin;
    uint64_t context = 0;
    uint64_t handle = 0;  // 0 until it is known
    bool loaded = true;
    uint64_t checksum = 0;
  };

  void on(wire::ModuleLoaded& message);
  void on(wire::ModuleHandle& message);
  void on(wire::ModuleUnloaded& message);
  void on(wire::FunctionSeen& message);
  void on(wire::Refinement& message);
  void on(wire::UnannouncedFunction& message);
  void on(wire::Launches& message);
  void on(wire::LaunchCounters& message);
  void on(wire::Reading& message);
  void on(wire::Echo& message);
  void on(wire::SeriesSeen& message) { function(message.function).series_seen.push_back(std::move(message)); }
  void on(wire::Image& message);
  void on(wire::Stalls& message);
  void on(wire::Spans& message);
  void on(wire::Stack& message) { stacks[message.stack] = std::move(message); }
  void on(wire::CallerSeen& message);
  void on(wire::Remark& message) { remarks.push_back(std::move(message)); }
  void on(wire::Denied& message) { denials.push_back(std::move(message)); }
  void on(wire::WarpRecords& message) { function(message.function).warp_records.push_back(std::move(message)); }
  void on(wire::Metrics& message) { function(message.function).metrics.push_back(std::move(message)); }
  void on(wire::NotReplayed& message) { function(message.function).why_not_replayed = std::move(message.reason); }
  void on(wire::Tried& message) {
    std::ranges::move(message.trials, std::back_inserter(function(message.function).trials));
  }
  void on(wire::RangeNest& message) { nests_[message.nest] = std::move(message.names); }
  void on(wire::Device& message) { devices[message.ordinal] = std::move(message); }
  void on(wire::Started& message) { started = message; }
  void on(wire::Trouble& message) { troubles.push_back(std::move(message)); }
  void on(wire::Probes& message) { function(message.function).probes = std::move(message); }
  void on(wire::Counters& message);
  void on(wire::NotProbed& message) { function(message.function).why_not_probed = std::move(message.reason); }
  void on(wire::OpenClUnit& message) { opencl_.add(std::move(message)); }
  void on(wire::OpenClKernel& message) {
    functions[message.function] = {.name = message.name, .opencl = opencl_.open(message)};
  }
  void on(wire::Goodbye& /*message*/) { said_goodbye = true; }

  FunctionRecord& function(uint32_t id);
  void leave_out_wait(const FunctionRecord& record, PlacedLaunch& launch);
  std::vector<uint32_t> candidates_for(const wire::FunctionSeen& seen) const;

  CounterPacker packer_;
  opencl::Programs opencl_;
  std::shared_ptr<std::vector<wire::Image>> images_ = std::make_shared<std::vector<wire::Image>>();
  std::map<uint32_t, Module> modules_;
  std::map<std::pair<uint32_t, uint32_t>, std::pair<uint64_t, uint64_t>> latest_in_stream_;  // its start and its end
  std::map<uint32_t, std::vector<std::string>> nests_;
};

}  // namespace warpsight::session
