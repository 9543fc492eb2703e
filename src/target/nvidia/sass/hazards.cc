#include "target/nvidia/sass/hazards.h"

#include <bit>
#include <set>
#include <utility>

#include "ir/liveness.h"

namespace warpsight::sass {

namespace {

consteval uint8_t queue_of(Op opcode) { return std::ranges::find(queued_opcodes, opcode) - queued_opcodes.begin(); }

// From the fence on, the registers of the products after it are the tensor cores', even those that hold nothing yet.
ir::RegisterSet fenced_registers(const Program& program, uint32_t fence) {
  ir::RegisterSet registers;
  for (size_t index = fence + 1;
       index < program.details.size() && program.details[index].warpgroup != Detail::Warpgroup::fence; ++index) {
    if (program.details[index].warpgroup == Detail::Warpgroup::product)
      registers |= program.instructions[index].reads | program.instructions[index].writes;
  }
  return registers & general.all();
}

}  // namespace

ir::RegisterSet Hazards::unguarded() const {
  ir::RegisterSet all = unguarded_reads | unguarded_writes;
  for (const ir::RegisterSet& registers : queued_reads) all |= registers;
  return all;
}

ir::RegisterSet Hazards::any_pending() const {
  ir::RegisterSet all;
  for (const ir::RegisterSet& registers : pending) all |= registers;
  return all;
}

unsigned Hazards::wait_mask_for(const ir::RegisterSet& registers) const {
  unsigned mask = 0;
  for (unsigned scoreboard = 0; scoreboard < scoreboard_count; ++scoreboard) {
    if ((pending[scoreboard] & registers).any()) mask |= 1U << scoreboard;
  }
  return mask;
}

// A result can be announced by a scoreboard that is not its own. Of a run of loads or shuffles only the last has one,
// and an atomic's predicate comes with the scoreboard for its operands. So only the reader's own waits are known to do.
unsigned Hazards::wait_mask_to_read(const ir::RegisterSet& registers, unsigned awaited) const {
  const bool is_in_doubt = (registers & (unguarded_writes | (any_pending() & predicates.all()))).any();
  return wait_mask_for(registers & general.all()) | (is_in_doubt ? awaited : 0);
}

bool Hazards::merge(const Hazards& other) {
  bool grew = other.register_cap < register_cap;
  const auto add = [&](ir::RegisterSet& to, const ir::RegisterSet& more) {
    grew |= (more & ~to).any();
    to |= more;
  };
  for (unsigned scoreboard = 0; scoreboard < scoreboard_count; ++scoreboard) {
    add(pending[scoreboard], other.pending[scoreboard]);
  }
  for (size_t queue = 0; queue < queued_reads.size(); ++queue) add(queued_reads[queue], other.queued_reads[queue]);
  add(unguarded_reads, other.unguarded_reads);
  add(unguarded_writes, other.unguarded_writes);
  register_cap = std::min(register_cap, other.register_cap);
  return grew;
}

RegisterAnalysis::RegisterAnalysis(const Program& program)
    : program_(program),
      live_(ir::live_registers(program.instructions, program.graph)),
      at_block_start_(program.graph.blocks.size()) {
  for (const ir::Instruction& instruction : program.instructions) named_ |= instruction.reads | instruction.writes;
  std::set<uint32_t> work;
  for (uint32_t block = 0; block < program.graph.blocks.size(); ++block) {
    if (program.graph.blocks[block].reachable) work.insert(block);
  }
  while (!work.empty()) {
    const uint32_t index = work.extract(work.begin()).value();
    const ir::Block& block = program.graph.blocks[index];
    Hazards hazards = at_block_start_[index];
    for (uint32_t instruction = block.first; instruction < block.end; ++instruction) step(instruction, hazards);
    for (const uint32_t next : block.successors) {
      if (at_block_start_[next].merge(hazards)) work.insert(next);
    }
  }
  share_among_collectives();
}

// The lanes in a collective stretch bring the registers of whichever stretch they waited at.
void RegisterAnalysis::share_among_collectives() {
  ir::RegisterSet live;
  Hazards hazards;
  for (const bool gathering : {true, false}) {
    for (uint32_t index = 0; index < live_.size(); ++index) {
      if (!program_.instructions[index].collective) continue;
      Hazards& at_start = at_block_start_[program_.graph.block_of[index]];
      gathering ? live |= live_[index] : live_[index] |= live;
      gathering ? hazards.merge(at_start) : at_start.merge(hazards);
    }
  }
}

std::vector<Hazards> RegisterAnalysis::hazards_in(uint32_t block) const {
  const ir::Block& span = program_.graph.blocks[block];
  std::vector<Hazards> states = {at_block_start_[block]};
  states.reserve(span.end - span.first);
  for (uint32_t instruction = span.first; instruction < span.last(); ++instruction) {
    states.push_back(states.back());
    step(instruction, states.back());
  }
  return states;
}

void RegisterAnalysis::step(uint32_t instruction, Hazards& hazards) const {
  const ir::Instruction& effects = program_.instructions[instruction];
  const Detail& detail = program_.details[instruction];
  const uint64_t waits = detail.word.get(field::wait_mask);
  for (unsigned scoreboard = 0; scoreboard < scoreboard_count; ++scoreboard) {
    if ((waits >> scoreboard & 1) != 0) hazards.pending[scoreboard].reset();
  }
  const uint64_t on_write = detail.word.get(field::write_scoreboard);
  const uint64_t on_read = detail.word.get(field::read_scoreboard);
  // Whatever the kernel's own code does with a register, the compiler has shown to be safe by then. And a result
  // that has arrived shows that the older uses of its register are over, too.
  if (detail.fixed_latency || on_write < scoreboard_count) {
    hazards.unguarded_reads &= ~effects.overwrites;
    hazards.unguarded_writes &= ~effects.overwrites;
    for (ir::RegisterSet& registers : hazards.queued_reads) registers &= ~effects.overwrites;
  }
  if (detail.exact_operands) hazards.unguarded_writes &= ~effects.reads;
  if (detail.warpgroup == Detail::Warpgroup::fence) hazards.unguarded_writes |= fenced_registers(program_, instruction);
  // A request for more registers can fail, so the cap only ever falls.
  if (detail.register_cap) hazards.register_cap = std::min(hazards.register_cap, *detail.register_cap);

  static const ir::RegisterSet read_late = general.all();  // predicates are read at issue
  const ir::RegisterSet sources = effects.reads & read_late;
  if (on_write < scoreboard_count) {
    hazards.pending[on_write] |= effects.writes;
  } else if (!detail.fixed_latency) {
    hazards.unguarded_writes |= effects.writes;
  }
  if (const uint64_t guard = on_read < scoreboard_count ? on_read : on_write; guard < scoreboard_count) {
    hazards.pending[guard] |= sources;
    if (detail.queue && detail.word.get(field::guard) == always)
      hazards.pending[guard] |= std::exchange(hazards.queued_reads[*detail.queue], {});
    // Shared memory serves a warp in order, so a load's result shows that the stores before it are over.
    if (detail.queue == queue_of(Op::LDS) && detail.word.get(field::guard) == always && on_write < scoreboard_count)
      hazards.pending[on_write] |= std::exchange(hazards.queued_reads[queue_of(Op::STS)], {});
  } else if (detail.queue) {
    hazards.queued_reads[*detail.queue] |= sources & ~effects.writes;
  } else if (!detail.fixed_latency) {
    // An accumulator has been read by the time that it is written.
    hazards.unguarded_reads |= sources & ~effects.writes;
  }
}

Program with_every_access_guarded(Program program) {
  constexpr uint64_t cycles_to_raise = 2;
  const unsigned scoreboard = std::countr_one(program.counted_scoreboards);
  for (size_t index = 0; index < program.instructions.size() && scoreboard < scoreboard_count; ++index) {
    const ir::Instruction& instruction = program.instructions[index];
    const ir::OpcodeClass kind = instruction.opcode_class;
    Word& word = program.details[index].word;
    // The first instruction loads the stack pointer.
    if (index == 0 || program.details[index].fixed_latency ||
        (!is_load_or_store(kind) && kind != ir::OpcodeClass::atomic && kind != ir::OpcodeClass::texture))
      continue;
    const bool has_result = (instruction.writes & general.all()).any();
    const Field missing = has_result ? field::write_scoreboard : field::read_scoreboard;
    if (word.get(missing) != no_scoreboard || word.get(field::write_scoreboard) != no_scoreboard) continue;
    word.set(missing, scoreboard).set(field::stall, std::max(word.get(field::stall), cycles_to_raise));
    program.details[index].schedule = Schedule(word.get(field::control));
  }
  return program;
}

}  // namespace warpsight::sass
