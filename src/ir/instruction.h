// An instruction as the analyses see it, whatever the instruction set.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/opcode_class.h"

namespace warpsight::ir {

// One bit for each register of every register file. Each instruction set numbers its own.
using RegisterSet = std::bitset<384>;

template <class Visit>
void for_each_register(const RegisterSet& registers, const Visit& visit) {
  for (size_t reg = registers._Find_first(); reg < registers.size(); reg = registers._Find_next(reg)) visit(reg);
}

// The predicate that says in which lanes an instruction acts.
struct Guard {
  uint16_t reg = 0;
  bool negated = false;
};

// Where lanes go after an instruction.
enum class Transfer : uint8_t {
  next,
  regroup,       // to the next instruction, but perhaps in other company: a barrier that reconverges, or a yield
  branch,        // to one of `targets`
  call,          // to one of `targets`, and later back to the next instruction
  foreign_call,  // through code that we do not have, and back to the next instruction
  ret,
  exit,
  trap,
};

struct Instruction {
  uint32_t offset = 0;
  std::string text;  // only to show
  OpcodeClass opcode_class = OpcodeClass::other;
  RegisterSet reads;
  RegisterSet writes;      // everything that it may write
  RegisterSet overwrites;  // of those, what it writes in every active lane
  std::optional<Guard> guard;
  bool lane_dependent = true;  // its results can differ between lanes that give it the same inputs
  bool repeatable = false;     // it also gives the same results for the same inputs at any time in a warp's life

  Transfer transfer = Transfer::next;
  bool conditional = false;  // some lanes may skip the transfer, and go on to the next instruction
  bool uniform = false;      // all active lanes go the same way
  bool unlikely = false;     // a transfer that the compiler placed for a rare case
  bool glued = false;        // nothing may come between the previous instruction and this one
  // Lanes that wait at the start of any such stretch run one of them together, and then go on after their own.
  bool collective = false;
  std::vector<uint32_t> targets;  // indices of instructions
};

}  // namespace warpsight::ir
