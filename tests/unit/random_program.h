// Programs with random control flow, for property tests.
#pragma once

#include <rapidcheck.h>

#include "target/nvidia/sass/program.h"
#include "target/nvidia/sass/registers.h"

namespace warpsight::test {

// Has branches in any direction, barriers and exits, but no words.
inline sass::Program random_program() {
  using ir::Transfer;
  sass::Program program;
  const uint32_t size = *rc::gen::inRange(2U, 40U);
  for (uint32_t index = 0; index < size; ++index) {
    ir::Instruction& instruction = program.instructions.emplace_back();
    instruction.offset = index * binary::instruction_bytes;
    instruction.transfer =
        *rc::gen::element(Transfer::next, Transfer::branch, Transfer::branch, Transfer::regroup, Transfer::exit);
    instruction.conditional = instruction.transfer != Transfer::next && *rc::gen::element(true, true, true, false);
    instruction.uniform = !instruction.conditional || *rc::gen::arbitrary<bool>();
    instruction.text =
        std::string(instruction.conditional ? "@P0 " : "") + (instruction.transfer == Transfer::branch ? "BRA"
                                                              : instruction.transfer == Transfer::exit ? "EXIT"
                                                                                                       : "NOP");
    instruction.writes = sass::predicates.all();
    if (instruction.transfer == Transfer::branch)
      instruction.targets = {*rc::gen::resize(100, rc::gen::inRange(1U, size))};
    instruction.reads.set(*rc::gen::resize(100, rc::gen::inRange(0, 6)));
    instruction.overwrites.set(*rc::gen::resize(100, rc::gen::inRange(0, 6)));
  }
  program.instructions.back() = {program.instructions.back().offset, "EXIT"};
  program.instructions.back().transfer = Transfer::exit;
  for (const ir::Instruction& one : program.instructions) program.native.push_back(sass::parse(one.text));
  program.details.resize(size);
  program.graph = ir::build_cfg(program.instructions, {});
  program.nest = ir::find_loops(program.graph);
  return program;
}

}  // namespace warpsight::test
