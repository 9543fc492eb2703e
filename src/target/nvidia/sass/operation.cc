#include "target/nvidia/sass/operation.h"

#include <bit>
#include <cmath>
#include <tuple>
#include <utility>

namespace warpsight::sass {
namespace {

// The bits of a half-precision number, which nvdisasm prints in decimal.
uint32_t half_bits(double number) {
  const uint32_t sign = std::signbit(number) ? 0x8000 : 0;
  if (number == 0 || !std::isfinite(number)) return sign;
  const int exponent = std::clamp(std::ilogb(number), -14, 15);
  return sign |
         static_cast<uint32_t>(((exponent + 14) << 10) + std::lround(std::ldexp(std::abs(number), 10 - exponent)));
}

bool is_fixed_constant(const Operand& operand) {
  return operand.kind == Operand::Kind::constant && !operand.is_indexed;
}

Source read_source(const Operand& operand) {
  Source source{.negated = operand.negated, .inverted = operand.inverted};
  if (is_fixed_constant(operand)) {
    std::tie(source.kind, source.bank, source.number) =
        std::tuple(Source::Kind::constant, operand.bank, operand.offset);
  } else if (operand.registers().empty()) {
    const auto real = static_cast<float>(std::abs(operand.real));
    source.number = operand.kind == Operand::Kind::integer ? operand.integer : std::bit_cast<uint32_t>(real);
    if (std::exchange(source.negated, false)) source.number = -source.number;
  } else if (const NamedRegister& named = operand.registers().front(); named.number == named.file->size) {
    source.number = named.is_predicate() ? 1 : 0;
  } else {
    source.kind = Source::Kind::reg;
    source.number = (*named.file)[named.number];
  }
  return source;
}

uint16_t register_of(const Operand& operand) {
  const Source source = read_source(operand);
  return source.kind == Source::Kind::reg ? source.number : Operation::no_register;
}

void read_modifiers(const Instruction& native, Operation& operation) {
  using enum Mod;
  operation.is_signed = !native.has(U32, U64);
  operation.wide = native.is(Op::CS2R, Op::CS2UR) ? !native.has(n32) : native.has(WIDE) || native.is_64_bit();
  operation.high = native.has(HI);
  operation.extended = native.has(X, EX);
  operation.left = native.has(L);
  operation.wraps = native.has(W);
  operation.sign_extends = native.has(SX32);
  operation.all = native.has(ALL);
  operation.combine = native.has(OR) ? '|' : native.has(XOR) ? '^' : '&';
  const auto bit = [](Operation::Relation relation, bool holds) { return holds ? static_cast<uint8_t>(relation) : 0; };
  operation.relations = bit(Operation::Relation::less, native.has(LT, LE, NE)) |
                        bit(Operation::Relation::equal, native.has(LE, EQ, GE)) |
                        bit(Operation::Relation::greater, native.has(GT, GE, NE));
}

void read_operands(const Instruction& native, Operation& operation) {
  const std::vector<Operand>& operands = native.operands;
  const bool only_predicates = operation.function == Function::compare ||
                               operation.function == Function::predicate_logic ||
                               (operation.function == Function::vote && operands.size() == 2);
  size_t next = 0;
  size_t predicates_written = 0;
  const auto take_predicate_results = [&] {
    for (; next + 1 < operands.size() && operands[next].is_predicate() && predicates_written < 2; ++next)
      operation.predicate_results.at(predicates_written++) = register_of(operands[next]);
  };
  take_predicate_results();
  if (!only_predicates && next < operands.size()) operation.result = register_of(operands[next++]);
  if (!only_predicates) take_predicate_results();
  for (; next < operands.size(); ++next) {
    if (operands[next].is_predicate() && operation.predicate_count < operation.predicates.size()) {
      operation.predicates.at(operation.predicate_count++) = read_source(operands[next]);
    } else if (!operands[next].is_predicate() && operation.source_count < operation.sources.size()) {
      Source& source = operation.sources.at(operation.source_count++) = read_source(operands[next]);
      source.wide = operation.function == Function::multiply
                        ? operation.source_count == 3 && (operation.wide || operation.high)
                        : operation.wide && operation.function != Function::funnel_shift;
    }
  }
}

}  // namespace

Special coordinate_read_by(const Instruction& native) {
  const Special special = native.special();
  return special == Special::rank_in_cluster ? Special::zero : special == Special::clock ? Special::other : special;
}

std::optional<Source> constant_operand(const Instruction& native) {
  const Operand* constant = native.operand_of(Operand::Kind::constant);
  if (constant == nullptr || constant->is_indexed) return std::nullopt;
  return Source{
      .kind = Source::Kind::constant, .bank = constant->bank, .number = static_cast<uint32_t>(constant->offset)};
}

Function function_of(const Instruction& native) {
  // Of the work in floating point, only what integer division needs is followed.
  const bool followed = [&] {
    switch (native.facts().function) {
      case Function::move:
        if (native.is(Op::HFMA2)) return native.multiplies_zeros() && native.operands.size() > 3;
        return native.facts().shape != Shape::load || (!native.has(Mod::n128) && constant_operand(native));
      case Function::special: return coordinate_read_by(native) != Special::other;
      case Function::to_float: return native.has(Mod::RP) && !native.is_64_bit();
      case Function::reciprocal: return native.has(Mod::RCP);
      case Function::to_integer: return native.has(Mod::FTZ) && native.has(Mod::U32) && native.has(Mod::TRUNC);
      case Function::shuffle: return native.has(Mod::IDX);
      case Function::permute:
      case Function::leading_one: return native.modifiers().empty() || native.modifiers().back() == Mod::U32;
      default: return true;
    }
  }();
  return followed ? native.facts().function : Function::unknown;
}

Operation decode_operation(const Instruction& native) {
  Operation operation{function_of(native)};
  if (operation.function == Function::unknown) return operation;
  read_modifiers(native, operation);
  read_operands(native, operation);
  if (operation.function == Function::special) operation.special = coordinate_read_by(native);
  if (native.is(Op::HFMA2) && native.operands.size() == 5)
    operation.sources[0] = {.number = half_bits(native.operands[3].real) << 16 | half_bits(native.operands[4].real)};
  return operation;
}

}  // namespace warpsight::sass
