// Does what a first launch would have to wait for at the program's first allocation instead, before it times anything.
#pragma once

#include "collect/agent/cuda/stall_sampler.h"

namespace warpsight::agent {

class Preparation {
 public:
  static constexpr uint64_t unknown_size = uint64_t{1} << 30;

  Preparation(Link& link, StallSampler& sampler, const wire::Settings& settings)
      : link_(link),
        sampler_(sampler),
        is_over_(!settings.window.is_open_from_the_start()),
        has_twins_(settings.probing != wire::Probing::never) {
    if (is_over_) sampler_.expect_long_kernels();
  }

  // `context` is null if nothing may be done now, as during a capture.
  void after_allocation(CUcontext context, uint64_t bytes);
  void on_launch() {
    if (!is_over_) is_over_ = true;
  }

 private:
  Link& link_;
  StallSampler& sampler_;
  std::atomic<bool> is_over_;
  bool has_twins_;
  std::atomic<uint64_t> allocated_bytes_ = 0;
  std::atomic<bool> has_begun_ = false;
};

}  // namespace warpsight::agent
