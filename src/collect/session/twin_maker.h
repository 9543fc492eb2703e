// Makes twins, in the background and on all cores.
#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

#include "collect/measure/built_in.h"
#include "collect/measure/warps/warps.h"
#include "collect/plugin/user_tool.h"
#include "collect/session/packed_counters.h"
#include "collect/wire/messages.h"
#include "profile/selection.h"
#include "target/nvidia/rewrite/rewrite.h"

namespace warpsight::session {

struct TwinOptions {
  measure::Coverage coverage = measure::Coverage::fewest_probes;
  rewrite::Means means = rewrite::Means::uniform_registers;
  bool samples_addresses = false;
  std::vector<measure::MarkRequest> marks;
  measure::UserTools tools;
};

struct MadeTwin {
  wire::Twin twin;
  wire::Probes probes;
  std::string refusal;

  auto fields() { return std::tie(twin, probes); }
};

// Its module, and what the agent needs to load that.
wire::Twin describe_twin(const binary::Cubin& cubin, const sass::Program& program,
                         const rewrite::RewrittenKernel& kernel);

class TwinMaker {
 public:
  TwinMaker(sass::Disassembler disassembler, TwinOptions options);

  enum class Purpose : uint8_t { counts, counts_and_addresses, timelines };

  // What an earlier twin of the same kernel has counted.
  struct Earlier {
    wire::Probes probes;
    PackedCounters counters;
  };

  struct Job {
    std::shared_ptr<const binary::Cubin> cubin;
    binary::Function function;
    Purpose purpose;
    std::optional<Earlier> earlier;
    std::promise<MadeTwin> promise;
    std::shared_future<MadeTwin> result = promise.get_future();
  };

  // The maker must outlive the result.
  std::shared_ptr<Job> start(std::shared_ptr<const binary::Cubin> cubin, const binary::Function& function,
                             Purpose purpose, std::optional<Earlier> earlier = std::nullopt);
  // For one that a program is waiting for.
  void hurry(const std::shared_ptr<Job>& job);
  // Whether all are done in time. Meanwhile a terminal shows how far all twins are.
  bool wait_for(std::span<const std::shared_ptr<Job>> jobs, std::chrono::milliseconds patience);
  // Begins the twins of the kernels in a program's own file that such a GPU runs. `start` then finds them. If they are
  // many, their code is only disassembled.
  void begin_preparing(const Path& program, uint32_t sm, const profile::KernelFilter& filter);
  // Only for a moment.
  void wait_until_prepared(const Path& program);
  // Twins that have not been begun are refused from now on.
  void stop();

 private:
  using Jobs = std::vector<std::shared_ptr<Job>>;
  struct Preparation {
    std::shared_future<Jobs> queued;
    std::jthread thread;
  };

  void prepare(const Path& program, uint32_t sm, const profile::KernelFilter& filter, std::promise<Jobs> queued);
  void work(const std::stop_token& stop);
  void disassemble_if_small(const binary::Cubin& cubin) const;
  MadeTwin find_or_make(const Job& job);
  MadeTwin make(const Job& job) const;
  MadeTwin make_counting(const binary::Cubin& cubin, const sass::Program& program, bool has_room_for_samples,
                         const std::set<rewrite::Probe>& for_tools) const;
  MadeTwin make_with(const binary::Cubin& cubin, const sass::Program& program,
                     std::span<const rewrite::Probe> probes) const;

  sass::Disassembler disassembler_;
  TwinOptions options_;
  const Cache cache_;
  const std::string cache_prefix_;  // empty where twins rest on more than their code
  std::atomic<bool> stopped_ = false;
  std::atomic<uint64_t> twins_made_ = 0;

  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<std::shared_ptr<Job>> queue_;
  Jobs prepared_;
  struct Module {
    std::once_flag is_hashed;
    std::once_flag is_disassembled;
    std::string hash;
  };
  std::map<std::shared_ptr<const binary::Cubin>, Module> modules_;
  std::vector<std::jthread> workers_;
  std::map<std::pair<Path, uint32_t>, Preparation> preparations_;
};

}  // namespace warpsight::session
