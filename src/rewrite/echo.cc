#include "rewrite/echo.h"

#include <bit>

#include "base/text.h"
#include "binary/parameters.h"
#include "flow/liveness.h"
#include "flow/values.h"
#include "sass/opcodes.h"
#include "sass/operands.h"
#include "sass/operation.h"

namespace warpsight::rewrite {
namespace {

using flow::ValueId;

constexpr uint32_t slot_bytes = 8;
constexpr uint8_t bank_of_constants = 3;
constexpr uint8_t bank_of_variables = 4;
constexpr unsigned stack_pointer = 1;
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

EchoRole role_of_bulk(const sass::Syntax& syntax) {
  const bool to_global = !syntax.modifiers.empty() && syntax.modifiers.front() == "G";
  if (syntax.opcode == "UTMALDG" || (syntax.opcode == "UBLKCP" && !to_global)) return EchoRole::bulk_load;
  if (syntax.opcode == "UTMACMDFLUSH") return EchoRole::steering;
  // A sum into another block's shared memory signals a barrier there, and a fenced tensor map was written here.
  const bool is_needed = syntax.opcode == "UBLKRED" ? !to_global : syntax.opcode == "UTMACCTL" && !syntax.has("PF");
  return is_needed ? EchoRole::unknown : EchoRole::bulk_effect;
}

EchoRole role_of(const flow::Instruction& instruction, const sass::Syntax& syntax) {
  const std::string_view kind = instruction.opcode_class;
  const std::string_view opcode = syntax.opcode;
  if (instruction.transfer == flow::Transfer::foreign_call) return EchoRole::foreign;
  if (opcode == "LDGSTS") return EchoRole::copy_to_shared;
  if (kind == "async_copy") return role_of_bulk(syntax);
  if (opcode == "CCTL") return EchoRole::bulk_effect;
  if (kind == "texture") return EchoRole::texture;
  if (sass::look_up_opcode(opcode).shape == sass::Shape::unknown) return EchoRole::unknown;
  if (opcode == "STAS" || opcode == "REDAS") return EchoRole::steering;
  if (opcode == "LDG") return EchoRole::global_load;
  if (opcode == "LD") return EchoRole::generic_load;
  if (opcode == "STG" || opcode == "ATOMG" || opcode == "REDG") return EchoRole::global_store;
  if (opcode == "ST" || opcode == "ATOM" || opcode == "RED") return EchoRole::generic_store;
  if (kind == "shared_memory" || opcode == "ATOMS") return EchoRole::shared;
  if (kind == "local_memory") return EchoRole::local;
  return kind == "control" || kind == "synchronization" ? EchoRole::steering : EchoRole::arithmetic;
}

// The decoder gives a texture instruction more registers than it has. Its first two operands take the components
// that its last asks for, two each, starting with the second operand.
flow::RegisterSet texture_results(const sass::Syntax& syntax, const flow::RegisterSet& at_most) {
  if (syntax.opcode == "SUST" || syntax.opcode == "SURED") return {};
  const std::vector<sass::Operand>& operands = syntax.operands;
  const auto is_register = [](const sass::Operand& one) { return !one.is_predicate() && one.registers.size() == 1; };
  if (syntax.opcode.starts_with("SU") || operands.size() < 3 || !is_register(operands[0]) || !is_register(operands[1]))
    return at_most;
  const std::string_view last = operands.back().text;
  const int components = last.starts_with("0x") ? std::popcount(leading_number(last.substr(2), 16).value_or(15)) : 4;
  return sass::general.range(operands[1].registers[0].number, std::min(components, 2)) |
         sass::general.range(operands[0].registers[0].number, std::max(components - 2, 0));
}

// printf is the one foreign function whose whole effect is known, and that the kernel can do without.
bool calls_only_printf(const binary::Cubin& cubin, const binary::Function& kernel) {
  bool has_printf = false;
  for (const binary::Attribute& attribute : cubin.attributes(kernel)) {
    for (size_t word = 0; attribute.id == binary::attribute::externs && word < attribute.word_count(); ++word) {
      const std::string_view name = cubin.symbol(attribute.word(word)).name;
      if (name != "vprintf" && name != "__assertfail") return false;
      has_printf = true;
    }
  }
  // A function with a section of its own may be called through a pointer.
  return has_printf && std::ranges::all_of(cubin.functions(), &binary::Function::is_kernel);
}

class SteeringSlice {
 public:
  SteeringSlice(const binary::Cubin& cubin, const sass::Program& program)
      : cubin_(cubin),
        program_(program),
        parameters_(binary::read_parameters(cubin, program.code.parts.front().function)),
        live_(flow::live_registers(program.instructions, program.graph)),
        values_(program.instructions, program.graph, program.nest, live_),
        is_value_needed_(values_.size()),
        is_needed_(program.instructions.size()) {
    plan_.steering_arguments.resize(parameters_.bytes);
    for (const flow::Instruction& instruction : program.instructions) {
      const sass::Syntax& syntax = syntax_.emplace_back(sass::parse_instruction(instruction.text));
      roles_.push_back(role_of(instruction, syntax));
    }
    // A kernel loads the stack pointer, and makes its frame. Any further write is a callee's frame, or an alloca.
    const auto moves_it = [](const flow::Instruction& one) { return one.writes[sass::general[stack_pointer]]; };
    has_one_frame_ = program.code.parts.size() == 1 && std::ranges::count_if(program.instructions, moves_it) <= 2;
    for (const uint32_t block : flow::reverse_postorder(program.graph)) {
      for (uint32_t at = program.graph.blocks[block].first; at < program.graph.blocks[block].end; ++at)
        reachable_.push_back(at);
    }
  }

  EchoPlan plan(std::span<const Probe> probes) {
    find_stores_placed_by_atomics();
    for (const uint32_t at : reachable_) add_what_steers(at);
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
    return std::move(plan_);
  }

 private:
  void refuse(std::string_view why) {
    if (plan_.why_not.empty()) plan_.why_not = why;
  }

  void need(ValueId id) {
    if (is_value_needed_[id]) return;
    is_value_needed_[id] = true;
    to_follow_.push_back(id);
  }

  void need(uint32_t at, const flow::RegisterSet& registers) {
    for (const flow::Link& link : values_.reads_of(at)) {
      if (registers[link.through]) need(link.value);
    }
  }

  // The bytes of the arguments that an instruction reads. One that indexes them may read any.
  std::pair<uint32_t, uint32_t> arguments_read_by(uint32_t at) const {
    const flow::Instruction& instruction = program_.instructions[at];
    if (!contains(instruction.text, "c[0x0]")) return {};
    const std::optional<sass::Source> constant = sass::constant_operand(instruction.text);
    if (!constant) return {0, parameters_.bytes};
    if (constant->number < parameters_.start) return {};
    const sass::Syntax& syntax = syntax_[at];
    uint32_t bytes = instruction.opcode_class == "fp64" || syntax.has("WIDE") ? 8 : 4;
    if (instruction.opcode_class == "constant_memory") bytes = 4 * sass::data_registers(syntax);
    if (instruction.opcode_class == "constant_memory" && (syntax.has("U8") || syntax.has("S8"))) bytes = 1;
    if (instruction.opcode_class == "constant_memory" && (syntax.has("U16") || syntax.has("S16"))) bytes = 2;
    const uint32_t first = std::min(constant->number - parameters_.start, parameters_.bytes);
    return {first, std::min(first + bytes, parameters_.bytes)};
  }

  void need_whole(uint32_t at) {
    if (is_needed_[at]) return;
    is_needed_[at] = true;
    need(at, ~flow::RegisterSet());
    const auto [first, end] = arguments_read_by(at);
    std::fill_n(plan_.steering_arguments.begin() + first, end - first, true);
    // Until the loader has patched them, separately compiled instructions do not show which bank they read.
    const std::string& text = program_.instructions[at].text;
    plan_.needs_memory |= contains(text, fmt::format("c[{:#x}]", bank_of_constants)) ||
                          (contains(text, "c[0x") && program_.code.parts.size() > 1);
  }

  // As in appending to a list. Such a store is switched off, so only its samples would show the wrong address.
  void find_stores_placed_by_atomics() {
    std::vector<bool> is_from_atomic(values_.size());
    const auto brings_it = [&](const flow::Link& link) -> bool { return is_from_atomic[link.value]; };
    const auto is_store = [&](uint32_t at) { return roles_[at] == EchoRole::global_store; };
    for (const uint32_t at : reachable_) {
      if (!is_store(at)) continue;
      for (auto [id, end] = values_.results_of(at); id != end; ++id) is_from_atomic[id] = true;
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
      for (const sass::MemoryAccess& access : sass::memory_accesses(syntax_[at])) {
        for (const flow::Link& link : values_.reads_of(at)) {
          if (access.registers.reads()[link.through] && brings_it(link)) plan_.misplaced.insert(at);
        }
      }
    }
  }

  void add_what_steers(uint32_t at) {
    const flow::Instruction& instruction = program_.instructions[at];
    if (instruction.guard) need(values_.read(at, instruction.guard->reg));
    for (const sass::MemoryAccess& access : sass::memory_accesses(syntax_[at])) {
      if (!plan_.misplaced.contains(at)) need(at, access.registers.reads());
    }
    if (instruction.opcode_class == "constant_memory") need(at, instruction.reads);
    switch (roles_[at]) {
      case EchoRole::unknown: refuse(fmt::format("it has {}, whose effects are not known", syntax_[at].opcode)); break;
      case EchoRole::foreign:
        if (!calls_only_printf(cubin_, program_.code.parts.front().function) ||
            live_.at(at + 1)[sass::general[first_result_register]])
          refuse("it calls code that is not its own");
        break;
      case EchoRole::bulk_load: plan_.needs_memory = true; [[fallthrough]];
      case EchoRole::bulk_effect: need_whole(at); break;
      case EchoRole::steering:
        // A call reads all that its callee does. What steers there is followed back from there.
        instruction.transfer == flow::Transfer::call ? need(at, instruction.reads) : need_whole(at);
        break;
      default:
        // A product of a warpgroup finds its operands by descriptors, and a wrong one is a fault.
        if (program_.details[at].warpgroup == sass::Detail::Warpgroup::product) need(at, sass::uniform.all());
    }
  }

  void add_probed_register(const Probe& probe) {
    if (!probe.after) return need(values_.read(probe.instruction, probe.operand));
    for (auto [id, end] = values_.results_of(probe.instruction); id != end; ++id) need(id);
  }

  // The probe reads a tensor map even where the copy itself is switched off, so the map must still be there.
  void add_probed_part(const Probe& probe) {
    need(probe.instruction, sass::uniform.all());
    plan_.needs_memory |= syntax_[probe.instruction].opcode.starts_with("UTMA");
  }

  bool is_written_by_its_instruction(const flow::Value& value) const {
    const flow::RegisterSet& at_most = program_.instructions[value.at].writes;
    if (roles_[value.at] == EchoRole::texture) return texture_results(syntax_[value.at], at_most)[value.reg];
    return roles_[value.at] != EchoRole::bulk_load && roles_[value.at] != EchoRole::bulk_effect;
  }

  void follow(ValueId id) {
    const flow::Value& value = values_[id];
    if (value.kind != flow::Value::Kind::result) {
      for (const flow::Link& input : values_.inputs(value)) need(input.value);
    } else if (!is_written_by_its_instruction(value)) {
      need(values_.read(value.at, value.reg));
    } else {
      need_result_of(value.at);
    }
  }

  void need_result_of(uint32_t at) {
    if (program_.instructions[at].transfer == flow::Transfer::call) return need_callees();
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
        if (syntax_[at].has("STRONG") || syntax_[at].has("MMIO")) refuse("what it polls steers it");
        return;
      default: return;
    }
  }

  // The chains do not lead from a call's results into its callee.
  void need_callees() {
    if (std::exchange(needs_callees_, true) || program_.code.routines.empty()) return;
    for (const uint32_t at : reachable_) {
      const flow::Instruction& instruction = program_.instructions[at];
      if (instruction.offset >= program_.code.routines.begin()->first && instruction.writes.any()) need_result_of(at);
    }
  }

  void need_shared_memory() {
    if (std::exchange(needs_shared_memory_, true)) return;
    for (const uint32_t at : reachable_) {
      const bool stores = roles_[at] == EchoRole::shared && !syntax_[at].opcode.starts_with("LD");
      if (stores || roles_[at] == EchoRole::copy_to_shared) need_whole(at);
      if (roles_[at] == EchoRole::bulk_load || roles_[at] == EchoRole::generic_store)
        refuse("what it keeps in shared memory steers it, and may come from anywhere");
    }
  }

  // Spills are at fixed places on the stack, so a reload needs only the stores to its own.
  void need_local_memory(uint32_t load) {
    const auto fixed_place = [&](uint32_t at) -> std::optional<sass::MemoryAccess> {
      const std::vector<sass::MemoryAccess> accesses = sass::memory_accesses(syntax_[at]);
      const bool is_fixed = roles_[at] == EchoRole::local && accesses.size() == 1 && has_one_frame_ &&
                            accesses[0].registers.base.number == stack_pointer && !accesses[0].registers.uniform;
      return is_fixed ? std::optional(accesses[0]) : std::nullopt;
    };
    const std::optional<sass::MemoryAccess> read = fixed_place(load);
    for (const uint32_t at : reachable_) {
      if (roles_[at] == EchoRole::generic_store)
        refuse("what it keeps on its stack steers it, and may come from anywhere");
      if (syntax_[at].opcode != "STL" || is_needed_[at]) continue;
      const std::optional<sass::MemoryAccess> written = read ? fixed_place(at) : std::nullopt;
      if (!written || (written->offset < int64_t{read->offset} + read->bytes &&
                       read->offset < int64_t{written->offset} + written->bytes))
        need_whole(at);
    }
  }

  // Back through arithmetic, but not through memory: a pointer that was loaded has no source.
  PointerSources sources_of(uint32_t access) const {
    std::set<uint32_t> slots;
    std::set<ValueId> seen;
    std::vector<ValueId> open;
    const std::vector<sass::MemoryAccess> accesses = sass::memory_accesses(syntax_[access]);
    for (const flow::Link& link : values_.reads_of(access)) {
      if (!accesses.empty() && accesses.back().registers.reads()[link.through]) open.push_back(link.value);
    }
    while (!open.empty()) {
      const ValueId id = open.back();
      open.pop_back();
      const flow::Value& value = values_[id];
      const bool is_predicate = (sass::predicates.all() | sass::uniform_predicates.all())[value.reg];
      if (is_predicate || !seen.insert(id).second) continue;
      if (value.kind == flow::Value::Kind::result && roles_[value.at] != EchoRole::arithmetic) {
        if (!is_written_by_its_instruction(value)) open.push_back(values_.read(value.at, value.reg));
        continue;
      }
      for (const flow::Link& input : values_.inputs(value)) open.push_back(input.value);
      if (value.kind != flow::Value::Kind::result) continue;
      const auto [first, end] = arguments_read_by(value.at);
      for (uint32_t byte = first; byte < end; ++byte) slots.insert(byte / slot_bytes);
      if (contains(program_.instructions[value.at].text, fmt::format("c[{:#x}]", bank_of_variables)))
        slots.insert(module_variables);
    }
    return {slots.begin(), slots.end()};
  }

  void keep_or_silence(uint32_t at) {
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
        if (may_be_steered_by_loads() && syntax_[at].opcode != "CCTL") plan_.writes.insert(sources_of(at));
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
  binary::Parameters parameters_;
  std::vector<flow::RegisterSet> live_;
  flow::Values values_;
  std::vector<sass::Syntax> syntax_;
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

EchoPlan plan_echo(const binary::Cubin& cubin, const sass::Program& program, std::span<const Probe> probes) {
  return SteeringSlice(cubin, program).plan(probes);
}

Buffer silence(Buffer twin_image, const RewrittenKernel& twin, std::span<const uint32_t> instructions) {
  const binary::Cubin image(twin_image);
  size_t first = 0;
  for (const RewrittenPart& part : twin.parts) {
    const auto function = std::ranges::find(image.functions(), part.function.name, &binary::Function::name);
    if (function == image.functions().end()) throw Error("its twin lacks {}", part.function.name);
    const uint64_t code = image.elf().section(function->section).header.sh_offset;
    for (const uint32_t at : instructions) {
      if (at < first || at >= first + part.position.size()) continue;
      const uint64_t place = code + uint64_t{part.position[at - first]} * binary::instruction_bytes;
      write_at(twin_image, place,
               read_at<sass::Word>(twin_image, place).set(sass::field::guard, sass::always | sass::negated));
    }
    first += part.position.size();
  }
  return twin_image;
}

}  // namespace warpsight::rewrite
