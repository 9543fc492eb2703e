#include "target/nvidia/sass/memory_access.h"

#include <tuple>

#include "target/nvidia/sass/operands.h"

namespace warpsight::sass {
namespace {

using Kind = AccessKind;

// As in "desc[UR4][R2.64+-0x10]" or "[R3.X4+UR5]".
void read_address(const Operand& operand, MemoryAccess& access) {
  AddressRegisters& registers = access.registers;
  for (const NamedRegister& named : operand.registers()) {
    if (named.bracket == NamedRegister::Bracket::desc || named.is_zero()) continue;
    if (named.file == &uniform) registers.uniform = UR{named.number};
    if (named.file != &general) continue;
    registers.base = {named.number};
    registers.base_is_pair = registers.generic && !named.is_word;
    registers.scale = named.scale;
  }
  access.offset = operand.offset;
}

}  // namespace

ir::RegisterSet AddressRegisters::reads() const {
  return general.range(base.number, base_is_pair ? 2 : 1) | condition.reads() |
         sass::uniform.range(uniform ? uniform->number : sass::uniform.size, uniform_is_pair ? 2 : 1);
}

std::vector<MemoryAccess> memory_accesses(const Instruction& native) {
  const std::optional<Memory> described = native.facts().memory;
  std::vector<MemoryAccess> accesses;
  for (const Operand& operand : native.operands) {
    if (!described || !operand.in_brackets()) continue;
    MemoryAccess& access = accesses.emplace_back(MemoryAccess{described->kind, described->space});
    if (access.kind == Kind::copy && accesses.size() == 2) access.space = Space::global;
    if (native.has(Mod::POPC)) access.kind = Kind::count;
    access.bytes = bytes_of_a_lane(native);
    if (access.kind == Kind::matrix) std::tie(access.bytes, access.lanes) = std::pair(16, 8 * data_registers(native));
    access.registers.generic = access.space == Space::generic;
    access.registers.condition = guard_of(native);
    // Where a predicate after the address is false, nothing is read, and zeros are given instead.
    if (access.space == Space::global) access.registers.condition.add(native.operands.back());
    read_address(operand, access);
  }
  return accesses;
}

}  // namespace warpsight::sass
