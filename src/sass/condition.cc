#include "sass/condition.h"

#include "base/text.h"

namespace warpsight::sass {

flow::RegisterSet Condition::reads() const {
  return predicates.range(first.number, 1) | predicates.range(second.number, 1) |
         uniform_predicates.range(whole_warp ? whole_warp->number : uniform_predicates.size, 1);
}

void Condition::add(const Operand& predicate) {
  if (!predicate.is_predicate()) return;
  const NamedRegister& named = predicate.registers.front();
  const bool inverted = contains(predicate.text, "!");
  if (named.file == &uniform_predicates && named.number != uniform_predicates.size) {
    whole_warp = UP{named.number, inverted};
  } else {
    (first == P() ? first : second) = P{named.number, inverted};
  }
}

Condition guard_of(const Syntax& syntax) {
  Condition condition;
  condition.add(syntax.guard);
  return condition;
}

std::optional<Condition> transfer_condition(const Syntax& syntax) {
  // These also ask whether the warp is whole, or of one mind.
  const bool asks_the_warp = syntax.has("DIV") || syntax.has("CONV") || (syntax.has("U") && !syntax.guard.text.empty());
  if (syntax.opcode != "EXIT" && (syntax.opcode != "BRA" || asks_the_warp)) return std::nullopt;
  Condition condition = guard_of(syntax);
  if (!syntax.operands.empty()) condition.add(syntax.operands.front());
  return condition;
}

std::optional<R> jump_register(const Syntax& syntax) {
  if (syntax.opcode != "BRX" || !syntax.guard.text.empty() || syntax.operands.empty()) return std::nullopt;
  const std::vector<NamedRegister>& named = syntax.operands.front().registers;
  return !named.empty() && named.front().file == &general ? std::optional(R{named.front().number}) : std::nullopt;
}

}  // namespace warpsight::sass
