// Hashes of a few words, cheap enough for every launch.
#pragma once

#include <cstdint>

namespace warpsight::agent {

// Its highest bits are the best mixed.
constexpr uint64_t mixed(uint64_t hash, uint64_t word) { return (hash ^ hash >> 31 ^ word) * 0x9e3779b97f4a7c15 + 1; }

}  // namespace warpsight::agent
