#include "sass/memory_access.h"

#include <map>

#include "base/text.h"
#include "sass/operands.h"

namespace warpsight::sass {
namespace {

using Kind = MemoryAccess::Kind;

std::optional<MemoryAccess> describe_opcode(std::string_view opcode) {
  static const std::map<std::string_view, MemoryAccess> known = {
      {"LDG", {Kind::load, Space::global}},     {"STG", {Kind::store, Space::global}},
      {"LDS", {Kind::load, Space::shared}},     {"STS", {Kind::store, Space::shared}},
      {"LDL", {Kind::load, Space::local}},      {"STL", {Kind::store, Space::local}},
      {"LD", {Kind::load, Space::generic}},     {"ST", {Kind::store, Space::generic}},
      {"ATOMG", {Kind::atomic, Space::global}}, {"ATOMS", {Kind::atomic, Space::shared}},
      {"ATOM", {Kind::atomic, Space::generic}}, {"RED", {Kind::atomic, Space::global}},
      {"REDG", {Kind::atomic, Space::global}},  {"LDC", {Kind::load, Space::constant}},
      {"LDSM", {Kind::matrix, Space::shared}},  {"STSM", {Kind::matrix, Space::shared}},
      {"LDGSTS", {Kind::copy, Space::shared}}};
  const auto found = known.find(opcode);
  return found == known.end() ? std::nullopt : std::optional(found->second);
}

uint32_t bytes_of_a_lane(const Syntax& syntax) {
  if (syntax.has("U8") || syntax.has("S8")) return 1;
  if (syntax.has("U16") || syntax.has("S16")) return 2;
  return syntax.has("256") ? 32 : 4 * data_registers(syntax);
}

// As in "desc[UR4][R2.64+-0x10]" or "[R3.X4+UR5]".
void read_address(const Operand& operand, MemoryAccess& access) {
  AddressRegisters& registers = access.registers;
  for (const NamedRegister& named : operand.registers) {
    if (named.bracket == "desc" || named.number == named.file->size) continue;
    if (named.file == &uniform) registers.uniform = UR{named.number};
    if (named.file != &general) continue;
    registers.base = {named.number};
    registers.base_is_pair = registers.generic && !named.suffix.starts_with(".U32");
    if (named.suffix.starts_with(".X")) registers.scale = leading_number(named.suffix.substr(2)).value_or(1);
  }
  const std::string_view text = operand.text.substr(operand.text.rfind('['));
  if (const size_t digits = text.find("0x"); digits != std::string_view::npos) {
    const uint64_t size = leading_number(text.substr(digits + 2), 16).value_or(0);
    access.offset = static_cast<int32_t>(text[digits - 1] == '-' ? 0 - size : size);
  }
}

}  // namespace

flow::RegisterSet AddressRegisters::reads() const {
  return general.range(base.number, base_is_pair ? 2 : 1) | condition.reads() |
         sass::uniform.range(uniform ? uniform->number : sass::uniform.size, uniform_is_pair ? 2 : 1);
}

std::vector<MemoryAccess> memory_accesses(const Syntax& syntax) {
  const std::optional<MemoryAccess> described = describe_opcode(syntax.opcode);
  std::vector<MemoryAccess> accesses;
  for (const Operand& operand : syntax.operands) {
    if (!described || !operand.in_brackets) continue;
    MemoryAccess& access = accesses.emplace_back(*described);
    if (access.kind == Kind::copy && accesses.size() == 2) access.space = Space::global;
    if (syntax.has("POPC")) access.kind = Kind::count;
    access.bytes = bytes_of_a_lane(syntax);
    if (access.kind == Kind::matrix) std::tie(access.bytes, access.lanes) = std::pair(16, 8 * data_registers(syntax));
    access.registers.generic = access.space == Space::generic;
    access.registers.condition = guard_of(syntax);
    // Where a predicate after the address is false, nothing is read, and zeros are given instead.
    if (access.space == Space::global) access.registers.condition.add(syntax.operands.back());
    read_address(operand, access);
  }
  return accesses;
}

}  // namespace warpsight::sass
