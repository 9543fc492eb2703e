// Which registers inserted code may use at each place.
//
// Being dead is not enough. A load may still be on its way into a register whose value nobody wants, and a store
// may not yet have read a register for the last time. Scoreboards guard most of these. But where no later
// instruction of the kernel touches the register, the compiler raises none, and then nothing can be waited for.
#pragma once

#include <array>

#include "target/nvidia/sass/program.h"
#include "target/nvidia/sass/registers.h"

namespace warpsight::sass {

// The state just before an instruction.
struct Hazards {
  std::array<ir::RegisterSet, scoreboard_count> pending;            // in use until that scoreboard is waited for
  std::array<ir::RegisterSet, queued_opcodes.size()> queued_reads;  // unguarded until a later one raises a scoreboard
  ir::RegisterSet unguarded_reads;
  ir::RegisterSet unguarded_writes;
  uint32_t register_cap = general.size;  // lower after USETMAXREG

  ir::RegisterSet unguarded() const;
  ir::RegisterSet any_pending() const;
  // The scoreboards to wait for before writing `registers`.
  unsigned wait_mask_for(const ir::RegisterSet& registers) const;
  // Those for reading `registers` just before an instruction that reads them, and that itself waits for `awaited`.
  unsigned wait_mask_to_read(const ir::RegisterSet& registers, unsigned awaited) const;
  // What holds where two paths meet. True if that is more than held before.
  bool merge(const Hazards& other);
};

class RegisterAnalysis {
 public:
  explicit RegisterAnalysis(const Program& program);

  const ir::RegisterSet& live_before(uint32_t instruction) const { return live_[instruction]; }
  // One for each of the block's instructions.
  std::vector<Hazards> hazards_in(uint32_t block) const;
  // Registers that some instruction names.
  const ir::RegisterSet& named() const { return named_; }

 private:
  void share_among_collectives();
  void step(uint32_t instruction, Hazards& hazards) const;

  const Program& program_;
  std::vector<ir::RegisterSet> live_;
  std::vector<Hazards> at_block_start_;
  ir::RegisterSet named_;
};

// The same code, in which each access of memory raises a scoreboard for its operands and its result. It does the same,
// since the kernel's waits can only get longer, and it leaves no register beyond a probe's reach.
Program with_every_access_guarded(Program program);

}  // namespace warpsight::sass
