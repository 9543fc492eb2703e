// Def-use chains, in static single assignment form: each register that is read is one Value, made in one place.
#pragma once

#include "ir/loops.h"

namespace warpsight::ir {

using ValueId = uint32_t;

struct Use {
  ValueId value = 0;
  uint32_t through = 0;  // the register that an instruction reads it in or, for a phi, the block that it comes from
};

struct Value {
  enum class Kind : uint8_t {
    unset,   // what a register held when the thread began
    result,  // of an instruction, in the lanes where its guard holds
    choice,  // after a guarded write; its inputs are the predicate, the value where that is true, and where false
    phi,     // where ways join
  };

  Kind kind = Kind::unset;
  uint16_t reg = 0;
  uint32_t at = 0;  // the instruction or, for a phi, the block
  uint32_t first_input = 0;
  uint32_t input_count = 0;
};

// Values are numbered so that each comes after its inputs, except those that reach a phi by closing a loop. A call
// is taken to read and write what its callee does, and the callee starts from a phi of all its calls.
class Values {
 public:
  static constexpr ValueId unset = 0;

  // `live` is from live_registers().
  Values(std::span<const Instruction> instructions, const Cfg& graph, const LoopNest& nest,
         std::span<const RegisterSet> live);

  size_t size() const { return values_.size(); }
  const Value& operator[](ValueId id) const { return values_[id]; }
  std::span<const Use> inputs(const Value& value) const {
    return {links_.data() + value.first_input, value.input_count};
  }

  // All that an instruction reads, its guard included.
  std::span<const Use> uses_of(uint32_t instruction) const {
    return {links_.data() + steps_[instruction].first_read, steps_[instruction].reads};
  }
  ValueId read(uint32_t instruction, unsigned reg) const;
  // The first of its results, and one past the last.
  std::pair<ValueId, ValueId> defs_of(uint32_t instruction) const {
    return {steps_[instruction].first_result, steps_[instruction].first_result + steps_[instruction].results};
  }

  std::span<const uint32_t> users(ValueId id) const { return users_.of(id); }
  // The choices and phis that can pass this value on.
  std::span<const ValueId> carriers(ValueId id) const { return carriers_.of(id); }

 private:
  friend class ValueBuilder;

  struct Step {
    uint32_t first_read = 0;
    ValueId first_result = 0;
    uint16_t reads = 0;
    uint16_t results = 0;
  };
  struct Lists {
    std::vector<uint32_t> starts;
    std::vector<uint32_t> members;

    std::span<const uint32_t> of(ValueId id) const {
      return {members.data() + starts[id], starts[id + 1] - starts[id]};
    }
  };

  std::vector<Value> values_;
  std::vector<Use> links_;
  std::vector<Step> steps_;
  Lists users_;
  Lists carriers_;
};

}  // namespace warpsight::ir
