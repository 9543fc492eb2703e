// Follows all that steers a kernel back to where it comes from: every branch, guard and address.
#pragma once

#include "target/nvidia/rewrite/echo.h"

namespace warpsight::rewrite {

struct Steering {
  EchoPlan plan;
  std::vector<bool> is_needed;  // for each instruction: it steers, or what it computes or stores does
};

Steering find_steering(const binary::Cubin& cubin, const sass::Program& program, std::span<const Probe> probes);

// For a launch whose counts do not matter, and whose writes are undone. What `is_gone` steers nothing itself. The plan
// has every write, and refuses a kernel with effects that could not be undone.
Steering find_steering_of_trial(const binary::Cubin& cubin, const sass::Program& program,
                                const std::vector<bool>& is_gone);

}  // namespace warpsight::rewrite
