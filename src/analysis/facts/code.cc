#include "analysis/facts/code.h"

#include "base/text.h"
#include "ir/liveness.h"

namespace warpsight::analysis {
namespace {

// A search that spreads further than this has stopped telling one cause from another.
constexpr size_t most_values_followed = 48;

void add_once(std::vector<uint32_t>& list, uint32_t member) {
  if (list.size() < most_values_followed && std::ranges::count(list, member) == 0) list.push_back(member);
}

}  // namespace

sass::Program decode_listing(const profile::Kernel& kernel) {
  binary::KernelCode code{.arch = device::Arch::parse(kernel.arch).value_or(device::Arch()),
                          .routines = kernel.listing.routines};
  for (const auto& [offset, target] : kernel.listing.declared.jumps)
    target == offset ? void(code.failed_asserts.insert(offset)) : code.branch_tables[offset].push_back(target);
  std::vector<sass::ListedLine> lines;
  for (const profile::Instruction& one : kernel.listing.instructions) {
    if (one.offset != lines.size() * binary::instruction_bytes) throw Error("its instructions are not in one piece");
    lines.push_back({one.text, one.control});
  }
  return sass::decode_listing(std::move(code), std::move(lines));
}

Code::Code(const profile::Kernel& kernel, const sass::Program& program)
    : kernel(kernel),
      program(program),
      graph(program.graph),
      nest(program.nest),
      arch(program.code.arch),
      live(ir::live_registers(program.instructions, graph)),
      values(program.instructions, graph, nest, live),
      dominators(ir::Dominators::of(graph)),
      post_dominators(ir::Dominators::post(graph)),
      order(ir::reverse_postorder(graph)),
      rare_(ir::find_rare_blocks(program.instructions, graph)),
      bodies_(nest.loops.size()),
      operations_(size()) {
  functions_.reserve(size());
  for (const sass::Instruction& one : program.native) functions_.push_back(sass::function_of(one));
  for (const uint32_t block : order) {
    for (std::optional<uint32_t> loop = nest.loop_of[block]; loop; loop = nest.loops[*loop].parent) {
      for (uint32_t at = graph.blocks[block].first; at < graph.blocks[block].end; ++at) bodies_[*loop].push_back(at);
    }
  }
  mark_argument_reductions();
}

// sinf and its kin have a slow path in line, for arguments past 105615. It has a loop, a local array and doubles.
void Code::mark_argument_reductions() {
  for (const uint32_t block : order) {
    if (const std::optional<uint32_t> parent = dominators.parent(block); parent && rare_[*parent]) rare_[block] = true;
    const uint32_t last = graph.blocks[block].last();
    const ir::Instruction& branch = (*this)[last];
    if (branch.transfer != ir::Transfer::branch || !branch.guard || branch.targets.size() != 1) continue;
    for (const uint32_t test : producers(values.read(last, branch.guard->reg))) {
      if (native(test).opcode != sass::Op::FSETP ||
          std::ranges::count(native(test).operands, 105615, &sass::Operand::real) == 0)
        continue;
      const bool true_if_large = native(test).has(sass::Mod::GE, sass::Mod::GT, sass::Mod::GEU, sass::Mod::GTU);
      const uint32_t slow = true_if_large != branch.guard->negated ? block_of(branch.targets.front()) : block + 1;
      if (slow < rare_.size() && !post_dominators.dominates(slow, block)) rare_[slow] = true;
    }
  }
}

const sass::Operation& Code::operation(uint32_t at) const {
  if (operations_[at] == nullptr) operations_[at] = &decoded_.emplace_back(sass::decode_operation(native(at)));
  return *operations_[at];
}

// A guarded write ends no life, so the count is held to what the compiler allocated.
uint32_t Code::live_registers(uint32_t at) const {
  static const ir::RegisterSet general = sass::general.all();
  return std::min<uint32_t>((live[at] & general).count(), kernel.resources.registers);
}

std::optional<uint32_t> Code::outermost_loop_of(uint32_t at) const {
  std::optional<uint32_t> loop = loop_of(at);
  while (loop && nest.loops[*loop].parent) loop = nest.loops[*loop].parent;
  return loop;
}

// The profile's loops were found with all of the kernel's jump tables, which an old profile does not keep.
bool Code::depends_on_timing(uint32_t loop) const {
  const std::optional<uint32_t> stored = kernel.listing.instructions[graph.blocks[nest.loops[loop].header].first].loop;
  return stored && kernel.listing.loops[*stored].timing_dependent;
}

bool Code::precedes(uint32_t earlier, uint32_t later) const {
  return block_of(earlier) == block_of(later) ? earlier < later
                                              : dominators.dominates(block_of(earlier), block_of(later));
}

std::vector<uint32_t> Code::blocks_until(uint32_t first, std::optional<uint32_t> stop) const {
  std::vector<uint32_t> found;
  std::vector<bool> seen(graph.blocks.size());
  const auto reach = [&](uint32_t block) {
    if (block != stop && !seen[block]) found.push_back(block);
    seen[block] = true;
  };
  reach(first);
  for (size_t next = 0; next < found.size();)
    std::ranges::for_each(graph.blocks[found[next++]].local_successors, reach);
  return found;
}

bool Code::is_copy(uint32_t at) const {
  return (native(at).is(sass::Op::MOV, sass::Op::UMOV, sass::Op::R2UR) || native(at).has(sass::Mod::MOV)) &&
         !values.uses_of(at).empty();
}

Indices Code::producers(ValueId value) const {
  Indices found;
  std::vector<ValueId> met = {value};
  for (size_t next = 0; next < met.size(); ++next) {
    const ir::Value& one = values[met[next]];
    if (one.kind == ir::Value::Kind::result && !is_copy(one.at)) {
      add_once(found, one.at);
      continue;
    }
    for (const ir::Use& input : values.inputs(one)) {
      const bool is_guard = values[input.value].reg >= sass::predicates.first && one.reg < sass::predicates.first;
      if (!is_guard) add_once(met, input.value);
    }
  }
  return found;
}

Indices Code::consumers(uint32_t at) const {
  Indices found;
  std::vector<ValueId> met;
  const auto add_results = [&](uint32_t of) {
    for (auto [value, end] = values.defs_of(of); value < end; ++value) add_once(met, value);
  };
  add_results(at);
  for (size_t next = 0; next < met.size(); ++next) {
    for (const ValueId carrier : values.carriers(met[next])) add_once(met, carrier);
    for (const uint32_t reader : values.users(met[next]))
      is_copy(reader) ? add_results(reader) : add_once(found, reader);
  }
  return found;
}

}  // namespace warpsight::analysis
