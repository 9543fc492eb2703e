#include "analysis/facts/origins.h"

#include <utility>

namespace warpsight::analysis {
namespace {

constexpr uint32_t shape_bytes = 12;
constexpr uint8_t bank_of_variables = 4;

Origins origins_of_constant(const sass::Source& constant, const LaunchConstants& constants) {
  if (constant.bank != 0 || constant.number >= constants.parameters) return origin::argument;
  const uint32_t place = constant.number - constants.block_shape;
  return place < shape_bytes ? origin::block_shape : place < 2 * shape_bytes ? origin::argument : 0;
}

Origins origins_of_special(sass::Special special) {
  switch (special) {
    case sass::Special::zero: return 0;
    case sass::Special::thread_y: return origin::thread_y;
    case sass::Special::thread_z: return origin::thread_z;
    case sass::Special::block_x: return origin::block_x;
    case sass::Special::block_y: return origin::block_y;
    case sass::Special::block_z: return origin::block_z;
    default: return origin::thread_x;
  }
}

// What an instruction adds to the origins of its inputs.
Origins own_origins(const Code& code, uint32_t at, const LaunchConstants& constants) {
  const ir::Instruction& instruction = code[at];
  const std::optional<sass::Source> constant = sass::constant_operand(code.native(at));
  const Origins origins = constant ? origins_of_constant(*constant, constants) : 0;
  if (code.function(at) == sass::Function::special)
    return origins_of_special(sass::coordinate_read_by(code.native(at)));
  if (code.function(at) != sass::Function::unknown) return origins;
  const ir::OpcodeClass kind = instruction.opcode_class;
  if (kind == ir::OpcodeClass::atomic) return origin::opaque | origin::loaded | origin::own;
  if (code.native(at).opcode == sass::Op::F2I) return origins | origin::opaque | origin::rounded;
  if (is_load_or_store(kind) || kind == ir::OpcodeClass::texture) return origin::opaque | origin::loaded;
  return origins | origin::opaque | (code.native(at).is(sass::Op::ELECT, sass::Op::MATCH) ? origin::own : 0);
}

// A phi also depends on the branches that choose between its inputs.
Origins origins_of_phi(const Code& code, const ir::Value& phi, const std::vector<Origins>& origins) {
  const std::optional<uint32_t> loop = code.nest.loop_of[phi.at];
  if (loop && code.nest.loops[*loop].header == phi.at) return origin::trip;
  Origins found = 0;
  const auto add_branch_of = [&](uint32_t block) {
    const uint32_t last = code.graph.blocks[block].last();
    if (code[last].transfer != ir::Transfer::branch) return;
    for (const ir::Use& link : code.values.uses_of(last)) found |= origins[link.value];
  };
  if (const std::optional<uint32_t> parent = code.dominators.parent(phi.at)) add_branch_of(*parent);
  for (const ir::Use& input : code.values.inputs(phi)) add_branch_of(input.through);
  // Which way was taken is not a term of the sum: it can only make the value differ between threads.
  return found & (origin::thread | origin::own);
}

Base base_of_source(const Code& code, const LaunchConstants& constants, const std::vector<Base>& bases, uint32_t at,
                    const sass::Source& source) {
  if (source.negated || source.kind == sass::Source::Kind::immediate) return {};
  if (source.kind == sass::Source::Kind::reg) return bases[code.values.read(at, source.number)];
  if (source.bank == bank_of_variables) return {Base::Kind::variable, source.number};
  if (source.bank == 0 && source.number == constants.stack) return {Base::Kind::stack};
  const uint32_t size = constants.size_of_parameter_at(source.number);
  const bool may_be_pointer = source.bank == 0 && source.number >= constants.parameters && source.number % 8 == 0;
  return may_be_pointer && (size == 0 || size >= 8) ? Base{Base::Kind::parameter, source.number} : Base();
}

Base base_of_result(const Code& code, const LaunchConstants& constants, const std::vector<Base>& bases,
                    const ir::Value& value) {
  using sass::Function;
  if (code.function(value.at) == Function::unknown) {
    const bool loads_pair = is_load_or_store(code[value.at].opcode_class) && code[value.at].writes.count() >= 2;
    return loads_pair && value.reg % 2 == 0 ? Base{Base::Kind::loaded, value.at} : Base();
  }
  const sass::Operation& operation = code.operation(value.at);
  if (value.reg != operation.result) return {};
  const auto first_of = [&](std::initializer_list<size_t> terms) {
    Base best;
    for (const size_t term : terms) {
      const Base base = base_of_source(code, constants, bases, value.at, operation.sources.at(term));
      if (base && (!best || best.kind == Base::Kind::loaded)) best = base;
    }
    return best;
  };
  const bool times_one = operation.sources[1].kind == sass::Source::Kind::immediate && operation.sources[1].number == 1;
  switch (operation.function) {
    case Function::move: return first_of({0});
    case Function::add: return first_of({0, 1, 2});
    case Function::select: return first_of({0, 1});
    case Function::shift_add: return first_of({1});
    case Function::multiply: return times_one ? first_of({2, 0}) : first_of({2});
    default: return {};
  }
}

}  // namespace

LaunchConstants::LaunchConstants(const Code& code) : parameter_offsets(code.kernel.listing.declared.parameter_offsets) {
  const bool blackwell = code.arch.sm >= 100;
  block_shape = blackwell ? 0x360 : 0;
  stack = blackwell ? 0x37c : 0x28;
  parameters = blackwell ? 0x380 : code.arch.sm == 90 ? 0x210 : 0x160;
}

std::optional<uint32_t> LaunchConstants::parameter_at(uint32_t offset) const {
  const auto next = std::ranges::upper_bound(parameter_offsets, offset);
  if (next == parameter_offsets.begin() || next == parameter_offsets.end()) return std::nullopt;
  return next - parameter_offsets.begin() - 1;
}

uint32_t LaunchConstants::size_of_parameter_at(uint32_t offset) const {
  const std::optional<uint32_t> parameter = parameter_at(offset);
  return parameter ? parameter_offsets[*parameter + 1] - parameter_offsets[*parameter] : 0;
}

std::vector<Origins> trace_origins(const Code& code, const LaunchConstants& constants) {
  std::vector<Origins> origins(code.values.size());
  for (uint32_t at = 0; at < code.size(); ++at) {
    const auto [first, end] = code.values.defs_of(at);
    if (first != end) std::fill(&origins[first], &origins[first] + (end - first), own_origins(code, at, constants));
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (ValueId id = 0; id < origins.size(); ++id) {
      const ir::Value& value = code.values[id];
      Origins found = origins[id];
      if (value.kind == ir::Value::Kind::phi) found |= origins_of_phi(code, value, origins);
      // A guard says where a result is used, not what it is; the choice after it has the guard among its inputs.
      const std::optional<ir::Guard> guard =
          value.kind == ir::Value::Kind::result ? code[value.at].guard : std::nullopt;
      for (const ir::Use& input : code.values.inputs(value)) {
        if (!guard || input.through != guard->reg) found |= origins[input.value];
      }
      changed |= std::exchange(origins[id], found) != found;
    }
  }
  return origins;
}

std::vector<Base> trace_bases(const Code& code, const LaunchConstants& constants, const std::vector<bool>& wanted) {
  std::vector<Base> bases(code.values.size());
  for (ValueId id = 0; id < bases.size(); ++id) {
    const ir::Value& value = code.values[id];
    if (!wanted[id]) continue;
    if (value.kind == ir::Value::Kind::result) {
      bases[id] = base_of_result(code, constants, bases, value);
      continue;
    }
    for (const ir::Use& input : code.values.inputs(value)) {
      if (!bases[id]) bases[id] = bases[input.value];
    }
  }
  return bases;
}

}  // namespace warpsight::analysis
