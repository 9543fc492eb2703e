#include "target/nvidia/rewrite/readings.h"

#include "target/nvidia/rewrite/probe_code.h"

namespace warpsight::rewrite {
namespace {

bool is_in(const sass::RegisterFile& file, uint32_t reg) { return reg >= file.first && reg < file.first + file.size; }

bool passes(const Probe::Test& test, bool predicate) {
  const uint32_t bits = (predicate ? 1 : 0) & test.mask;
  switch (test.comparison) {
    case sass::Comparison::equal: return bits == test.value;
    case sass::Comparison::not_equal: return bits != test.value;
    case sass::Comparison::below: return bits < test.value;
    case sass::Comparison::at_least: return bits >= test.value;
    case sass::Comparison::below_signed: return static_cast<int32_t>(bits) < static_cast<int32_t>(test.value);
    case sass::Comparison::at_least_signed: break;
  }
  return static_cast<int32_t>(bits) >= static_cast<int32_t>(test.value);
}

}  // namespace

ir::RegisterSet readable_registers(const sass::Program& program, uint32_t instruction, bool after) {
  using enum ir::Transfer;
  const ir::Instruction& one = program.instructions[instruction];
  if (!program.details[instruction].exact_operands || one.transfer == call || one.transfer == foreign_call ||
      one.transfer == ret)
    return {};
  return (after ? one.writes : one.reads) &
         (sass::general.all() | sass::uniform.all() | sass::predicates.all() | sass::uniform_predicates.all());
}

bool lacks_scoreboard(const sass::Detail& detail) {
  return !detail.fixed_latency && detail.word.get(sass::field::write_scoreboard) == sass::no_scoreboard;
}

std::string why_unreadable(const sass::Program& program, const Probe& probe) {
  const ir::Instruction& instruction = program.instructions[probe.instruction];
  const sass::Instruction& native = program.native[probe.instruction];
  const sass::Condition guard = sass::guard_of(native);
  const size_t place = probe.instruction + (probe.after ? 1 : 0);
  if (probe.operand >= ir::RegisterSet().size() ||
      !readable_registers(program, probe.instruction, probe.after)[probe.operand])
    return "the register is not among the instruction's operands";
  if (probe.instruction == 0) return "the first instruction takes no such probe";
  if (instruction.opcode_class == ir::OpcodeClass::tensor)
    return "a probe cannot tell when the tensor cores are done with a register";
  if (place == program.instructions.size() || program.instructions[place].glued || instruction.collective ||
      program.instructions[place].collective || (probe.after && instruction.transfer != ir::Transfer::next))
    return "nothing may come between the instructions there";
  if (probe.after && (instruction.writes & guard.reads()).any()) return "the instruction overwrites its own guard";
  if (probe.after && lacks_scoreboard(program.details[probe.instruction]) && sass::memory_accesses(native).empty())
    return "nothing tells when the instruction's result arrives";
  if (guard.whole_warp && (probe.kind == Probe::Kind::value || is_in(sass::uniform_predicates, probe.operand)))
    return "the instruction has a uniform guard";
  return "";
}

// Leaves the lanes that pass in the scratch's predicate.
sass::Condition ProbeWriter::test(const Reading& reading, const Scratch& scratch) {
  const Probe::Test& test = reading.probe.test;
  const uint32_t reg = reading.probe.operand;
  sass::Condition passing{scratch.predicate, sass::P(), reading.guard.whole_warp};
  counted_.reset();
  if (reg >= sass::predicates.first) {
    const bool if_true = passes(test, true);
    sass::P tested = if_true ? sass::P() : !sass::P();
    if (if_true != passes(test, false) && is_in(sass::predicates, reg)) {
      tested = {reg - sass::predicates.first, !if_true};
    } else if (if_true != passes(test, false)) {
      tested = sass::P();
      passing.whole_warp = sass::UP{reg - sass::uniform_predicates.first, !if_true};
    }
    code_.both(scratch.predicate, reading.guard.first, tested);
    return passing;
  }
  sass::R bits = is_in(sass::general, reg) ? sass::R{reg} : scratch.pair;
  if (is_in(sass::uniform, reg)) code_.copy(bits, sass::UR{reg - sass::uniform.first});
  if (test.mask != ~0U) {
    code_.set(scratch.pair.next(), test.mask);
    code_.combine(scratch.pair, sass::P(), bits, scratch.pair.next(), sass::input_a & sass::input_b);
    bits = scratch.pair;
  }
  code_.compare(scratch.predicate, bits, test.comparison, test.value, reading.guard.first);
  return passing;
}

void ProbeWriter::count_where(const Reading& reading, const Scratch& scratch) {
  const Tally tally{reading.probe.kind, reading.counter, test(reading, scratch)};
  reading.counter.home == Counter::Home::memory ? add_to_memory({&tally, 1}, scratch) : count_in_registers({&tally, 1});
  counted_.reset();
}

// A value is sampled as if it were an address.
Sampling sampling_of(const Reading& reading) {
  const uint32_t reg = reading.probe.operand;
  Sampling sampling{{.condition = reading.guard}, reading.counter.column};
  if (is_in(sass::general, reg)) sampling.address.base = {reg};
  if (is_in(sass::uniform, reg)) sampling.address.uniform = sass::UR{reg - sass::uniform.first};
  return sampling;
}

Scratch::Need need_of(const Reading& reading) {
  const uint32_t reg = reading.probe.operand;
  const bool computes = is_in(sass::uniform, reg) || (is_in(sass::general, reg) && reading.probe.test.mask != ~0U);
  return computes || reading.counter.home == Counter::Home::memory ? Scratch::Need::pair : Scratch::Need::predicate;
}

}  // namespace warpsight::rewrite
