// One kernel of a program: the functions that it can reach, in whichever module, with their blocks and loops.
#pragma once

#include <memory>

#include "ir/loops.h"
#include "target/spirv/module.h"

namespace warpsight::spirv {

// The modules that are linked into one program.
using Modules = std::vector<std::shared_ptr<const Module>>;

struct Routine {
  const Module* module = nullptr;
  const Function* function = nullptr;
  uint32_t first_step = 0;
};

// An instruction that does something: not a label, a parameter, a hint or a note for debuggers.
struct Step {
  const Instruction* instruction = nullptr;
  uint32_t routine = 0;
  uint32_t block = 0;  // SPIR-V's, which unlike the graph's does not end at a call
};

struct Block {
  uint32_t routine = 0;
  Id label = 0;
  uint32_t first_step = 0;
  bool repeats = true;  // one work-item may enter it more than once
  // An earlier block that always leads here, and is the only one to: the two have the same counts.
  std::optional<uint32_t> follows;
};

class Kernel {
 public:
  // Bad code, or there being no such kernel, is an Error.
  Kernel(Modules all, std::string_view name);

  Modules modules;
  const Instruction* entry_point = nullptr;
  std::vector<Routine> routines;  // the kernel's own first
  std::vector<Step> steps;
  std::vector<Block> blocks;
  std::vector<ir::Instruction> flow;  // for each step: its offset and where it leads
  ir::Cfg graph;
  ir::LoopNest nest;

  const Module& module_of(const Step& step) const { return *routines[step.routine].module; }
  // The routine behind a function of a module, which may only be declared there. Nothing for one of the driver's.
  std::optional<uint32_t> routine_of(const Module& module, Id function) const;
  uint32_t block_of(uint32_t routine, Id label) const;

 private:
  void add_routine(uint32_t index);
  void add_callee(const Module& module, Id function);
  void describe_flow();
  void find_repeats();

  std::map<std::pair<const Module*, Id>, uint32_t> routine_of_;
  std::map<std::pair<uint32_t, Id>, uint32_t> block_of_;
  std::map<std::string_view, Routine> exported_;
};

// The labels that the last instruction of a block leads to.
std::vector<Id> targets_of(const Module& module, const Instruction& instruction);

}  // namespace warpsight::spirv
