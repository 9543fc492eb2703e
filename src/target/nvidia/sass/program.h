// A kernel's code, decoded: what every analysis and the rewriter start from.
#pragma once

#include <optional>

#include "ir/loops.h"
#include "target/nvidia/binary/kernel_code.h"
#include "target/nvidia/sass/disassembler.h"
#include "target/nvidia/sass/instruction.h"
#include "target/nvidia/sass/word.h"

namespace warpsight::sass {

// Instructions with one of these opcodes read their operands in order, so ptxas gives only the last of a run a
// scoreboard.
inline constexpr std::array queued_opcodes = {Op::STS, Op::STSM,   Op::STG, Op::STL,
                                              Op::ST,  Op::LDGSTS, Op::LDS, Op::LDSM};

// What only SASS has, for each instruction.
struct Detail {
  Word word;  // 0 in a stored listing
  Schedule schedule;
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
  std::vector<ir::Instruction> instructions;
  std::vector<Instruction> native;
  std::vector<Detail> details;
  ir::Cfg graph;
  ir::LoopNest nest;
  // Scoreboards that the code counts down with DEPBAR, so that one more event on them would end a wait early.
  unsigned counted_scoreboards = 0;
  // Why the graph may be incomplete, or the code cannot be moved. Empty for nearly every kernel.
  std::string obstacle;
  // How often a warp ran each block, if a twin has counted that.
  std::vector<double> counted_frequencies;

  std::vector<double> block_frequencies() const {
    return counted_frequencies.empty() ? ir::estimate_frequencies(instructions, graph, nest) : counted_frequencies;
  }
};

// `parts` has the disassembly of each of the code's parts.
Program decode(binary::KernelCode code, std::vector<Disassembly> parts);
// A line of a listing that was stored. Without `control`, it is taken to stall for one cycle.
struct ListedLine {
  std::string text;
  std::optional<uint32_t> control;
};
// `code` has no parts, so the program can be analysed, but not rewritten.
Program decode_listing(binary::KernelCode code, std::vector<ListedLine> lines);
// Disassembles and decodes one kernel.
Program decode(binary::KernelCode code, const Disassembler& disassembler);

}  // namespace warpsight::sass
