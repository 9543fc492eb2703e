// What is known of each opcode.
#pragma once

#include <cstdint>
#include <string_view>

namespace warpsight::sass {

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
  texture,
  unknown,  // taken to read and write far more than it names
};

struct Opcode {
  std::string_view opcode_class = "other";
  Shape shape = Shape::unknown;
  // Reads its operands at issue, and has its result after a fixed time. The rest go by scoreboards.
  bool fixed_latency = false;
};

Opcode look_up_opcode(std::string_view name);

}  // namespace warpsight::sass
