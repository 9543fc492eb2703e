// Finds the steps that a program repeats, with no annotation.
#pragma once

#include "analysis/program/events.h"

namespace warpsight::analysis {

// Indices into the works: where each step starts, and then where the last ends.
using Steps = std::vector<uint32_t>;

// Each loop that has a fair part of the time, in order.
std::vector<Steps> find_loops_of_steps(const Events& events);

}  // namespace warpsight::analysis
