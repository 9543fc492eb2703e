#include "target/nvidia/rewrite/steering.h"

#include <bit>

#include "base/text.h"
#include "ir/liveness.h"
#include "ir/ssa.h"
#include "target/nvidia/binary/parameters.h"
#include "target/nvidia/sass/opcodes.h"
#include "target/nvidia/sass/operands.h"
#include "target/nvidia/sass/operation.h"

namespace warpsight::rewrite {
namespace {

using ir::ValueId;

constexpr uint32_t slot_bytes = 8;
constexpr uint8_t bank_of_constants = 3;
constexpr uint8_t bank_of_variables = 4;
using sass::stack_pointer;
constexpr unsigned first_result_register = 4;  // of a call

// What an instruction is to an echo.
enum class EchoRole : uint8_t {
  arithmetic,
  steering,  // all of its operands must be the real ones
  global_load,
  global_store,  // atomics too
  generic_load,
  generic_store,
  copy_to_shared,
  shared,
  local,
  texture,
  bulk_load,
  bulk_effect,  // on global memory, or on a cache
  foreign,
  unknown,
};

EchoRole role_of_bulk(const sass::Instruction& native) {
  const bool to_global = native.starts_with(sass::Mod::G);
  if (native.opcode == sass::Op::UTMALDG || (native.opcode == sass::Op::UBLKCP && !to_global))
    return EchoRole::bulk_load;
  if (native.opcode == sass::Op::UTMACMDFLUSH) return EchoRole::steering;
  // A sum into another block's shared memory signals a barrier there, and a fenced tensor map was written here.
  const bool is_needed = native.opcode == sass::Op::UBLKRED
                             ? !to_global
                             : native.opcode == sass::Op::UTMACCTL && !native.has(sass::Mod::PF);
  return is_needed ? EchoRole::unknown : EchoRole::bulk_effect;
}

EchoRole role_of(const ir::Instruction& instruction, const sass::Instruction& native) {
  const ir::OpcodeClass kind = instruction.opcode_class;
  const sass::Op opcode = native.opcode;
  if (instruction.transfer == ir::Transfer::foreign_call) return EchoRole::foreign;
  if (opcode == sass::Op::LDGSTS) return EchoRole::copy_to_shared;
  if (kind == ir::OpcodeClass::async_copy) return role_of_bulk(native);
  if (opcode == sass::Op::CCTL) return EchoRole::bulk_effect;
  if (kind == ir::OpcodeClass::texture) return EchoRole::texture;
  // What is parked in Rpc is not followed.
  if (opcode == sass::Op::RPCMOV || native.facts().shape == sass::Shape::unknown ||
      native.facts().shape == sass::Shape::tensor_memory)
    return EchoRole::unknown;
  if (opcode == sass::Op::STAS || opcode == sass::Op::REDAS) return EchoRole::steering;
  if (opcode == sass::Op::LDG) return EchoRole::global_load;
  if (opcode == sass::Op::LD) return EchoRole::generic_load;
  if (opcode == sass::Op::STG || opcode == sass::Op::ATOMG || opcode == sass::Op::REDG) return EchoRole::global_store;
  if (opcode == sass::Op::ST || opcode == sass::Op::ATOM || opcode == sass::Op::RED) return EchoRole::generic_store;
  if (kind == ir::OpcodeClass::shared_memory || opcode == sass::Op::ATOMS) return EchoRole::shared;
  if (kind == ir::OpcodeClass::local_memory) return EchoRole::local;
  return kind == ir::OpcodeClass::control || kind == ir::OpcodeClass::synchronization ? EchoRole::steering
                                                                                      : EchoRole::arithmetic;
}

// The decoder gives a texture instruction more registers than it has. Its first two operands take the components
// that its last asks for, two each, starting with the second operand.
ir::RegisterSet texture_results(const sass::Instruction& native, const ir::RegisterSet& at_most) {
  if (native.opcode == sass::Op::SUST || native.opcode == sass::Op::SURED) return {};
  const std::vector<sass::Operand>& operands = native.operands;
  const auto is_register = [](const sass::Operand& one) { return !one.is_predicate() && one.registers().size() == 1; };
  if (native.is(sass::Op::SULD, sass::Op::SUATOM) || operands.size() < 3 || !is_register(operands[0]) ||
      !is_register(operands[1]))
    return at_most;
  const int components = std::popcount(native.last_number().value_or(15));
  return sass::general.range(operands[1].registers()[0].number, std::min(components, 2)) |
         sass::general.range(operands[0].registers()[0].number, std::max(components - 2, 0));
}

// printf is the one foreign function whose whole effect is known, and that the kernel can do without. An assertion
// that holds has none.
bool calls_only_printf(const binary::Cubin& cubin, const binary::Function& kernel, bool only_to_assert) {
  bool has_printf = false;
  for (const binary::Attribute& attribute : cubin.attributes(kernel)) {
    for (size_t word = 0; attribute.id == binary::attribute::externs && word < attribute.word_count(); ++word) {
      const std::string_view name = cubin.symbol(attribute.word(word)).name;
      if ((only_to_assert || name != "vprintf") && name != "__assertfail") return false;
      has_printf = true;
    }
  }
  // A function with a section of its own may be called through a pointer.
  return has_printf && std::ranges::all_of(cubin.functions(), &binary::Function::is_kernel);
}

class SteeringSlice {
 public:
  SteeringSlice(const binary::Cubin& cubin, const sass::Program& program, const std::vector<bool>* gone_in_trial)
      : cubin_(cubin),
        program_(program),
        gone_in_trial_(gone_in_trial),
        parameters_(binary::read_parameters(cubin, program.code.parts.front().function)),
        live_(ir::live_registers(program.instructions, program.graph)),
        values_(program.instructions, program.graph, program.nest, live_),
        is_value_needed_(values_.size()),
        is_needed_(program.instructions.size()) {
    plan_.steering_arguments.resize(parameters_.bytes);
    for (size_t at = 0; at < program.native.size(); ++at)
      roles_.push_back(role_of(program.instructions[at], program.native[at]));
    // A kernel loads the stack pointer, and makes its frame. Any further write is a callee's frame, or an alloca.
    const auto moves_it = [](const ir::Instruction& one) { return one.writes[sass::general[stack_pointer]]; };
    has_one_frame_ = program.code.parts.size() == 1 && std::ranges::count_if(program.instructions, moves_it) <= 2;
    for (const uint32_t block : ir::reverse_postorder(program.graph)) {
      for (uint32_t at = program.graph.blocks[block].first; at < program.graph.blocks[block].end; ++at)
        reachable_.push_back(at);
    }
  }

  Steering follow_all(std::span<const Probe> probes) {
    if (!is_trial()) find_stores_placed_by_atomics();
    for (const uint32_t at : reachable_) {
      if (!is_trial() || !(*gone_in_trial_)[at]) add_what_steers(at);
    }
    for (const Probe& probe : probes) {
      if (probe.reads_register()) add_probed_register(probe);
      if (probe.kind == Probe::Kind::part) add_probed_part(probe);
    }
    while (!to_follow_.empty()) {
      const ValueId id = to_follow_.back();
      to_follow_.pop_back();
      follow(id);
    }
    for (const uint32_t at : reachable_) keep_or_silence(at);
    return {std::move(plan_), std::move(is_needed_)};
  }

 private:
  bool is_trial() const { return gone_in_trial_ != nullptr; }

  void refuse(std::string_view why) {
    if (plan_.why_not.empty()) plan_.why_not = why;
  }

  void need(ValueId id) {
    if (is_value_needed_[id]) return;
    is_value_needed_[id] = true;
    to_follow_.push_back(id);
  }

  void need(uint32_t at, const ir::RegisterSet& registers) {
    for (const ir::Use& link : values_.uses_of(at)) {
      if (registers[link.through]) need(link.value);
    }
  }

  // The bytes of the arguments that an instruction reads. One that indexes them may read any.
  std::pair<uint32_t, uint32_t> arguments_read_by(uint32_t at) const {
    const ir::Instruction& instruction = program_.instructions[at];
    const sass::Instruction& native = program_.native[at];
    if (!native.reads_bank(0)) return {};
    const std::optional<sass::Source> constant = sass::constant_operand(native);
    if (!constant) return {0, parameters_.bytes};
    if (constant->number < parameters_.start) return {};
    uint32_t bytes = instruction.opcode_class == ir::OpcodeClass::fp64 || native.has(sass::Mod::WIDE) ? 8 : 4;
    if (instruction.opcode_class == ir::OpcodeClass::constant_memory) bytes = sass::bytes_of_a_lane(native);
    const uint32_t first = std::min(constant->number - parameters_.start, parameters_.bytes);
    return {first, std::min(first + bytes, parameters_.bytes)};
  }

  void need_whole(uint32_t at) {
    if (is_needed_[at]) return;
    is_needed_[at] = true;
    need(at, ~ir::RegisterSet());
    const auto [first, end] = arguments_read_by(at);
    std::fill_n(plan_.steering_arguments.begin() + first, end - first, true);
    // Until the loader has patched them, separately compiled instructions do not show which bank they read.
    const sass::Instruction& native = program_.native[at];
    plan_.needs_memory |=
        native.reads_bank(bank_of_constants) ||
        (native.operand_of(sass::Operand::Kind::constant) != nullptr && program_.code.parts.size() > 1);
  }

  // As in appending to a list. Such a store is switched off, so only its samples would show the wrong address.
  void find_stores_placed_by_atomics() {
    std::vector<bool> is_from_atomic(values_.size());
    const auto brings_it = [&](const ir::Use& link) -> bool { return is_from_atomic[link.value]; };
    const auto is_store = [&](uint32_t at) { return roles_[at] == EchoRole::global_store; };
    for (const uint32_t at : reachable_) {
      if (!is_store(at)) continue;
      for (auto [id, end] = values_.defs_of(at); id != end; ++id) is_from_atomic[id] = true;
    }
    for (bool grew = std::ranges::count(is_from_atomic, true) != 0; std::exchange(grew, false);) {
      for (ValueId id = 0; id < values_.size(); ++id) {
        if (is_from_atomic[id] || std::ranges::none_of(values_.inputs(values_[id]), brings_it)) continue;
        is_from_atomic[id] = true;
        grew = true;
      }
    }
    for (const uint32_t at : reachable_) {
      if (!is_store(at)) continue;
      for (const sass::MemoryAccess& access : sass::memory_accesses(program_.native[at])) {
        for (const ir::Use& link : values_.uses_of(at)) {
          if (access.registers.reads()[link.through] && brings_it(link)) plan_.misplaced.insert(at);
        }
      }
    }
  }

  void add_what_steers(uint32_t at) {
    const ir::Instruction& instruction = program_.instructions[at];
    if (instruction.guard && (!is_trial() || roles_[at] != EchoRole::arithmetic))
      need(values_.read(at, instruction.guard->reg));
    for (const sass::MemoryAccess& access : sass::memory_accesses(program_.native[at])) {
      if (!plan_.misplaced.contains(at)) need(at, access.registers.reads());
    }
    if (instruction.opcode_class == ir::OpcodeClass::constant_memory) need(at, instruction.reads);
    switch (roles_[at]) {
      case EchoRole::unknown:
        refuse(fmt::format("it has {}, whose effects are not known", sass::opcode_text(instruction.text)));
        break;
      case EchoRole::foreign:
        if (!calls_only_printf(cubin_, program_.code.parts.front().function, is_trial()) ||
            live_.at(at + 1)[sass::general[first_result_register]])
          refuse("it calls code that is not its own");
        break;
      case EchoRole::bulk_load: plan_.needs_memory = true; [[fallthrough]];
      case EchoRole::bulk_effect: need_whole(at); break;
      case EchoRole::texture:
        if (is_trial()) need_whole(at);
        break;
      case EchoRole::steering:
        // A call reads all that its callee does. What steers there is followed back from there.
        instruction.transfer == ir::Transfer::call ? need(at, instruction.reads) : need_whole(at);
        break;
      default:
        // A product of a warpgroup finds its operands by descriptors, and a wrong one is a fault.
        if (program_.details[at].warpgroup == sass::Detail::Warpgroup::product) need(at, sass::uniform.all());
    }
  }

  void add_probed_register(const Probe& probe) {
    if (!probe.after) return need(values_.read(probe.instruction, probe.operand));
    for (auto [id, end] = values_.defs_of(probe.instruction); id != end; ++id) need(id);
  }

  // The probe reads a tensor map even where the copy itself is switched off, so the map must still be there.
  void add_probed_part(const Probe& probe) {
    need(probe.instruction, sass::uniform.all());
    plan_.needs_memory |=
        program_.native[probe.instruction].is(sass::Op::UTMALDG, sass::Op::UTMASTG, sass::Op::UTMAREDG);
  }

  bool is_written_by_its_instruction(const ir::Value& value) const {
    const ir::RegisterSet& at_most = program_.instructions[value.at].writes;
    if (roles_[value.at] == EchoRole::texture) return texture_results(program_.native[value.at], at_most)[value.reg];
    return roles_[value.at] != EchoRole::bulk_load && roles_[value.at] != EchoRole::bulk_effect;
  }

  void follow(ValueId id) {
    const ir::Value& value = values_[id];
    if (value.kind != ir::Value::Kind::result) {
      for (const ir::Use& input : values_.inputs(value)) need(input.value);
    } else if (!is_written_by_its_instruction(value)) {
      need(values_.read(value.at, value.reg));
    } else {
      need_result_of(value.at);
    }
  }

  void need_result_of(uint32_t at) {
    if (program_.instructions[at].transfer == ir::Transfer::call) {
      is_needed_[at] = true;
      return need_callees();
    }
    if (is_needed_[at]) return;
    need_whole(at);
    switch (roles_[at]) {
      case EchoRole::global_store:
      case EchoRole::generic_store: return refuse("what its atomics return steers it");
      case EchoRole::texture: return refuse("what it reads from a texture or a surface steers it");
      case EchoRole::shared: return need_shared_memory();
      case EchoRole::local: return need_local_memory(at);
      case EchoRole::generic_load:
        need_shared_memory();
        need_local_memory(at);
        [[fallthrough]];
      case EchoRole::global_load:
        if (program_.native[at].has(sass::Mod::STRONG) || program_.native[at].has(sass::Mod::MMIO))
          refuse("what it polls steers it");
        return;
      default: return;
    }
  }

  // The chains do not lead from a call's results into its callee.
  void need_callees() {
    if (std::exchange(needs_callees_, true) || program_.code.routines.empty()) return;
    for (const uint32_t at : reachable_) {
      const ir::Instruction& instruction = program_.instructions[at];
      if (instruction.offset >= program_.code.routines.begin()->first && instruction.writes.any()) need_result_of(at);
    }
  }

  void need_shared_memory() {
    if (std::exchange(needs_shared_memory_, true)) return;
    for (const uint32_t at : reachable_) {
      const bool stores = roles_[at] == EchoRole::shared && !program_.native[at].is(sass::Op::LDS, sass::Op::LDSM);
      if (stores || roles_[at] == EchoRole::copy_to_shared) need_whole(at);
      if (roles_[at] == EchoRole::bulk_load || roles_[at] == EchoRole::generic_store)
        refuse("what it keeps in shared memory steers it, and may come from anywhere");
    }
  }

  // Spills are at fixed places on the stack, so a reload needs only the stores to its own.
  void need_local_memory(uint32_t load) {
    const auto fixed_place = [&](uint32_t at) -> std::optional<sass::MemoryAccess> {
      const std::vector<sass::MemoryAccess> accesses = sass::memory_accesses(program_.native[at]);
      const bool is_fixed = roles_[at] == EchoRole::local && accesses.size() == 1 && has_one_frame_ &&
                            accesses[0].registers.base.number == stack_pointer && !accesses[0].registers.uniform;
      return is_fixed ? std::optional(accesses[0]) : std::nullopt;
    };
    const std::optional<sass::MemoryAccess> read = fixed_place(load);
    for (const uint32_t at : reachable_) {
      if (roles_[at] == EchoRole::generic_store)
        refuse("what it keeps on its stack steers it, and may come from anywhere");
      if (program_.native[at].opcode != sass::Op::STL || is_needed_[at]) continue;
      const std::optional<sass::MemoryAccess> written = read ? fixed_place(at) : std::nullopt;
      if (!written || (written->offset < int64_t{read->offset} + read->bytes &&
                       read->offset < int64_t{written->offset} + written->bytes))
        need_whole(at);
    }
  }

  // From elsewhere than the arguments and the module's variables. A spilled one comes back in halves.
  bool may_bring_a_pointer(uint32_t at) const {
    const sass::Instruction& native = program_.native[at];
    const bool loads = roles_[at] != EchoRole::arithmetic ||
                       (native.reads_bank(bank_of_constants) &&
                        program_.instructions[at].opcode_class == ir::OpcodeClass::constant_memory);
    return roles_[at] == EchoRole::local || (loads && program_.instructions[at].writes.count() >= 2) ||
           (native.reads_bank(bank_of_constants) && native.has(sass::Mod::WIDE, sass::Mod::X));
  }

  // Back through arithmetic, but not through memory: a pointer that was loaded has no source.
  PointerSources sources_of(uint32_t access) const {
    std::set<uint32_t> slots;
    std::set<ValueId> seen;
    std::vector<ValueId> open;
    const std::vector<sass::MemoryAccess> accesses = sass::memory_accesses(program_.native[access]);
    for (const ir::Use& link : values_.uses_of(access)) {
      if (!accesses.empty() && accesses.back().registers.reads()[link.through]) open.push_back(link.value);
    }
    while (!open.empty()) {
      const ValueId id = open.back();
      open.pop_back();
      const ir::Value& value = values_[id];
      const bool is_predicate = (sass::predicates.all() | sass::uniform_predicates.all())[value.reg];
      if (is_predicate || !seen.insert(id).second) continue;
      if (value.kind == ir::Value::Kind::result && roles_[value.at] != EchoRole::arithmetic) {
        if (!is_written_by_its_instruction(value)) open.push_back(values_.read(value.at, value.reg));
        if (is_trial() && may_bring_a_pointer(value.at)) return {};
        continue;
      }
      if (is_trial() && value.kind == ir::Value::Kind::result && may_bring_a_pointer(value.at)) return {};
      for (const ir::Use& input : values_.inputs(value)) open.push_back(input.value);
      if (value.kind != ir::Value::Kind::result) continue;
      const auto [first, end] = arguments_read_by(value.at);
      for (uint32_t byte = first; byte < end; ++byte) slots.insert(byte / slot_bytes);
      if (program_.native[value.at].reads_bank(bank_of_variables)) slots.insert(module_variables);
    }
    return {slots.begin(), slots.end()};
  }

  void keep_or_silence(uint32_t at) {
    const std::optional<sass::Reach>& reach = program_.native[at].facts().reach;
    if (is_trial() && reach && (reach->direction != sass::Direction::load || roles_[at] == EchoRole::bulk_effect))
      refuse("it writes through a surface or a bulk copy, which could not be undone");
    switch (roles_[at]) {
      case EchoRole::global_load:
      case EchoRole::generic_load:
      case EchoRole::copy_to_shared:
        if (!is_needed_[at]) break;
        plan_.needs_memory = true;
        if (plan_.why_not.empty()) plan_.steering_reads.insert(sources_of(at));
        return;
      case EchoRole::global_store:
      case EchoRole::generic_store:
      case EchoRole::bulk_effect:
        if (is_trial() ? roles_[at] != EchoRole::bulk_effect
                       : may_be_steered_by_loads() && program_.native[at].opcode != sass::Op::CCTL)
          plan_.writes.insert(sources_of(at));
        break;
      case EchoRole::texture:
      case EchoRole::foreign: break;
      default: return;
    }
    plan_.silenced.push_back(at);
  }

  bool may_be_steered_by_loads() {
    if (!has_needed_load_) {
      has_needed_load_ = std::ranges::any_of(reachable_, [&](uint32_t at) {
        return is_needed_[at] && (roles_[at] == EchoRole::global_load || roles_[at] == EchoRole::generic_load ||
                                  roles_[at] == EchoRole::copy_to_shared);
      });
    }
    return *has_needed_load_ && plan_.why_not.empty();
  }

  const binary::Cubin& cubin_;
  const sass::Program& program_;
  const std::vector<bool>* gone_in_trial_;  // null for an echo
  binary::Parameters parameters_;
  std::vector<ir::RegisterSet> live_;
  ir::Values values_;
  std::vector<EchoRole> roles_;
  std::vector<uint32_t> reachable_;
  bool has_one_frame_ = false;

  std::vector<bool> is_value_needed_;
  std::vector<bool> is_needed_;  // the instruction, with all of its operands
  std::vector<ValueId> to_follow_;
  bool needs_shared_memory_ = false;
  bool needs_callees_ = false;
  std::optional<bool> has_needed_load_;
  EchoPlan plan_;
};

}  // namespace

Steering find_steering(const binary::Cubin& cubin, const sass::Program& program, std::span<const Probe> probes) {
  return SteeringSlice(cubin, program, nullptr).follow_all(probes);
}

Steering find_steering_of_trial(const binary::Cubin& cubin, const sass::Program& program,
                                const std::vector<bool>& is_gone) {
  return SteeringSlice(cubin, program, &is_gone).follow_all({});
}

}  // namespace warpsight::rewrite
