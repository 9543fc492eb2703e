#include "target/nvidia/sass/condition.h"

namespace warpsight::sass {

ir::RegisterSet Condition::reads() const {
  return predicates.range(first.number, 1) | predicates.range(second.number, 1) |
         uniform_predicates.range(whole_warp ? whole_warp->number : uniform_predicates.size, 1);
}

void Condition::add(const Operand& predicate) {
  if (!predicate.is_predicate()) return;
  const NamedRegister& named = predicate.registers().front();
  const bool inverted = predicate.inverted;
  if (named.file == &uniform_predicates && named.number != uniform_predicates.size) {
    whole_warp = UP{named.number, inverted};
  } else {
    (first == P() ? first : second) = P{named.number, inverted};
  }
}

Condition guard_of(const Instruction& native) {
  Condition condition;
  if (native.guard) condition.add(*native.guard);
  return condition;
}

std::optional<Condition> transfer_condition(const Instruction& native) {
  // These also ask whether the warp is whole, or of one mind.
  const bool asks_the_warp = native.has(Mod::DIV) || native.has(Mod::CONV) || (native.has(Mod::U) && native.guard);
  if (native.opcode != Op::EXIT && (native.opcode != Op::BRA || asks_the_warp)) return std::nullopt;
  Condition condition = guard_of(native);
  if (!native.operands.empty()) condition.add(native.operands.front());
  return condition;
}

std::optional<R> jump_register(const Instruction& native) {
  if (native.opcode != Op::BRX || native.guard || native.operands.empty()) return std::nullopt;
  const std::span<const NamedRegister> named = native.operands.front().registers();
  return !named.empty() && named.front().file == &general ? std::optional(R{named.front().number}) : std::nullopt;
}

}  // namespace warpsight::sass
