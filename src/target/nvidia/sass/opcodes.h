// The opcodes, and the columns of their one table: opcodes.def.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "ir/opcode_class.h"
#include "target/nvidia/device/speeds.h"

namespace warpsight::sass {

enum class Op : uint8_t {
  unknown,
#define OPCODE(name, ...) name,
#include "target/nvidia/sass/opcodes.def"
#undef OPCODE
};

// How an opcode's operands are laid out, and how many registers each takes.
enum class Shape : uint8_t {
  plain,       // a result, then sources; one register each unless a modifier says 64 bits
  no_result,   // sources only
  compare,     // the results are predicates
  wide,        // register pairs throughout
  multiply,    // IMAD, whose .WIDE and .HI forms take pairs
  narrow,      // one register each, whatever the modifiers say
  conversion,  // widths follow the two types
  load,        // a result and data sources as wide as the access; atomics too
  store,
  matrix,
  warpgroup_matrix,
  tensor_memory,  // only a load has a result
  texture,
  unknown,  // taken to read and write far more than it names
};

// The unit that it keeps busy. Those of memory and the tensor cores follow from `memory` and `precision`.
enum class Pipe : uint8_t { none, fp16, fp32, fp64, integer, multiplier, special, texture, shuffle };

enum Trait : uint16_t {
  fixed_latency = 1 << 0,  // it reads its operands at issue, and has its result after a fixed time
  same_in_lanes = 1 << 1,  // lanes that give it the same inputs get the same result
  repeatable = 1 << 2,     // and do so at any time
  pure = same_in_lanes | repeatable,
  takes_pairs = 1 << 3,
  packed = 1 << 4,        // it works on two floats, in a pair of registers
  asynchronous = 1 << 5,  // one instruction starts it, and the hardware runs it beside the warps
  product = 1 << 6,       // of matrices
  names_code = 1 << 7,    // its last operand may be an offset in the kernel
};

// What it computes, for the instructions that addresses and conditions are made of.
enum class Function : uint8_t {
  unknown,
  move,
  special,
  add,
  multiply,
  shift_add,
  funnel_shift,
  logic,
  predicate_logic,
  compare,
  select,
  extreme,
  add_extreme,
  absolute,
  permute,
  extend,
  bit_mask,
  count_bits,
  leading_one,
  to_float,
  reciprocal,
  to_integer,
  vote,
  shuffle,
};

enum class Space : uint8_t { global, shared, local, generic, constant };
enum class AccessKind : uint8_t { load, store, atomic, count, matrix, copy };  // `count` adds up each address's lanes
struct Memory {
  AccessKind kind;
  Space space;
};

// How it reaches global memory with no address in its lanes.
enum class Form : uint8_t { bulk, tensor, texture, surface };
enum class Direction : uint8_t { load, store, reduce };
struct Reach {
  Form form;
  Direction direction;
};

struct OpcodeFacts {
  std::string_view name;
  ir::OpcodeClass opcode_class = ir::OpcodeClass::other;
  Shape shape = Shape::unknown;
  Pipe pipe = Pipe::none;
  unsigned traits = 0;
  Function function = Function::unknown;
  std::optional<Memory> memory;
  std::optional<Reach> reach;
  std::optional<Precision> precision;  // of its inputs, unless a modifier says otherwise
  uint8_t flops = 0;                   // in each lane, unless it is a product
};

inline constexpr std::array opcode_table = {
    OpcodeFacts(),
#define OPCODE(op, its_class, its_shape, its_pipe, its_traits, ...) \
  OpcodeFacts{.name = #op,                                          \
              .opcode_class = ir::OpcodeClass::its_class,           \
              .shape = Shape::its_shape,                            \
              .pipe = Pipe::its_pipe,                               \
              .traits = its_traits,                                 \
              __VA_ARGS__},
#include "target/nvidia/sass/opcodes.def"
#undef OPCODE
};

}  // namespace warpsight::sass
