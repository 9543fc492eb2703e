// What `profile --try` measured of one fix, or why it could not.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "profile/likeness.h"

namespace warpsight::profile {

struct Trial {
  static constexpr const char* of_all = "together";

  std::string rule;               // `of_all` for the fixes together; empty if the whole kernel is refused
  std::vector<uint32_t> offsets;  // of the finding
  Shape shape;
  uint64_t untouched_ns = 0;
  uint64_t patched_ns = 0;
  std::string refusal;

  auto fields() { return std::tie(rule, offsets, shape, untouched_ns, patched_ns, refusal); }
  friend bool operator==(const Trial&, const Trial&) = default;
};

}  // namespace warpsight::profile
