// The program gets the GPU memory that it would have had without the agent.
//
// Before each call that may take some, the agent sees whether that much is free. If not, it first unloads its twins and
// stops sampling; both come back when they are next needed, if they then fit. The call is made inside the launch gate,
// so that the agent takes nothing meanwhile. And what the agent holds is told to the program as free.
#pragma once

#include "collect/agent/cuda/graph_copies.h"
#include "collect/agent/cuda/stall_sampler.h"

namespace warpsight::agent {

class Room {
 public:
  using Need = uint64_t (*)(const void* arguments);

  // With `holds_back_copies`, each call that reads or changes the GPU's memory goes through the gate too.
  Room(const Cupti& cupti, Functions& functions, StallSampler& sampler, GraphCopies& copies, LaunchGate& gate,
       bool holds_back_copies);

  // The calls that may take memory, but for launches and those that make a primary context.
  std::vector<CUpti_CallbackId> ids() const;
  // Null for any other.
  Need need_of(CUpti_CallbackId id) const { return id < needs_.size() ? needs_[id] : nullptr; }

  // From a thread that has not entered the gate. `leave` must follow, with the same number.
  void enter(uint64_t bytes);
  void leave(uint64_t bytes);
  // In place of those, before a launch.
  void make(uint64_t bytes);
  // Before a function's first launch, which reserves its stack. False if the agent must take nothing until it is made.
  bool make_for_first_launch(const Function& function);

  // Of the current context's GPU.
  uint64_t held_bytes();

 private:
  Functions& functions_;
  StallSampler& sampler_;
  GraphCopies& copies_;
  LaunchGate& gate_;
  std::vector<Need> needs_;
  std::atomic<uint64_t> promised_bytes_ = 0;  // to the calls that are under way

  // The driver is not asked again while its last answer leaves no doubt.
  std::mutex mutex_;
  uint64_t surely_free_bytes_ = 0;
  uint64_t takings_then_ = 0;
  uint64_t asked_ns_ = 0;
};

}  // namespace warpsight::agent
