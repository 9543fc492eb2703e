// A kernel's code with its def-use chains and dominators: what the analyses of this folder ask their questions of.
#pragma once

#include <deque>

#include "ir/dominators.h"
#include "ir/ssa.h"
#include "profile/profile.h"
#include "target/nvidia/sass/operation.h"
#include "target/nvidia/sass/program.h"

namespace warpsight::analysis {

using ir::ValueId;
using Indices = std::vector<uint32_t>;  // of instructions

// A stored listing, through the one parser.
sass::Program decode_listing(const profile::Kernel& kernel);

class Code {
 public:
  Code(const profile::Kernel& kernel, const sass::Program& program);

  const profile::Kernel& kernel;
  const sass::Program& program;
  const ir::Cfg& graph;
  const ir::LoopNest& nest;
  const device::Arch arch;
  const std::vector<ir::RegisterSet> live;
  const ir::Values values;
  const ir::Dominators dominators;
  const ir::Dominators post_dominators;
  const std::vector<uint32_t> order;  // the reachable blocks, in reverse postorder

  uint32_t size() const { return program.instructions.size(); }
  const ir::Instruction& operator[](uint32_t at) const { return program.instructions[at]; }
  const sass::Instruction& native(uint32_t at) const { return program.native[at]; }
  const sass::Schedule& schedule(uint32_t at) const { return program.details[at].schedule; }
  sass::Function function(uint32_t at) const { return functions_[at]; }
  const sass::Operation& operation(uint32_t at) const;
  uint32_t block_of(uint32_t at) const { return graph.block_of[at]; }
  // The slow paths of the compiler's own routines, failed assertions, and code that cannot be reached.
  bool is_rare(uint32_t block) const { return rare_[block]; }
  bool is_barrier(uint32_t at) const { return native(at).opcode == sass::Op::BAR && !native(at).has(sass::Mod::ARV); }
  uint32_t live_registers(uint32_t at) const;

  std::optional<uint32_t> loop_of(uint32_t at) const { return nest.loop_of[block_of(at)]; }
  std::optional<uint32_t> outermost_loop_of(uint32_t at) const;
  // Whether it polls or retries.
  bool depends_on_timing(uint32_t loop) const;
  bool is_in(uint32_t loop, uint32_t at) const { return nest.contains(loop, block_of(at)); }
  // Its instructions, those of inner loops too, in the order in which a trip meets them.
  const Indices& body_of(uint32_t loop) const { return bodies_[loop]; }
  // Whether every way to `later` passes `earlier`.
  bool precedes(uint32_t earlier, uint32_t later) const;
  // The blocks that lanes can reach from `first` before they come to `stop`.
  std::vector<uint32_t> blocks_until(uint32_t first, std::optional<uint32_t> stop) const;

  // The instructions that may have made a value, and those that may use an instruction's results. Both look through
  // phis and copies.
  Indices producers(ValueId value) const;
  Indices consumers(uint32_t at) const;
  bool is_copy(uint32_t at) const;

 private:
  void mark_argument_reductions();

  std::vector<sass::Function> functions_;
  std::vector<bool> rare_;
  std::vector<Indices> bodies_;
  // Few instructions are ever asked for, and decoding is the slow part.
  mutable std::vector<const sass::Operation*> operations_;
  mutable std::deque<sass::Operation> decoded_;
};

}  // namespace warpsight::analysis
