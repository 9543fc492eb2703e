#include "target/nvidia/sass/program.h"

#include "base/text.h"
#include "ir/uniformity.h"
#include "target/nvidia/sass/operands.h"

namespace warpsight::sass {
namespace {

using binary::instruction_bytes;
using ir::Transfer;

// The calling convention passes the stack pointer, arguments and the return address in these.
constexpr unsigned registers_passed_to_callee = 22;

bool has_predicate_condition(const Instruction& native) {
  return !native.operands.empty() && native.operands.front().is_predicate();
}

bool reads_block_index(const Instruction& native) {
  return native.special() >= Special::block_x && native.special() <= Special::block_z;
}

bool is_lane_dependent(const Instruction& native) {
  if (native.is(Op::S2R, Op::CS2R)) return !reads_block_index(native) && native.special() != Special::zero;
  // A load that must be fresh can be served in pieces, with another's store in between.
  return native.has(Mod::STRONG) || !native.has(same_in_lanes);
}

bool is_repeatable(const Instruction& native) {
  if (native.is(Op::S2UR, Op::CS2UR)) return reads_block_index(native);
  return !is_lane_dependent(native) && (native.has(repeatable) || native.is(Op::S2R, Op::CS2R));
}

// Only the data-centre chips have a double-precision pipe of fixed latency.
bool has_fixed_latency(const Instruction& native, uint32_t sm) {
  return native.has(fixed_latency) || (native.is(Op::R2UR) && sm >= 90) ||
         (native.facts().pipe == Pipe::fp64 && (sm == 80 || sm == 90 || sm == 100));
}

class Decoder {
 public:
  Decoder(binary::KernelCode code, size_t instructions) : size_(instructions * instruction_bytes) {
    if (instructions == 0) throw Error("it has no instructions");
    program_.code = std::move(code);
    program_.instructions.reserve(instructions);
    program_.native.reserve(instructions);
    program_.details.reserve(instructions);
  }

  // nvdisasm saw this code at some other offset, and before the loader had filled in functions' addresses.
  void add_disassembled(std::string text) {
    const uint32_t at = program_.instructions.size() * instruction_bytes;
    const binary::CodePart& part = code_.part_at(at);
    const auto word = read_at<Word>(part.bytes, at - part.base);
    add(parse(text), {word, Schedule(word.get(field::control))});
    std::optional<uint32_t> target = program_.details.back().pointee;
    constexpr Field lepc_distance{24, 32};
    if (program_.native.back().is(Op::LEPC)) target = at + instruction_bytes + word.get(lepc_distance);
    if (const auto reference = code_.references.find(at); reference != code_.references.end()) {
      text = with_target(std::move(text), fmt::format("`({})", reference->second.name));
    } else if (target) {
      text = with_target(std::move(text), fmt::format("{:#x}", *target));
    }
    program_.instructions.back().text = std::move(text);
  }

  void add_listed(ListedLine line) {
    Instruction native = parse(line.text);
    if (const uint32_t at = program_.instructions.size() * instruction_bytes;
        native.operand_of(Operand::Kind::symbol) != nullptr) {
      const auto listed = code_.branch_tables.find(at);
      program_.code.references[at] = {std::string(symbol_text(line.text))};
      if (listed != code_.branch_tables.end()) program_.code.references[at].offset = listed->second.front();
    }
    add(std::move(native), {.schedule = line.control ? Schedule(*line.control) : Schedule()});
    program_.instructions.back().text = std::move(line.text);
  }

  Program finish() {
    std::vector<uint32_t> routines;
    for (const auto& [start, name] : code_.routines) {
      if (start < size_) routines.push_back(start / instruction_bytes);
    }
    program_.graph = ir::build_cfg(program_.instructions, routines);
    program_.nest = ir::find_loops(program_.graph);
    ir::mark_uniform_transfers(program_.instructions, program_.graph, uniform.all() | uniform_predicates.all());
    return std::move(program_);
  }

 private:
  void add(Instruction parsed, Detail begun) {
    const Instruction& native = program_.native.emplace_back(std::move(parsed));
    Detail& detail = program_.details.emplace_back(begun);
    const Access access = register_access(native, code_.arch);
    ir::Instruction& instruction = program_.instructions.emplace_back(
        ir::Instruction{.offset = static_cast<uint32_t>(program_.instructions.size() * instruction_bytes),
                        .opcode_class = native.facts().opcode_class,
                        .reads = access.reads,
                        .writes = access.writes,
                        .overwrites = access.overwrites,
                        .lane_dependent = is_lane_dependent(native),
                        .repeatable = is_repeatable(native),
                        .glued = in_whole_sequence_,
                        .collective = in_collective_});
    for (const NamedRegister& named : native.guard ? native.guard->registers() : std::span<const NamedRegister>()) {
      if (!named.is_zero())
        instruction.guard = {static_cast<uint16_t>((*named.file)[named.number]), native.guard->inverted};
    }
    const Shape shape = native.facts().shape;
    detail.fixed_latency = has_fixed_latency(native, code_.arch.sm);
    if (const auto* queue = std::ranges::find(queued_opcodes, native.opcode); queue != queued_opcodes.end())
      detail.queue = queue - queued_opcodes.begin();
    if (shape == Shape::warpgroup_matrix) detail.warpgroup = Detail::Warpgroup::product;
    if (native.is(Op::WARPGROUP) && native.has(Mod::ARRIVE)) detail.warpgroup = Detail::Warpgroup::fence;
    detail.exact_operands = shape != Shape::unknown && shape != Shape::texture && shape != Shape::tensor_memory;
    if (native.is(Op::CALL)) in_whole_sequence_ = false;
    if (native.is(Op::ENDCOLLECTIVE)) in_collective_ = false;
    decode_transfer(native, instruction, detail);
    // A return address is formed from LEPC's own place and a fixed distance.
    if (native.is(Op::LEPC)) in_whole_sequence_ = true;
    // A register is parked where a lane that waits keeps its address, so a probe must not part the lanes meanwhile.
    if (native.is(Op::RPCMOV) && !native.operands.empty())
      in_whole_sequence_ = native.operands.front().register_count == 0;
    if (native.is(Op::USETMAXREG)) detail.register_cap = native.last_number().value_or(0);
    if (const Operand* counted = native.is(Op::DEPBAR) ? native.operand_of(Operand::Kind::scoreboard) : nullptr)
      program_.counted_scoreboards |= 1U << counted->integer;
    if (instruction.transfer != Transfer::next && (in_whole_sequence_ || (instruction.collective && in_collective_))) {
      obstruct("a branch inside a sequence that must stay whole");
    }
  }

  uint32_t offset() const { return program_.instructions.back().offset; }
  // A listing is taken as one section.
  uint32_t start_of_section(uint32_t at) const { return code_.parts.empty() ? 0 : code_.part_at(at).base; }

  void obstruct(std::string_view what) {
    if (program_.obstacle.empty()) program_.obstacle = fmt::format("{}, at offset {:#x}", what, offset());
  }

  void add_target(ir::Instruction& instruction, uint32_t target) {
    if (target >= size_ || target % instruction_bytes != 0) return obstruct("a branch out of the kernel");
    instruction.targets.push_back(target / instruction_bytes);
  }

  // An anchored distance leads back to the start of the section; any other leads to an instruction in it.
  void read_pointee(Detail& detail, bool anchored) {
    const uint32_t base = start_of_section(offset());
    const bool is_listed = code_.parts.empty();
    const int64_t size = is_listed ? size_ : std::ssize(code_.part_at(offset()).bytes);
    const int64_t inside = !is_listed
                               ? int64_t{offset()} + instruction_bytes + read_distance(detail.word, code_.arch) - base
                           : anchored ? 0
                                      : static_cast<uint32_t>(program_.native.back().last_number().value_or(0));
    if (inside < 0 || inside >= size || inside % instruction_bytes != 0 || (anchored && inside != 0))
      return obstruct("a branch out of its function");
    detail.pointee = base + inside;
    detail.anchored = anchored;
  }

  void add_direct_target(ir::Instruction& instruction, Detail& detail) {
    read_pointee(detail, false);
    if (detail.pointee) add_target(instruction, *detail.pointee);
  }

  void decode_call(const Instruction& native, ir::Instruction& instruction, Detail& detail) {
    const bool indirect = !native.operands.empty() && !native.operands.front().registers().empty();
    const auto reference = code_.references.find(offset());
    const std::optional<uint32_t> callee =
        reference == code_.references.end() ? std::nullopt : reference->second.offset;
    instruction.transfer = Transfer::call;
    instruction.uniform = !indirect && !instruction.conditional;
    if (callee) {
      add_target(instruction, *callee);
    } else if (native.has(Mod::ABS) || reference != code_.references.end()) {
      instruction.transfer = code_.failed_asserts.contains(offset()) ? Transfer::trap : Transfer::foreign_call;
      instruction.reads |= general.range(0, registers_passed_to_callee);
      instruction.unlikely = true;
    } else if (indirect) {
      read_pointee(detail, true);
      for (const auto& [start, name] : code_.routines) {
        if (start_of_section(start) == detail.pointee) add_target(instruction, start);
      }
      if (instruction.targets.empty()) obstruct("a call through a pointer whose targets are not listed");
    } else {
      add_direct_target(instruction, detail);
      // The compiler's own routines are the slow paths of division, square root and the like.
      const auto routine = code_.routines.find(detail.pointee.value_or(0));
      instruction.unlikely = routine != code_.routines.end() && contains(routine->second, "slowpath");
    }
  }

  void decode_transfer(const Instruction& native, ir::Instruction& instruction, Detail& detail) {
    const Op opcode = native.opcode;
    if (instruction.opcode_class != ir::OpcodeClass::control && opcode != Op::WARPSYNC) return;
    const bool guarded = native.guard.has_value();
    instruction.conditional = guarded || has_predicate_condition(native);
    if (opcode == Op::BRA) {
      const bool tests_convergence = native.has(Mod::DIV) || native.has(Mod::CONV);
      instruction.transfer = Transfer::branch;
      instruction.uniform = !instruction.conditional || (!guarded && native.has(Mod::U));
      instruction.conditional |= tests_convergence;
      instruction.unlikely = native.has(Mod::DIV);
      add_direct_target(instruction, detail);
    } else if (opcode == Op::BRX || opcode == Op::BRXU) {
      instruction.transfer = Transfer::branch;
      read_pointee(detail, true);
      const auto table = code_.branch_tables.find(offset());
      if (table == code_.branch_tables.end()) return obstruct("an indirect branch whose targets are not listed");
      for (const uint32_t target : table->second) add_target(instruction, target);
    } else if (opcode == Op::CALL) {
      decode_call(native, instruction, detail);
    } else if (opcode == Op::RET) {
      instruction.transfer = Transfer::ret;
      if (!native.has(Mod::ABS)) read_pointee(detail, true);
    } else if (opcode == Op::EXIT) {
      instruction.transfer = Transfer::exit;
    } else if (opcode == Op::KILL || (opcode == Op::BPT && native.has(Mod::TRAP))) {
      instruction.transfer = Transfer::trap;
    } else if (native.is(Op::JMP, Op::JMX, Op::JMXU)) {
      instruction.transfer = Transfer::trap;
      obstruct("a jump to an absolute address");
    } else if (opcode == Op::BSSY) {
      read_pointee(detail, false);
    } else if (opcode == Op::WARPSYNC && native.has(Mod::COLLECTIVE)) {
      read_pointee(detail, false);
      instruction.transfer = Transfer::regroup;
      in_collective_ = true;
    } else if (opcode != Op::BREAK && opcode != Op::BMOV && opcode != Op::BPT) {
      instruction.transfer = Transfer::regroup;
    }
  }

  Program program_;
  const binary::KernelCode& code_ = program_.code;
  const uint32_t size_;
  bool in_whole_sequence_ = false;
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
  Decoder decoder(std::move(code), text.size());
  for (std::string& line : text) decoder.add_disassembled(std::move(line));
  return decoder.finish();
}

Program decode_listing(binary::KernelCode code, std::vector<ListedLine> lines) {
  Decoder decoder(std::move(code), lines.size());
  for (ListedLine& line : lines) decoder.add_listed(std::move(line));
  return decoder.finish();
}

Program decode(binary::KernelCode code, const Disassembler& disassembler) {
  std::vector<Bytes> pieces(code.parts.size());
  std::ranges::transform(code.parts, pieces.begin(), &binary::CodePart::bytes);
  std::vector<Disassembly> parts = disassembler.disassemble(code.arch, pieces);
  return decode(std::move(code), std::move(parts));
}

}  // namespace warpsight::sass
