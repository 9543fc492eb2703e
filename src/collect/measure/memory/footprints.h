// How much memory a launch touches, from a sample of its addresses. That is what must come from DRAM at least once,
// however often the blocks ask for it, so it settles most of what the caches do.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "profile/reach.h"

namespace warpsight::measure {

// Bytes of one object. A tensor or a texture is an object of its own, since it has no addresses to compare.
struct Stretch {
  static constexpr uint64_t plain_memory = 0;

  uint64_t object = plain_memory;
  uint64_t begin = 0;
  uint64_t end = 0;

  friend auto operator<=>(const Stretch&, const Stretch&) = default;
};

// What one instruction touches in a launch.
struct Reach {
  bool writes = false;
  uint64_t bytes_asked = 0;  // it touches no more than this, however wide its stretches are
  std::vector<Stretch> stretches;
};

// The stretches from which `draws` independent samples were most likely taken. `seen` are their pieces, in addresses of
// 32 bits. Nothing if they are all over those 4 GiB, since the array may then be any larger.
std::vector<Stretch> stretches_behind(std::vector<Stretch> seen, size_t draws);

// For each of those that has stretches, under its key.
std::map<uint32_t, profile::Array> find_arrays(const std::map<uint32_t, Reach>& reaches);

}  // namespace warpsight::measure
