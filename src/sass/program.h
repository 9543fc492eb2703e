// A kernel's code, decoded: what every analysis and the rewriter start from.
#pragma once

#include <optional>

#include "binary/kernel_code.h"
#include "flow/loops.h"
#include "sass/disassembler.h"
#include "sass/word.h"

namespace warpsight::sass {

// Instructions with one of these opcodes read their operands in order, so ptxas gives only the last of a run a
// scoreboard.
inline constexpr std::array<std::string_view, 8> queued_opcodes = {"STS", "STSM",   "STG", "STL",
                                                                   "ST",  "LDGSTS", "LDS", "LDSM"};

// What only SASS has, for each instruction.
struct Detail {
  Word word;
  // The offset that its distance field points at. An indirect branch or a return adds a register to that, so for
  // those it is the start of their section, and `anchored` is set.
  std::optional<uint32_t> pointee;
  std::optional<uint8_t> queue;  // index into queued_opcodes
  bool anchored = false;
  bool fixed_latency = false;
  bool exact_operands = false;  // its reads and writes are not merely upper bounds
  enum class Warpgroup : uint8_t { none, fence, product } warpgroup = Warpgroup::none;
  std::optional<uint32_t> register_cap;  // set by USETMAXREG
};

struct Program {
  binary::KernelCode code;  // points into the cubin, which must outlive it
  std::vector<flow::Instruction> instructions;
  std::vector<Detail> details;
  flow::Graph graph;
  flow::LoopNest nest;
  // Scoreboards that the code counts down with DEPBAR, so that one more event on them would end a wait early.
  unsigned counted_scoreboards = 0;
  // Why the graph may be incomplete, or the code cannot be moved. Empty for nearly every kernel.
  std::string obstacle;
};

// `parts` has the disassembly of each of the code's parts.
Program decode(binary::KernelCode code, std::vector<Disassembly> parts);
// Disassembles and decodes one kernel.
Program decode(binary::KernelCode code, const Disassembler& disassembler);

}  // namespace warpsight::sass
