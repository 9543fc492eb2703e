#include "target/spirv/module.h"

#include <algorithm>

#include "base/text.h"
#include "target/spirv/grammar.h"

namespace warpsight::spirv {
namespace {

// The limit that the specification sets.
constexpr Id largest_bound = 4'194'303;

}  // namespace

bool is_spirv(Bytes bytes) { return bytes.size() >= 4 && read_at<uint32_t>(bytes, 0) == spv::MagicNumber; }

bool is_debug_set(std::string_view name) { return contains(name, "DebugInfo") || name == "SPIRV.debug"; }

uint32_t Instruction::word(size_t index) const {
  if (index >= words.size()) throw Error("corrupt SPIR-V: an instruction with opcode {} is too short", opcode());
  return words[index];
}

std::string_view Instruction::text(size_t first_word) const {
  word(first_word);
  return string_at({reinterpret_cast<const uint8_t*>(words.data()), words.size_bytes()}, first_word * 4);
}

Module::Module(Bytes bytes) {
  if (!is_spirv(bytes) || bytes.size() < header_words * 4) throw Error("this is not little-endian SPIR-V");
  if (bytes.size() > most_module_bytes) throw Error("a SPIR-V module is larger than 512 MiB");
  words_.resize(bytes.size() / 4);
  std::memcpy(words_.data(), bytes.data(), words_.size() * 4);
  if (bound() > largest_bound) throw Error("a SPIR-V module has more than {} ids", largest_bound);
  for (size_t at = header_words; at < words_.size();) {
    const size_t count = words_[at] >> spv::WordCountShift;
    if (count == 0 || count > words_.size() - at) throw Error("corrupt SPIR-V: no instruction at byte {}", at * 4);
    add(std::span(words_).subspan(at, count));
    at += count;
  }
  index();
}

void Module::add(std::span<const uint32_t> words) {
  Instruction instruction{words};
  if (const Opcode* known = find_opcode(instruction.opcode())) {
    if (known->has_type) instruction.type = instruction.word(1);
    if (known->has_result) instruction.result = instruction.word(known->has_type ? 2 : 1);
  } else if (words.size() > 1) {
    // An unknown instruction gives a value if it starts with a type, and is a type if it starts with a new id.
    const Instruction* first = find(words[1]);
    const Opcode* of_first = first == nullptr ? nullptr : find_opcode(first->opcode());
    const bool is_type = first != nullptr && (of_first ? of_first->name.starts_with("OpType") : first->type == 0);
    if (is_type && words.size() > 2 && find(words[2]) == nullptr && words[2] < bound()) {
      instruction.type = words[1];
      instruction.result = words[2];
    } else if (first == nullptr && words[1] < bound()) {
      instruction.result = words[1];
    }
  }
  if (instruction.result >= bound()) throw Error("corrupt SPIR-V: id {} is out of bounds", instruction.result);
  if (instruction.result != 0) definitions_[instruction.result] = instructions_.size();
  instructions_.push_back(instruction);
}

void Module::index() {
  preamble_size_ = std::ranges::find(instructions_, spv::OpFunction, &Instruction::opcode) - instructions_.begin();
  for (const Instruction& one : preamble()) {
    if (one.opcode() == spv::OpName) names_[one.word(1)] = one.text(2);
    if (one.opcode() == spv::OpDecorate) decorations_[{one.word(1), one.word(2)}] = &one;
  }
  const Instruction* start = nullptr;
  bool has_body = false;
  for (const Instruction& one : instructions().subspan(preamble_size_)) {
    has_body |= one.opcode() == spv::OpLabel;
    if (one.opcode() != spv::OpFunction && one.opcode() != spv::OpFunctionEnd) continue;
    if ((start == nullptr) != (one.opcode() == spv::OpFunction)) throw Error("corrupt SPIR-V: functions overlap");
    if (start != nullptr) functions_[start->result] = {start->result, {start, &one + 1}, has_body};
    start = start == nullptr ? &one : nullptr;
    has_body = false;
  }
  if (start != nullptr) throw Error("corrupt SPIR-V: its last function is cut short");
}

const Instruction* Module::find(Id id) const {
  const auto found = definitions_.find(id);
  return found == definitions_.end() ? nullptr : &instructions_[found->second];
}

const Instruction& Module::definition(Id id) const {
  const Instruction* found = find(id);
  if (found == nullptr) throw Error("corrupt SPIR-V: id {} is not defined", id);
  return *found;
}

const Instruction* Module::entry_point(std::string_view kernel) const {
  for (const Instruction& one : preamble()) {
    if (one.opcode() == spv::OpEntryPoint && one.word(1) == spv::ExecutionModelKernel && one.text(3) == kernel)
      return &one;
  }
  return nullptr;
}

const Instruction* Module::execution_mode(Id function, spv::ExecutionMode mode) const {
  for (const Instruction& one : preamble()) {
    if (one.opcode() == spv::OpExecutionMode && one.word(1) == function && one.word(2) == mode) return &one;
  }
  return nullptr;
}

const Instruction* Module::decoration(Id target, spv::Decoration kind) const {
  const auto found = decorations_.find({target, kind});
  return found == decorations_.end() ? nullptr : found->second;
}

std::string_view Module::linkage_name(Id id) const {
  const Instruction* linkage = decoration(id, spv::DecorationLinkageAttributes);
  return linkage == nullptr ? "" : linkage->text(3);
}

std::string_view Module::name(Id id) const {
  const auto found = names_.find(id);
  return !linkage_name(id).empty() || found == names_.end() ? linkage_name(id) : found->second;
}

bool Module::is_debug(const Instruction& instruction) const {
  // OpExtInstWithForwardRefsKHR, which only non-semantic sets may use.
  constexpr uint32_t with_forward_references = 4433;
  const uint32_t opcode = instruction.opcode();
  return opcode == spv::OpLine || opcode == spv::OpNoLine || opcode == with_forward_references ||
         (opcode == spv::OpExtInst && is_debug_set(set_of(instruction)));
}

}  // namespace warpsight::spirv
