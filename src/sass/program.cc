#include "sass/program.h"

#include "base/text.h"
#include "flow/uniformity.h"
#include "sass/operands.h"

namespace warpsight::sass {
namespace {

using binary::instruction_bytes;
using flow::Transfer;

// The calling convention passes the stack pointer, arguments and the return address in these.
constexpr unsigned registers_passed_to_callee = 22;

bool has_predicate_condition(const Syntax& syntax) {
  return !syntax.operands.empty() && syntax.operands.front().is_predicate();
}

bool is_lane_dependent(const Syntax& syntax, const Opcode& opcode) {
  constexpr std::array<std::string_view, 8> pure_classes = {"integer",    "fp16",      "fp32",    "fp64",
                                                            "conversion", "predicate", "uniform", "constant_memory"};
  constexpr std::array<std::string_view, 7> pure_opcodes = {"MOV", "SEL", "PRMT", "MUFU", "VOTE", "LDG", "LDS"};
  if (syntax.opcode == "S2R" || syntax.opcode == "CS2R") {
    return syntax.operands.empty() ||
           !(syntax.operands.back().text.starts_with("SR_CTAID") || syntax.operands.back().text == "SRZ");
  }
  // A load that must be fresh can be served in pieces, with another's store in between.
  return syntax.opcode == "FSWZADD" || syntax.has("STRONG") ||
         std::ranges::count(pure_classes, opcode.opcode_class) + std::ranges::count(pure_opcodes, syntax.opcode) == 0;
}

bool is_repeatable(const Syntax& syntax, const Opcode& opcode) {
  if (syntax.opcode == "S2UR" || syntax.opcode == "CS2UR")
    return !syntax.operands.empty() && syntax.operands.back().text.starts_with("SR_CTAID");
  return !is_lane_dependent(syntax, opcode) && syntax.opcode != "VOTE" && syntax.opcode != "LDG" &&
         syntax.opcode != "LDS";
}

class Decoder {
 public:
  explicit Decoder(Program& program) : program_(program), code_(program.code) {}

  void add(std::string text) {
    const uint32_t offset = program_.instructions.size() * instruction_bytes;
    const binary::CodePart& part = code_.part_at(offset);
    flow::Instruction& instruction = program_.instructions.emplace_back();
    Detail& detail = program_.details.emplace_back();
    const Syntax syntax = parse_instruction(text);
    const Opcode opcode = look_up_opcode(syntax.opcode);
    const Access access = register_access(syntax, opcode, code_.arch);
    instruction.offset = offset;
    instruction.opcode_class = opcode.opcode_class;
    instruction.reads = access.reads;
    instruction.writes = access.writes;
    instruction.overwrites = access.overwrites;
    for (const NamedRegister& named : syntax.guard.registers) {
      if (named.number != named.file->size)
        instruction.guard = {static_cast<uint16_t>((*named.file)[named.number]), contains(syntax.guard.text, "!")};
    }
    instruction.lane_dependent = is_lane_dependent(syntax, opcode);
    instruction.repeatable = is_repeatable(syntax, opcode);
    instruction.glued = forming_return_address_;
    instruction.collective = in_collective_;
    detail.word = read_at<Word>(part.bytes, offset - part.base);
    // Only the data-centre chips have a double-precision pipe of fixed latency.
    const uint32_t sm = code_.arch.sm;
    detail.fixed_latency =
        opcode.fixed_latency || (opcode.opcode_class == "fp64" && (sm == 80 || sm == 90 || sm == 100));
    if (syntax.opcode == "R2UR" && sm >= 90) detail.fixed_latency = true;
    if (const auto* queue = std::ranges::find(queued_opcodes, syntax.opcode); queue != queued_opcodes.end())
      detail.queue = queue - queued_opcodes.begin();
    if (opcode.shape == Shape::warpgroup_matrix) detail.warpgroup = Detail::Warpgroup::product;
    if (syntax.opcode == "WARPGROUP" && syntax.has("ARRIVE")) detail.warpgroup = Detail::Warpgroup::fence;
    detail.exact_operands = opcode.shape != Shape::unknown && opcode.shape != Shape::texture;
    if (syntax.opcode == "CALL") forming_return_address_ = false;
    if (syntax.opcode == "ENDCOLLECTIVE") in_collective_ = false;
    decode_transfer(syntax, instruction, detail);
    decode_effects(syntax, detail);
    if (instruction.transfer != Transfer::next &&
        (forming_return_address_ || (instruction.collective && in_collective_))) {
      obstruct("a branch inside a sequence that must stay whole");
    }
    instruction.text = with_target_shown(std::move(text), offset, detail);
  }

 private:
  uint32_t offset() const { return program_.instructions.back().offset; }

  void obstruct(std::string_view what) {
    if (program_.obstacle.empty()) program_.obstacle = fmt::format("{}, at offset {:#x}", what, offset());
  }

  void add_target(flow::Instruction& instruction, uint32_t target) {
    if (target >= code_.size() || target % instruction_bytes != 0) return obstruct("a branch out of the kernel");
    instruction.targets.push_back(target / instruction_bytes);
  }

  // An anchored distance leads back to the start of the section; any other leads to an instruction in it.
  void read_pointee(Detail& detail, bool anchored) {
    const binary::CodePart& part = code_.part_at(offset());
    const int64_t inside = int64_t{offset()} + instruction_bytes + read_distance(detail.word, code_.arch) - part.base;
    if (inside < 0 || inside >= std::ssize(part.bytes) || inside % instruction_bytes != 0 ||
        (anchored && inside != 0)) {
      return obstruct("a branch out of its function");
    }
    detail.pointee = part.base + inside;
    detail.anchored = anchored;
  }

  void add_direct_target(flow::Instruction& instruction, Detail& detail) {
    read_pointee(detail, false);
    if (detail.pointee) add_target(instruction, *detail.pointee);
  }

  void decode_call(const Syntax& syntax, flow::Instruction& instruction, Detail& detail) {
    const bool indirect = !syntax.operands.empty() && !syntax.operands.front().registers.empty();
    const auto reference = code_.references.find(offset());
    const std::optional<uint32_t> callee =
        reference == code_.references.end() ? std::nullopt : reference->second.offset;
    instruction.transfer = Transfer::call;
    instruction.uniform = !indirect && !instruction.conditional;
    if (callee) {
      add_target(instruction, *callee);
    } else if (syntax.has("ABS") || reference != code_.references.end()) {
      instruction.transfer = code_.failed_asserts.contains(offset()) ? Transfer::trap : Transfer::foreign_call;
      instruction.reads |= general.range(0, registers_passed_to_callee);
      instruction.unlikely = true;
    } else if (indirect) {
      read_pointee(detail, true);
      for (const auto& [start, name] : code_.routines) {
        if (code_.part_at(start).base == detail.pointee) add_target(instruction, start);
      }
      if (instruction.targets.empty()) obstruct("a call through a pointer whose targets are not listed");
    } else {
      add_direct_target(instruction, detail);
      // The compiler's own routines are the slow paths of division, square root and the like.
      const auto routine = code_.routines.find(detail.pointee.value_or(0));
      instruction.unlikely = routine != code_.routines.end() && contains(routine->second, "slowpath");
    }
  }

  void decode_transfer(const Syntax& syntax, flow::Instruction& instruction, Detail& detail) {
    const std::string_view opcode = syntax.opcode;
    if (instruction.opcode_class != "control" && opcode != "WARPSYNC") return;
    const bool guarded = !syntax.guard.text.empty();
    instruction.conditional = guarded || has_predicate_condition(syntax);
    if (opcode == "BRA") {
      const bool tests_convergence = syntax.has("DIV") || syntax.has("CONV");
      instruction.transfer = Transfer::branch;
      instruction.uniform = !instruction.conditional || (!guarded && syntax.has("U"));
      instruction.conditional |= tests_convergence;
      instruction.unlikely = syntax.has("DIV");
      add_direct_target(instruction, detail);
    } else if (opcode == "BRX" || opcode == "BRXU") {
      instruction.transfer = Transfer::branch;
      read_pointee(detail, true);
      const auto table = code_.branch_tables.find(offset());
      if (table == code_.branch_tables.end()) return obstruct("an indirect branch whose targets are not listed");
      for (const uint32_t target : table->second) add_target(instruction, target);
    } else if (opcode == "CALL") {
      decode_call(syntax, instruction, detail);
    } else if (opcode == "RET") {
      instruction.transfer = Transfer::ret;
      if (!syntax.has("ABS")) read_pointee(detail, true);
    } else if (opcode == "EXIT") {
      instruction.transfer = Transfer::exit;
    } else if (opcode == "KILL" || (opcode == "BPT" && syntax.has("TRAP"))) {
      instruction.transfer = Transfer::trap;
    } else if (opcode.starts_with("JM")) {
      instruction.transfer = Transfer::trap;
      obstruct("a jump to an absolute address");
    } else if (opcode == "BSSY") {
      read_pointee(detail, false);
    } else if (opcode == "WARPSYNC" && syntax.has("COLLECTIVE")) {
      read_pointee(detail, false);
      instruction.transfer = Transfer::regroup;
      in_collective_ = true;
    } else if (opcode != "BREAK" && opcode != "BMOV" && opcode != "BPT") {
      instruction.transfer = Transfer::regroup;
    }
  }

  void decode_effects(const Syntax& syntax, Detail& detail) {
    const std::string_view last = syntax.operands.empty() ? "" : syntax.operands.back().text;
    // A return address is formed from LEPC's own place and a fixed distance.
    if (syntax.opcode == "LEPC") forming_return_address_ = true;
    if (syntax.opcode == "USETMAXREG") {
      detail.register_cap = last.starts_with("0x") ? leading_number(last.substr(2), 16).value_or(0) : 0;
    }
    if (syntax.opcode == "DEPBAR" && !syntax.operands.empty() && syntax.operands.front().text.starts_with("SB")) {
      program_.counted_scoreboards |= 1U << (leading_number(syntax.operands.front().text.substr(2)).value_or(0) % 8);
    }
  }

  // nvdisasm saw this code at some other offset, and before the loader had filled in functions' addresses.
  std::string with_target_shown(std::string text, uint32_t offset, const Detail& detail) const {
    const size_t last_operand = text.rfind(' ') + 1;
    if (last_operand == 0 || text.compare(last_operand, 2, "0x") != 0) return text;
    if (const auto reference = code_.references.find(offset); reference != code_.references.end()) {
      return text.replace(last_operand, text.npos, fmt::format("`({})", reference->second.name));
    }
    if (detail.pointee) return text.replace(last_operand, text.npos, fmt::format("{:#x}", *detail.pointee));
    if (!contains(text, "LEPC")) return text;
    constexpr Field lepc_distance{24, 32};
    return text.replace(last_operand, text.npos,
                        fmt::format("{:#x}", offset + instruction_bytes + detail.word.get(lepc_distance)));
  }

  Program& program_;
  const binary::KernelCode& code_;
  bool forming_return_address_ = false;
  bool in_collective_ = false;
};

}  // namespace

Program decode(binary::KernelCode code, std::vector<Disassembly> parts) {
  std::vector<std::string> text;
  for (Disassembly& part : parts) {
    if (!part.failure.empty()) throw Error("{}", part.failure);
    std::ranges::move(part.lines, std::back_inserter(text));
  }
  if (text.size() != code.size() / instruction_bytes) throw Error("the disassembly does not match the code");
  if (text.empty()) throw Error("it has no instructions");
  Program program;
  program.code = std::move(code);
  program.instructions.reserve(text.size());
  Decoder decoder(program);
  for (std::string& line : text) decoder.add(std::move(line));
  std::vector<uint32_t> routines;
  for (const auto& [start, name] : program.code.routines) {
    if (start < program.code.size()) routines.push_back(start / instruction_bytes);
  }
  program.graph = flow::build_graph(program.instructions, routines);
  program.nest = flow::find_loops(program.graph);
  flow::mark_uniform_transfers(program.instructions, program.graph, uniform.all() | uniform_predicates.all());
  return program;
}

Program decode(binary::KernelCode code, const Disassembler& disassembler) {
  std::vector<Bytes> pieces(code.parts.size());
  std::ranges::transform(code.parts, pieces.begin(), &binary::CodePart::bytes);
  std::vector<Disassembly> parts = disassembler.disassemble(code.arch, pieces);
  return decode(std::move(code), std::move(parts));
}

}  // namespace warpsight::sass
