// nvdisasm names only the first register of an operand, so the width has to be worked out from the opcode and its
// modifiers. The tests compare the result with nvdisasm's own life ranges.
#include "target/nvidia/sass/operands.h"

#include <array>
#include <bit>

namespace warpsight::sass {
namespace {

constexpr unsigned widest_texture_operand = 4;

unsigned access_width(const Instruction& native, bool is_result) {
  if (native.is(Op::LDSM, Op::STSM)) return native.has(Mod::n4) ? 4 : native.has(Mod::n2) ? 2 : 1;
  if (native.opcode == Op::SYNCS) return native.has(Mod::n64) || (is_result && native.has(Mod::ARRIVE)) ? 2 : 1;
  // A 256-bit access names two groups of four.
  if (native.has(Mod::n128, Mod::n256, Mod::F32x4, Mod::F16x8, Mod::BF16x8)) return 4;
  return native.is_64_bit() || native.has(Mod::F32x2, Mod::F16x4, Mod::BF16x4) ? 2 : 1;
}

unsigned conversion_width(const Instruction& native, bool is_result) {
  const bool wide_integer = native.has(Mod::U64, Mod::S64);
  if (native.is(Op::F2I, Op::UF2I)) return (is_result ? wide_integer : native.has(Mod::F64)) ? 2 : 1;
  if (native.is(Op::I2F, Op::UI2F)) return (is_result ? native.has(Mod::F64) : wide_integer) ? 2 : 1;
  std::vector<Mod> types;
  std::ranges::copy_if(native.modifiers(), std::back_inserter(types), [](Mod one) {
    return one == Mod::F16 || one == Mod::BF16 || one == Mod::F32 || one == Mod::F64;
  });
  return !types.empty() && (is_result ? types.front() : types.back()) == Mod::F64 ? 2 : 1;
}

unsigned matrix_width(const Instruction& native, size_t position) {
  constexpr uint64_t bits_in_a_warps_register = 1024;
  uint64_t input_bits = 8;
  uint64_t sum_bits = native.has(Mod::F16) && !native.has(Mod::F32) ? 16 : 32;
  if (native.opcode == Op::DMMA) input_bits = sum_bits = 64;
  if (native.opcode == Op::HMMA) input_bits = native.has(Mod::TF32) ? 32 : 16;
  if (native.has(Mod::S4, Mod::U4) || native.opcode == Op::OMMA) input_bits = 4;
  const auto [m, n, k] = native.matrix;
  const std::array<uint64_t, 4> bits = {m * n * sum_bits, m * k * input_bits / (native.has(Mod::SP) ? 2 : 1),
                                        k * n * input_bits, m * n * sum_bits};
  return position < bits.size() ? std::min<uint64_t>(bits[position] / bits_in_a_warps_register, general.size) : 1;
}

// The operands are D, then A unless it is in shared memory, the descriptors, and C.
unsigned warpgroup_matrix_width(const Instruction& native, size_t position) {
  const bool a_in_registers = native.operands.size() > 1 && !native.operands[1].in_brackets();
  if (a_in_registers && position == 1) return 4;
  if (position != 0 && position != (a_in_registers ? 3 : 2)) return 1;
  return std::min<uint64_t>(native.matrix.n / (native.has(Mod::F16) && !native.has(Mod::F32) ? 4 : 2), general.size);
}

unsigned plain_width(const Instruction& native, const NamedRegister& named, bool is_result) {
  if (native.is(Op::CS2R, Op::CS2UR)) return native.has(Mod::n32) ? 1 : 2;
  if (native.is(Op::MATCH)) return !is_result && native.is_64_bit() ? 2 : 1;
  if (native.has(packed)) return is_result || named.is_packed ? 2 : 1;
  return native.is_64_bit() || native.has(takes_pairs) ? 2 : 1;
}

// A fetch gives the components of its last operand, or else all four: two in its second operand, the rest in its first.
unsigned most_texture_results(const Instruction& native, size_t position) {
  if (!native.facts().reach || native.facts().reach->form != Form::texture) return widest_texture_operand;
  const int components = std::popcount(native.last_number().value_or(15));
  return position > 1 ? 0 : std::clamp(components - (position == 0 ? 2 : 0), 0, 2);
}

// `position` counts the operands that are not predicates. 0 means that the width is not known.
unsigned operand_width(const Instruction& native, Shape shape, const NamedRegister& named, size_t position,
                       bool is_result) {
  switch (shape) {
    case Shape::narrow: return 1;
    case Shape::wide: return 2;
    case Shape::multiply:
      return (position == 0 && native.has(Mod::WIDE)) || (position == 3 && native.has(Mod::WIDE, Mod::HI)) ? 2 : 1;
    case Shape::conversion: return conversion_width(native, is_result);
    case Shape::load:
    case Shape::store: return access_width(native, is_result);
    case Shape::matrix: return matrix_width(native, position);
    case Shape::warpgroup_matrix: return warpgroup_matrix_width(native, position);
    // A product's one bare uniform register starts a mask of up to 256 lanes.
    case Shape::tensor_memory:
      return named.file == &general ? native.tensor_memory_registers : native.has(product) ? 8 : 2;
    case Shape::texture: return widest_texture_operand;
    case Shape::unknown: return 0;
    default: return plain_width(native, named, is_result);
  }
}

unsigned address_width(const Instruction& native, const NamedRegister& named, size_t position, device::Arch arch) {
  using enum NamedRegister::Bracket;
  // Scale factors have two addresses under one name.
  if (native.facts().shape == Shape::tensor_memory) return native.is(Op::LDTM, Op::STTM) ? 1 : 2;
  if (named.bracket == gdesc) return 4;
  if (named.bracket == desc || named.bracket == cx || named.is_pair) return 2;
  if (!(native.has(Mod::E) || native.is(Op::STAS, Op::REDAS)) || named.is_word ||
      (native.opcode == Op::LDGSTS && position == 0))
    return 1;
  // Later architectures print ".64" where they can, but not in every form.
  return arch.sm < 80 || named.file == &uniform || native.opcode != Op::LDGSTS ? 2 : 1;
}

// A bulk copy's first operand has an address, a barrier and up to five coordinates.
unsigned widest_uniform_operand(const OpcodeFacts& opcode, size_t position) {
  if (opcode.opcode_class != ir::OpcodeClass::async_copy) return 16;
  return position == 0 ? 8 : 4;
}

// Results come first: any predicates, at most one register, and then predicates again, such as carries.
size_t count_results(const Instruction& native, Shape shape) {
  const std::vector<Operand>& operands = native.operands;
  if (shape == Shape::no_result || shape == Shape::store || operands.empty()) return 0;
  if (shape == Shape::tensor_memory) return native.is(Op::LDTM) ? 1 : 0;
  if (native.facts().function == Function::vote) return operands.size() - 1;
  if (native.opcode == Op::B2R) return operands.size();
  if (native.has(Mod::n256)) return 2;
  size_t count = 0;
  while (count < std::min<size_t>(operands.size(), 2) && operands[count].is_predicate()) ++count;
  if (shape == Shape::compare || count == operands.size() || operands[count].in_brackets()) return count;
  for (++count; count + 1 < operands.size() && operands[count].is_predicate();) ++count;
  return count;
}

// P2R and R2P move the predicates that their last operand selects.
void add_selected_predicates(const Instruction& native, const Operand& operand, bool is_result, Access& access) {
  const RegisterFile& file = operand.kind == Operand::Kind::all_predicates ? predicates : uniform_predicates;
  const std::optional<uint64_t> mask = native.last_number();
  const ir::RegisterSet selected = mask ? (ir::RegisterSet(*mask) << file.first) & file.all() : file.all();
  (is_result ? access.writes : access.reads) |= selected;
  if (is_result && mask) access.overwrites |= selected;
}

}  // namespace

unsigned data_registers(const Instruction& native) { return access_width(native, false); }

uint32_t bytes_of_a_lane(const Instruction& native) {
  if (native.has(Mod::U8, Mod::S8)) return 1;
  if (native.has(Mod::U16, Mod::S16)) return 2;
  return native.has(Mod::n256) ? 32 : 4 * data_registers(native);
}

Access register_access(const Instruction& native, device::Arch arch) {
  const OpcodeFacts& opcode = native.facts();
  Access access;
  const size_t results = count_results(native, opcode.shape);
  const bool roles_known = opcode.shape != Shape::unknown && opcode.shape != Shape::texture;
  size_t position = 0;
  for (size_t index = 0; index < native.operands.size(); ++index) {
    const Operand& operand = native.operands[index];
    const bool is_result = index < results;
    if (operand.kind == Operand::Kind::all_predicates || operand.kind == Operand::Kind::all_uniform_predicates)
      add_selected_predicates(native, operand, is_result, access);
    for (const NamedRegister& named : operand.registers()) {
      unsigned width = 1;
      // A surface's coordinates are in brackets too.
      if (operand.in_brackets() && roles_known) {
        width = address_width(native, named, position, arch);
      } else if (!named.is_predicate()) {
        width = operand_width(native, opcode.shape, named, position, is_result);
      }
      const unsigned widest = named.file == &uniform ? widest_uniform_operand(opcode, position) : general.size;
      const ir::RegisterSet registers = named.file->range(named.number, width == 0 ? widest : width);
      const bool certain = roles_known && width != 0;
      if (!is_result || !certain || native.is_for_half_the_lanes) access.reads |= registers;
      if (opcode.shape == Shape::texture && !named.is_predicate()) {
        access.writes |= named.file->range(named.number, results == 0 ? 0 : most_texture_results(native, position));
      } else if (!operand.in_brackets() && (is_result || !certain)) {
        access.writes |= registers;
      }
      if (is_result && certain && !native.is_for_half_the_lanes) access.overwrites |= registers;
    }
    position += operand.is_predicate() ? 0 : 1;
  }
  if (!native.guard) return access;
  for (const NamedRegister& named : native.guard->registers()) access.reads |= named.file->range(named.number, 1);
  access.overwrites.reset();
  return access;
}

}  // namespace warpsight::sass
