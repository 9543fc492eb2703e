// Decoded code and probe requests in, code with probes out.
#pragma once

#include <span>

#include "target/nvidia/rewrite/probe.h"
#include "target/nvidia/sass/program.h"

namespace warpsight::rewrite {

// The cheapest means that probes may use. The dearer ones are fallbacks; asking for them is how they are tested.
enum class Means : uint8_t {
  uniform_registers,  // count in spare uniform registers, and add those to memory at the exit
  dead_registers,     // add to memory at once, through registers that hold nothing
  stack,              // the same, through registers that are saved on the stack meanwhile
};

struct RewrittenPart {
  binary::Function function;
  std::vector<sass::Word> words;
  std::vector<uint32_t> position;  // where in `words` each of the part's own instructions is
  // Where lanes must arrive to run each of them and the probes before it. The words before the first entrance only
  // branch to entrances.
  std::vector<uint32_t> entrance;
  // The loader fills in the counters' address: each of these sets its low half, and the next word the high half.
  std::vector<uint32_t> address_words;
  std::vector<uint32_t> added_exits;
  // From here to the end are the stretches of probes that seldom run. Each branches back to where it belongs.
  uint32_t annex = 0;
};

struct RewrittenKernel {
  std::vector<RewrittenPart> parts;
  ResultLayout results;
  uint32_t registers = 0;
  uint32_t added_stack_bytes = 0;
  uint32_t probes_in_registers = 0;
};

// `registers` is the kernel's own count. The result has passed the checker. A kernel that cannot be rewritten
// safely is an Error that says why.
RewrittenKernel rewrite_kernel(const sass::Program& program, uint32_t registers, std::span<const Probe> probes,
                               Means means = Means::uniform_registers, uint32_t most_rows_per_sm = 1);

}  // namespace warpsight::rewrite
