// What an instruction computes, for the instructions that addresses and conditions are made of.
#pragma once

#include <array>
#include <optional>

#include "target/nvidia/sass/instruction.h"

namespace warpsight::sass {

// The special register that it reads, if that says which thread this is; else `other`.
Special coordinate_read_by(const Instruction& native);

struct Source {
  enum class Kind : uint8_t { immediate, reg, constant };

  Kind kind = Kind::immediate;
  bool wide = false;  // 64 bits
  bool negated = false;
  bool inverted = false;
  uint8_t bank = 0;
  uint32_t number = 0;  // the bits, the register in a ir::RegisterSet, or the offset in the bank
};

// The constant that an instruction names by a fixed offset.
std::optional<Source> constant_operand(const Instruction& native);

// What `decode_operation` can make of it, which is less than its opcode can do.
Function function_of(const Instruction& native);

struct Operation {
  enum class Relation : uint8_t { less = 1, equal = 2, greater = 4 };
  static constexpr uint16_t no_register = 0xffff;

  Function function = Function::unknown;
  Special special = Special::other;
  bool is_signed = true;
  bool wide = false;      // the result, or what is compared, has 64 bits
  bool high = false;      // the result is the upper half
  bool extended = false;  // it goes on from the instruction that did the lower half
  bool left = false;
  bool wraps = false;
  bool sign_extends = false;
  bool all = false;       // of a vote
  uint8_t relations = 0;  // those for which a comparison holds
  char combine = '&';     // how a predicate result is joined with a predicate source: '&', '|' or '^'

  uint16_t result = no_register;
  std::array<uint16_t, 2> predicate_results = {no_register, no_register};
  uint8_t source_count = 0;
  uint8_t predicate_count = 0;
  std::array<Source, 4> sources;
  std::array<Source, 3> predicates;
};

Operation decode_operation(const Instruction& native);

struct LaneInputs {
  std::array<uint64_t, 4> sources{};  // as they are read: not yet negated or inverted
  std::array<bool, 3> predicates{};   // after any "!"
};
struct LaneResults {
  uint64_t value = 0;
  std::array<bool, 2> predicates{};
};
// For every function but those that look at other lanes or at the thread: special, vote and shuffle.
LaneResults compute(const Operation& operation, const LaneInputs& inputs);

}  // namespace warpsight::sass
