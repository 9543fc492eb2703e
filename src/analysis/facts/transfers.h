// The traffic of instructions that have no address in their lanes: bulk copies, tensor maps, textures and surfaces.
#pragma once

#include "analysis/facts/workload.h"
#include "target/nvidia/sass/indirect_access.h"

namespace warpsight::analysis {

// Of one instruction, in one launch.
struct Transfer {
  uint32_t at = 0;
  sass::IndirectAccess form;
  bool is_known = false;
  double bytes = 0;  // of global memory; if they are not known, the most that they can be
  double delivered = 0;
  std::optional<profile::Array> array;

  bool is_copy() const { return form.form == sass::Form::bulk || form.form == sass::Form::tensor; }
};

// Those that run.
std::vector<Transfer> find_transfers(const Code& code, const Workload& workload);

}  // namespace warpsight::analysis
