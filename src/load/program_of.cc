#include "load/program_of.h"

#include "base/text.h"
#include "sass/operation.h"

namespace warpsight::load {
namespace {

sass::Word word_of(const profile::Instruction& instruction, device::Arch arch, binary::KernelCode& code) {
  sass::Word word;
  word.set(sass::field::stall, 1)
      .set(sass::field::write_scoreboard, sass::no_scoreboard)
      .set(sass::field::read_scoreboard, sass::no_scoreboard);
  if (instruction.control) word.set(sass::field::control, *instruction.control);
  if (instruction.opcode_class != "control" && !contains(instruction.text, "WARPSYNC")) return word;
  const std::string_view last = std::string_view(instruction.text).substr(instruction.text.rfind(' ') + 1);
  if (last.starts_with("`(")) {
    binary::KernelCode::Reference& reference = code.references[instruction.offset];
    reference.name = last.substr(2, last.size() - 3);
    const auto listed = code.branch_tables.find(instruction.offset);
    if (listed != code.branch_tables.end()) reference.offset = listed->second.front();
  }
  // All sections are taken as one, so a distance to the start of one leads to offset 0.
  const bool anchored = sass::Mnemonic(instruction.text).is({"RET", "BRX", "BRXU"}) || contains(instruction.text, " R");
  const uint32_t target = anchored || !last.starts_with("0x") ? 0 : leading_number(last.substr(2), 16).value_or(0);
  return sass::with_distance(word, arch, int64_t{target} - instruction.offset - binary::instruction_bytes);
}

}  // namespace

sass::Program program_of(const profile::Kernel& kernel) {
  binary::KernelCode code{device::Arch::parse(kernel.arch).value_or(device::Arch())};
  code.routines = kernel.routines;
  for (const auto& [offset, target] : kernel.declared.jumps)
    target == offset ? void(code.failed_asserts.insert(offset)) : code.branch_tables[offset].push_back(target);
  std::vector<sass::Word> words;
  std::vector<sass::Disassembly> text(1);
  for (const profile::Instruction& instruction : kernel.instructions) {
    if (instruction.offset != words.size() * sizeof(sass::Word)) throw Error("its instructions are not in one piece");
    words.push_back(word_of(instruction, code.arch, code));
    text.front().lines.push_back(instruction.text);
  }
  code.parts.push_back({{}, 0, {reinterpret_cast<const uint8_t*>(words.data()), words.size() * sizeof(sass::Word)}});
  sass::Program program = sass::decode(std::move(code), std::move(text));
  program.code.parts.clear();
  return program;
}

}  // namespace warpsight::load
