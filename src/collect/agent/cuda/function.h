// One kernel in one context, as the agent knows it.
#pragma once

#include <atomic>
#include <chrono>

#include "collect/agent/common/schedule.h"
#include "collect/agent/cuda/arguments.h"
#include "collect/agent/cuda/twin.h"

namespace warpsight::agent {

// How its counts can be had without losing a launch's time. target/nvidia/rewrite/echo.h has the reasons.
enum class Echoing : uint8_t { unknown, at_any_time, while_data_lasts, never };

struct Function {
  uint32_t id = 0;
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  std::string name;
  wire::FunctionKnown known;
  std::atomic<bool> is_wanted = false;  // it has a twin, or may yet get one
  std::atomic<uint64_t> seen_by_window = 0;
  std::atomic<uint32_t> sampled_launches = 0;
  std::atomic<uint64_t> seen_by_replayer = 0;
  std::atomic<bool> may_be_replayed = true;
  std::atomic<uint64_t> threads_tried = 0;  // in the largest launch on which fixes were
  // Counting would distort a timeline, so that has a twin of its own, under a second Function.
  std::shared_ptr<Function> for_timelines;
  bool is_for_timelines = false;
  // Where every launch is probed, a cheaper twin takes over, under a Function that shares the schedule.
  std::shared_ptr<Function> refined;
  std::atomic<bool> has_refined = false;  // then that can be read without a lock
  bool is_refined = false;
  std::atomic<bool> is_gone = false;  // with its module or context
  uint64_t stack_bytes = 0;
  std::atomic<bool> was_launched = false;
  Holding holding;  // of its twin
  std::atomic<bool> has_loaded_twin = false;
  std::atomic<bool> was_postponed = false;  // its twin came while the GPU stayed busy
  std::atomic<uint64_t> waits_while_postponed = 0;
  std::atomic<uint32_t> times_put_away = 0;    // each leaves what was known of its twin's handles stale
  std::atomic<uint64_t> least_free_bytes = 0;  // with less, a twin has not fitted
  std::shared_ptr<Schedule> schedule = std::make_shared<Schedule>();

  // Once this is not unknown, the description no longer changes, and can be read without the lock.
  std::atomic<Echoing> echoing = Echoing::unknown;
  wire::Twin description;

  BriefLock reading;
  ArgumentReader argument_reader;

  std::mutex turn;   // held through each launch, if launches are kept apart
  std::mutex mutex;  // for all below; held across driver calls, so never taken under the driver's own locks
  std::unique_ptr<Twin> twin;
  std::chrono::steady_clock::time_point next_request;
  uint64_t shipped_generation = 0;
  uint32_t readings = 0;
  uint64_t read_generation = 0;
  bool last_launch_is_apart = false;
  wire::Blob last_arguments;

  bool is_described() const { return echoing != Echoing::unknown; }
  bool polls() const { return is_described() && description.communicates; }
};

}  // namespace warpsight::agent
