// nvdisasm's text, through to the flow analyses. An input is an architecture's name, and then an instruction to a line.
#include "analysis/facts/code.h"
#include "base/text.h"
#include "fuzz/fuzz.h"
#include "ir/liveness.h"
#include "ir/ssa.h"
#include "target/nvidia/sass/hazards.h"
#include "target/nvidia/sass/memory_access.h"
#include "target/nvidia/sass/opcodes.h"
#include "target/nvidia/sass/operation.h"

namespace warpsight::fuzz {
namespace {

// The text stands in for what a cubin would declare: calls lead to routines, and a BRX to the offsets that it names.
profile::Kernel kernel_of(std::string_view input) {
  const std::vector<std::string_view> lines = split(input, '\n');
  std::string printed;
  for (size_t index = 1; index < lines.size(); ++index)
    printed += fmt::format("  /*{:04x}*/ {} ;\n", (index - 1) * binary::instruction_bytes, lines[index]);
  profile::Kernel kernel{.arch = std::string(lines.front())};
  for (const std::string& text : sass::parse_listing(printed)) {
    const uint32_t offset = kernel.listing.instructions.size() * binary::instruction_bytes;
    const sass::Instruction native = sass::parse(text);
    const sass::Op opcode = native.opcode;
    kernel.listing.instructions.push_back({offset, text, native.facts().opcode_class});
    kernel.listing.instructions.back().control = std::hash<std::string>()(text) % (1 << sass::field::control.width);
    for (const std::string_view word : split(text, ' ')) {
      const uint32_t target = word.starts_with("0x") ? leading_number(word.substr(2), 16).value_or(0) : 0;
      if (target != 0 && opcode == sass::Op::CALL && !contains(text, ".JUMP"))
        kernel.listing.routines[target] = "routine";
      if (target != 0 && opcode == sass::Op::BRX) kernel.listing.declared.jumps.emplace(offset, target);
    }
  }
  return kernel;
}

void read_disassembly(Bytes input) {
  sass::parse_listing(as_text(input));
  const sass::Program program = analysis::decode_listing(kernel_of(as_text(input)));
  const std::vector<ir::RegisterSet> live = ir::live_registers(program.instructions, program.graph);
  const ir::Values values(program.instructions, program.graph, program.nest, live);
  ir::estimate_frequencies(program.instructions, program.graph, program.nest);
  ir::find_rare_blocks(program.instructions, program.graph);
  const sass::RegisterAnalysis registers(program);
  registers.hazards_in(program.graph.blocks.size() - 1);
  Random random(input.size());
  for (const ir::Instruction& one : program.instructions) {
    const sass::Instruction native = sass::parse(one.text);
    sass::memory_accesses(native);
    sass::transfer_condition(native);
    sass::jump_register(native);
    sass::LaneInputs inputs{{}, {random() % 2 == 0, random() % 2 == 0, random() % 2 == 0}};
    for (uint64_t& source : inputs.sources) source = other_number(0, random);
    sass::compute(sass::decode_operation(sass::parse(one.text)), inputs);
  }
}

// Whole lines and whole words move, and branches get other targets.
void mutate_disassembly(Buffer& input, Random& random) {
  std::vector<std::string_view> lines = split(as_text(input), '\n');
  const std::string_view other = any_of(lines, random);
  std::string_view& chosen = any_of(lines, random);
  const std::string target = fmt::format("{:#x}", random() % lines.size() * binary::instruction_bytes);
  constexpr std::array transfers = {"BRA ",        "@P0 BRA ", "CALL.REL ", "CALL.REL.JUMP ",
                                    "@P1 BRX R2 ", "RET.REL ", "@P0 EXIT ", "WARPSYNC.COLLECTIVE R0, "};
  std::string text(chosen);
  const size_t how = random() % 6;
  if (how == 0) text = other;
  if (how == 1) text = any_of(transfers, random) + target;
  if (how == 2) text = text.substr(0, random() % (text.size() + 1)).append(other.substr(other.find(' ') + 1));
  if (how == 3) return change_bytes(input, 64);
  if (how > 3) {
    Buffer line(text.begin(), text.end());
    change_bytes(line, 16);
    text = as_text(line);
  }
  const auto start = input.begin() + (chosen.data() - as_text(input).data());
  input.insert(input.erase(start, start + chosen.size()), text.begin(), text.end());
}

}  // namespace

const Reader disassembly = {read_disassembly, mutate_disassembly};

}  // namespace warpsight::fuzz
