// For what is worth doing at a program's first few occasions, and too dear to do at all of them.
#pragma once

#include <bit>
#include <cstdint>

namespace warpsight::agent {

// Occasions are numbered from 1.
constexpr bool is_early_or_a_power_of_two(uint64_t occasion, uint64_t early_ones) {
  return occasion <= early_ones || std::has_single_bit(occasion);
}

}  // namespace warpsight::agent
