// SASS's four register files, numbered into one ir::RegisterSet.
#pragma once

#include <algorithm>

#include "ir/instruction.h"

namespace warpsight::sass {

struct RegisterFile {
  unsigned first;  // its place in a RegisterSet
  unsigned size;   // without the register that always reads as zero or true

  constexpr unsigned operator[](unsigned number) const { return first + number; }
  // Registers past the file's end are left out.
  ir::RegisterSet range(unsigned number, unsigned count) const {
    if (number >= size) return {};
    const ir::RegisterSet all = ~ir::RegisterSet();
    return all >> (all.size() - std::min(count, size - number)) << (first + number);
  }
  ir::RegisterSet all() const { return range(0, size); }
};

inline constexpr RegisterFile general{0, 255};
inline constexpr RegisterFile uniform{256, 80};
inline constexpr RegisterFile predicates{352, 7};
inline constexpr RegisterFile uniform_predicates{360, 7};

inline constexpr unsigned zero_register = 255;
inline constexpr unsigned stack_pointer = 1;
// A kernel's register count includes two, above the last that it may name, which the hardware keeps.
inline constexpr unsigned reserved_registers = 2;

// Register numbers, in types that keep the files apart.
struct R {
  unsigned number = zero_register;
  R next() const { return {number + 1}; }
  friend auto operator<=>(const R&, const R&) = default;
};
struct UR {
  unsigned number = 0;
  UR next() const { return {number + 1}; }
  friend auto operator<=>(const UR&, const UR&) = default;
};
struct P {
  unsigned number = predicates.size;  // PT
  bool inverted = false;
  P operator!() const { return {number, !inverted}; }
  friend auto operator<=>(const P&, const P&) = default;
};
struct UP {
  unsigned number = 0;
  bool inverted = false;
  UP operator!() const { return {number, !inverted}; }
  friend auto operator<=>(const UP&, const UP&) = default;
};

}  // namespace warpsight::sass
