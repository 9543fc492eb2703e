// The part of a kernel that its addresses and branches are computed by.
#pragma once

#include "analysis/facts/origins.h"
#include "target/nvidia/sass/memory_access.h"

namespace warpsight::analysis {

struct Site {
  uint32_t at = 0;
  sass::MemoryAccess form;
};

struct Slice {
  static constexpr uint32_t no_slot = ~0U;

  explicit Slice(const Code& code);

  const Code& code;
  const LaunchConstants constants;
  const std::vector<Origins> origins;  // of each value
  std::vector<Site> sites;             // in reverse postorder
  std::vector<uint32_t> site_of;       // each instruction's first, or no_slot
  // For each block, when its last instruction transfers lanes. Nothing where predicates alone do not say.
  std::vector<std::optional<sass::Condition>> conditions;

  std::vector<ValueId> members;   // in order
  std::vector<uint32_t> slot_of;  // each value's place among them, or no_slot
  std::vector<Base> bases;        // of each value

  // The values that an address is the sum of: `unset` for a register that it does not use.
  std::array<ValueId, 2> address_terms(const Site& site) const;
  Origins origins_of(const Site& site) const;
  Origins origins_of_inputs(uint32_t at) const;
};

}  // namespace warpsight::analysis
