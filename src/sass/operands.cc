// nvdisasm names only the first register of an operand, so the width has to be worked out from the opcode and its
// modifiers. The tests compare the result with nvdisasm's own life ranges.
#include "sass/operands.h"

#include <array>
#include <bit>

#include "base/text.h"

namespace warpsight::sass {
namespace {

constexpr unsigned widest_texture_operand = 4;

bool has_any(const Syntax& syntax, std::initializer_list<std::string_view> modifiers) {
  return std::ranges::any_of(modifiers, [&](std::string_view modifier) { return syntax.has(modifier); });
}

bool is_64_bit(const Syntax& syntax) { return has_any(syntax, {"64", "U64", "S64", "F64"}); }

unsigned access_width(const Syntax& syntax, bool is_result) {
  if (syntax.opcode.ends_with("SM")) return syntax.has("4") ? 4 : syntax.has("2") ? 2 : 1;
  if (syntax.opcode == "SYNCS") return syntax.has("64") || (is_result && syntax.has("ARRIVE")) ? 2 : 1;
  // A 256-bit access names two groups of four.
  if (has_any(syntax, {"128", "256", "F32x4", "F16x8", "BF16x8"})) return 4;
  return is_64_bit(syntax) || has_any(syntax, {"F32x2", "F16x4", "BF16x4"}) ? 2 : 1;
}

unsigned conversion_width(const Syntax& syntax, bool is_result) {
  const bool wide_integer = has_any(syntax, {"U64", "S64"});
  if (syntax.opcode.ends_with("F2I")) return (is_result ? wide_integer : syntax.has("F64")) ? 2 : 1;
  if (syntax.opcode.ends_with("I2F")) return (is_result ? syntax.has("F64") : wide_integer) ? 2 : 1;
  std::vector<std::string_view> types;
  for (const std::string_view modifier : syntax.modifiers) {
    if (modifier == "F16" || modifier == "BF16" || modifier == "F32" || modifier == "F64") types.push_back(modifier);
  }
  return !types.empty() && (is_result ? types.front() : types.back()) == "F64" ? 2 : 1;
}

unsigned matrix_width(const Syntax& syntax, size_t position) {
  constexpr uint64_t bits_in_a_warps_register = 1024;
  uint64_t input_bits = 8;
  uint64_t sum_bits = syntax.has("F16") && !syntax.has("F32") ? 16 : 32;
  if (syntax.opcode == "DMMA") input_bits = sum_bits = 64;
  if (syntax.opcode == "HMMA") input_bits = syntax.has("TF32") ? 32 : 16;
  if (has_any(syntax, {"S4", "U4"})) input_bits = 4;
  const auto [m, n, k] = matrix_shape(syntax);
  const std::array<uint64_t, 4> bits = {m * n * sum_bits, m * k * input_bits / (syntax.has("SP") ? 2 : 1),
                                        k * n * input_bits, m * n * sum_bits};
  return position < bits.size() ? std::min<uint64_t>(bits[position] / bits_in_a_warps_register, general.size) : 1;
}

// The operands are D, then A unless it is in shared memory, the descriptors, and C.
unsigned warpgroup_matrix_width(const Syntax& syntax, size_t position) {
  const bool a_in_registers = syntax.operands.size() > 1 && !syntax.operands[1].in_brackets;
  if (a_in_registers && position == 1) return 4;
  if (position != 0 && position != (a_in_registers ? 3 : 2)) return 1;
  return std::min<uint64_t>(matrix_shape(syntax).n / (syntax.has("F16") && !syntax.has("F32") ? 4 : 2), general.size);
}

unsigned plain_width(const Syntax& syntax, const NamedRegister& named, bool is_result) {
  const std::string_view opcode = syntax.opcode;
  if (opcode == "CS2R" || opcode == "CS2UR") return syntax.has("32") ? 1 : 2;
  if (opcode == "MATCH") return !is_result && is_64_bit(syntax) ? 2 : 1;
  if (opcode == "FADD2" || opcode == "FFMA2" || opcode == "FMUL2") {
    return is_result || contains(named.suffix, ".F32x2") ? 2 : 1;
  }
  constexpr std::array<std::string_view, 8> always_pairs = {"DSETP", "LEPC", "RET", "CALL",
                                                            "BRX",   "BRXU", "JMX", "JMXU"};
  return is_64_bit(syntax) || std::ranges::count(always_pairs, opcode) != 0 ? 2 : 1;
}

// A fetch gives the components of its last operand, or else all four: two in its second operand, the rest in its first.
unsigned most_texture_results(const Syntax& syntax, size_t position) {
  constexpr std::array<std::string_view, 4> fetches = {"TEX", "TLD", "TLD4", "TXD"};
  if (std::ranges::count(fetches, syntax.opcode) == 0) return widest_texture_operand;
  const std::string_view last = syntax.operands.back().text;
  const int components = std::popcount(last.starts_with("0x") ? leading_number(last.substr(2), 16).value_or(15) : 15);
  return position > 1 ? 0 : std::clamp(components - (position == 0 ? 2 : 0), 0, 2);
}

// `position` counts the operands that are not predicates. 0 means that the width is not known.
unsigned operand_width(const Syntax& syntax, Shape shape, const NamedRegister& named, size_t position, bool is_result) {
  switch (shape) {
    case Shape::narrow: return 1;
    case Shape::wide: return 2;
    case Shape::multiply:
      return (position == 0 && syntax.has("WIDE")) || (position == 3 && has_any(syntax, {"WIDE", "HI"})) ? 2 : 1;
    case Shape::conversion: return conversion_width(syntax, is_result);
    case Shape::load:
    case Shape::store: return access_width(syntax, is_result);
    case Shape::matrix: return matrix_width(syntax, position);
    case Shape::warpgroup_matrix: return warpgroup_matrix_width(syntax, position);
    case Shape::texture: return widest_texture_operand;
    case Shape::unknown: return 0;
    default: return plain_width(syntax, named, is_result);
  }
}

unsigned address_width(const Syntax& syntax, const NamedRegister& named, size_t position, device::Arch arch) {
  if (named.bracket == "gdesc") return 4;
  if (named.bracket == "desc" || named.bracket == "cx" || named.suffix.starts_with(".64")) return 2;
  if (!(syntax.has("E") || syntax.opcode.ends_with("AS")) || named.suffix.starts_with(".U32") ||
      (syntax.opcode == "LDGSTS" && position == 0))
    return 1;
  // Later architectures print ".64" where they can, but not in every form.
  return arch.sm < 80 || named.file == &uniform || syntax.opcode != "LDGSTS" ? 2 : 1;
}

// A bulk copy's first operand has an address, a barrier and up to five coordinates.
unsigned widest_uniform_operand(const Opcode& opcode, size_t position) {
  if (opcode.opcode_class != "async_copy") return 16;
  return position == 0 ? 8 : 4;
}

// Results come first: any predicates, at most one register, and then predicates again, such as carries.
size_t count_results(const Syntax& syntax, Shape shape) {
  const std::vector<Operand>& operands = syntax.operands;
  if (shape == Shape::no_result || shape == Shape::store || operands.empty()) return 0;
  if (syntax.opcode.starts_with("VOTE")) return operands.size() - 1;
  if (syntax.opcode == "B2R") return operands.size();
  if (syntax.has("256")) return 2;
  size_t count = 0;
  while (count < std::min<size_t>(operands.size(), 2) && operands[count].is_predicate()) ++count;
  if (shape == Shape::compare || count == operands.size() || operands[count].in_brackets) return count;
  for (++count; count + 1 < operands.size() && operands[count].is_predicate();) ++count;
  return count;
}

// P2R and R2P move the predicates that their last operand selects.
void add_selected_predicates(const Syntax& syntax, const Operand& operand, bool is_result, Access& access) {
  const RegisterFile& file = operand.text == "PR" ? predicates : uniform_predicates;
  const std::string_view last = syntax.operands.back().text;
  const std::optional<uint64_t> mask = last.starts_with("0x") ? leading_number(last.substr(2), 16) : std::nullopt;
  const flow::RegisterSet selected = mask ? (flow::RegisterSet(*mask) << file.first) & file.all() : file.all();
  (is_result ? access.writes : access.reads) |= selected;
  if (is_result && mask) access.overwrites |= selected;
}

}  // namespace

unsigned data_registers(const Syntax& syntax) { return access_width(syntax, false); }

// "16816" is 16 x 8 x 16, "884" is 8 x 8 x 4; newer opcodes write "64x128x16".
MatrixShape matrix_shape(const Syntax& syntax) {
  for (const std::string_view modifier : syntax.modifiers) {
    if (!leading_number(modifier)) continue;
    if (const std::vector<std::string_view> sizes = split(modifier, 'x'); sizes.size() == 3) {
      return {leading_number(sizes[0]).value_or(0), leading_number(sizes[1]).value_or(0),
              leading_number(sizes[2]).value_or(0)};
    }
    if (modifier.starts_with("168")) return {16, 8, leading_number(modifier.substr(3)).value_or(0)};
    if (modifier.starts_with("88")) return {8, 8, leading_number(modifier.substr(2)).value_or(0)};
  }
  return {};
}

Access register_access(const Syntax& syntax, const Opcode& opcode, device::Arch arch) {
  Access access;
  const size_t results = count_results(syntax, opcode.shape);
  const bool roles_known = opcode.shape != Shape::unknown && opcode.shape != Shape::texture;
  size_t position = 0;
  for (size_t index = 0; index < syntax.operands.size(); ++index) {
    const Operand& operand = syntax.operands[index];
    const bool is_result = index < results;
    if (operand.text == "PR" || operand.text == "UPR") add_selected_predicates(syntax, operand, is_result, access);
    for (const NamedRegister& named : operand.registers) {
      unsigned width = 1;
      // A surface's coordinates are in brackets too.
      if (operand.in_brackets && roles_known) {
        width = address_width(syntax, named, position, arch);
      } else if (!named.is_predicate()) {
        width = operand_width(syntax, opcode.shape, named, position, is_result);
      }
      const unsigned widest = named.file == &uniform ? widest_uniform_operand(opcode, position) : general.size;
      const flow::RegisterSet registers = named.file->range(named.number, width == 0 ? widest : width);
      const bool certain = roles_known && width != 0;
      if (!is_result || !certain) access.reads |= registers;
      if (opcode.shape == Shape::texture && !named.is_predicate()) {
        access.writes |= named.file->range(named.number, results == 0 ? 0 : most_texture_results(syntax, position));
      } else if (!operand.in_brackets && (is_result || !certain)) {
        access.writes |= registers;
      }
      if (is_result && certain) access.overwrites |= registers;
    }
    position += operand.is_predicate() ? 0 : 1;
  }
  for (const NamedRegister& named : syntax.guard.registers) access.reads |= named.file->range(named.number, 1);
  if (!syntax.guard.text.empty()) access.overwrites.reset();
  return access;
}

}  // namespace warpsight::sass
