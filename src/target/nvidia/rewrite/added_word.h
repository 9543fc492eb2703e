// The checker's own decoder, for the instructions that a rewrite may add.
#pragma once

#include <optional>

#include "target/nvidia/sass/registers.h"
#include "target/nvidia/sass/word.h"

namespace warpsight::rewrite {

struct AddedWord {
  enum class Role : uint8_t {
    compute,
    late_result,
    reduce,  // or a store: it reads its operands late
    stack_store,
    stack_load,
    save_predicates,
    restore_predicates,
    branch,
    exit
  };

  Role role = Role::compute;
  ir::RegisterSet reads;
  ir::RegisterSet writes;
};

// Nothing for an instruction that no probe needs.
std::optional<AddedWord> decode_added_word(sass::Word word, device::Arch arch);

}  // namespace warpsight::rewrite
