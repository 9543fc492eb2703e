// The lanes for which an instruction does anything.
#pragma once

#include <optional>

#include "target/nvidia/sass/instruction.h"

namespace warpsight::sass {

// All three must hold. The default holds in every lane.
struct Condition {
  P first;
  P second;
  std::optional<UP> whole_warp;

  bool always() const { return *this == Condition(); }
  bool never() const { return first == !P(); }
  ir::RegisterSet reads() const;
  void add(const Operand& predicate);
  friend auto operator<=>(const Condition&, const Condition&) = default;
};

Condition guard_of(const Instruction& native);
// For a branch or an exit, which can have a predicate operand beside its guard. Nothing if predicates alone do not
// decide where lanes go.
std::optional<Condition> transfer_condition(const Instruction& native);
// The register that holds each lane's target, if this is a jump through a table that all active lanes take.
std::optional<R> jump_register(const Instruction& native);

}  // namespace warpsight::sass
