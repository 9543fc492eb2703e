// Which warps of a block do what, and what each kind waits for.
//
// Roles part at a branch and never meet again, so they are the loops that cannot reach one another.
#pragma once

#include "analysis/facts/tiles.h"

namespace warpsight::analysis {

// From global into shared memory.
inline bool is_bulk_load(const sass::Instruction& native) {
  return native.is(sass::Op::UTMALDG) ||
         (native.is(sass::Op::UBLKCP) && native.starts_with(sass::Mod::S, sass::Mod::G));
}

struct Roles {
  std::vector<profile::Role> roles;  // empty for a kernel with neither roles nor tiles
  // Shares of the samples of the warps that multiply. All are 0 without samples.
  double prologue = 0;
  double data = 0;
  double arithmetic = 0;
  double products = 0;
  double epilogue = 0;
  Indices epilogue_code;

  bool are_specialised() const { return roles.size() > 1; }
};

Roles find_roles(const Code& code, const Workload& workload, const Launch& launch, const std::optional<Tiles>& tiles,
                 std::span<const profile::Blame> blames);

}  // namespace warpsight::analysis
