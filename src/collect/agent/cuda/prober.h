// Decides how a launch gets its counts: by a twin in its place, by an echo, or not at all.
#pragma once

#include "collect/agent/cuda/echoes.h"
#include "collect/agent/cuda/launch_log.h"

namespace warpsight::agent {

struct LaunchCall {
  CUfunction* function = nullptr;  // inside the call's arguments: assigning to it changes what is launched
  profile::Shape shape;
  CUstream stream = nullptr;
  bool cooperative = false;
  void** parameters = nullptr;
  void** extra = nullptr;
  std::array<uint32_t, 3> cluster{};
  bool is_made = false;  // so no twin can take its place
};

class Prober {
 public:
  Prober(const Cupti& cupti, Functions& functions, Echoes& echoes, wire::Probing probing)
      : cupti_(cupti), functions_(functions), echoes_(echoes), probing_(probing) {}

  struct Choice {
    CUfunction twin = nullptr;        // to launch instead. Its launch has been begun
    std::shared_ptr<Function> owner;  // of the twin
    std::optional<Echoes::Offer> offer;
  };
  // Fills in the launch's series, and its reading.
  Choice choose(const std::shared_ptr<Function>& function, const LaunchCall& launch, Handling& handling);
  void on_program_waited() { has_new_times_ = true; }

 private:
  Choice swap_in(const std::shared_ptr<Function>& function, Functions::Probed launch, Handling& handling);
  Choice spare(const std::shared_ptr<Function>& function, const Functions::Probed& launch, Schedule::Need need,
               Handling& handling);

  const Cupti& cupti_;
  Functions& functions_;
  Echoes& echoes_;
  wire::Probing probing_;
  std::atomic<bool> has_new_times_ = false;
};

}  // namespace warpsight::agent
