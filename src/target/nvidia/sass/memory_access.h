// Where an instruction reads or writes memory.
#pragma once

#include "target/nvidia/sass/condition.h"

namespace warpsight::sass {

// The part of an address that is in registers: `base` times `scale`, plus `uniform`, in the lanes that use it.
struct AddressRegisters {
  R base;
  uint32_t scale = 1;
  bool base_is_pair = false;
  std::optional<UR> uniform;
  bool uniform_is_pair = false;
  bool generic = false;  // it may lead into any space
  Condition condition;

  ir::RegisterSet reads() const;
  friend auto operator<=>(const AddressRegisters&, const AddressRegisters&) = default;
};

struct MemoryAccess {
  AccessKind kind = AccessKind::load;
  Space space = Space::global;
  uint32_t bytes = 0;   // at each lane's address
  uint32_t lanes = 32;  // only the first so many give an address
  AddressRegisters registers;
  int32_t offset = 0;
};

// In the order of the operands: a copy has two. Textures, surfaces and bulk copies have none: see
// indirect_access.h.
std::vector<MemoryAccess> memory_accesses(const Instruction& native);

}  // namespace warpsight::sass
