// What a target that has no model of its registers and its time can still say of one instruction.
#pragma once

#include <cstdint>

namespace warpsight::ir {

struct ListedFacts {
  uint32_t lanes = 0;      // that it has room for; 0 if its counts say nothing of idle lanes
  bool is_scalar = false;  // it runs once for the whole thread, not in each lane
  // Of a conversion: 32 or 64, or 0 for any other type.
  uint8_t to_float_bits = 0;
  uint8_t from_float_bits = 0;
  bool is_global_atomic = false;
  bool is_in_scratch = false;  // it uses private memory that is sure not to be registers
  bool divides_by_variable = false;
};

}  // namespace warpsight::ir
