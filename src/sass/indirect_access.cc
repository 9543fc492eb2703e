// The places in a tensor map are those that ptxas writes for `tensormap.replace`, and that the driver fills.
#include "sass/indirect_access.h"

#include "base/text.h"
#include "sass/operands.h"

namespace warpsight::sass {
namespace {

using Direction = IndirectAccess::Direction;
using Form = IndirectAccess::Form;
using Meaning = IndirectAccess::Meaning;

constexpr uint32_t map_address_at = 0x00;
constexpr uint32_t map_format_at = 0x08;
constexpr uint32_t map_sizes_at = 0x20;
constexpr uint32_t map_first_box_size_at = 0x34;
constexpr uint32_t map_other_box_sizes_at = 0x38;
constexpr uint32_t map_pixels_at = 0x3c;
constexpr uint32_t most_axes = 5;

std::optional<UR> uniform_operand(const Syntax& syntax, size_t place) {
  if (place >= syntax.operands.size() || syntax.operands[place].registers.empty()) return std::nullopt;
  const NamedRegister& named = syntax.operands[place].registers.front();
  const bool is_uniform = named.file == &uniform && named.number < uniform.size && named.bracket != "desc";
  return is_uniform ? std::optional(UR{named.number}) : std::nullopt;
}

// As in "UBLKCP.S.G [UR4], [UR8], UR6": the destination, the source and the length.
std::optional<IndirectAccess> bulk_access(const Syntax& syntax) {
  if (!syntax.has("G")) return std::nullopt;
  const bool loads = syntax.modifiers.front() != "G";
  IndirectAccess access{Form::bulk, loads ? Direction::load : Direction::store, syntax.has("MULTICAST")};
  if (syntax.opcode == "UBLKRED") access.direction = Direction::reduce;
  const std::optional<UR> address = uniform_operand(syntax, loads ? 1 : 0);
  const std::optional<UR> length = uniform_operand(syntax, 2);
  if (address && length) access.parts = {{Meaning::address, *address}, {Meaning::length, *length}};
  return access;
}

// As in "UTMALDG.2D.MULTICAST [UR4], [UR14], UR8". From the first operand on are the address in shared memory, a load's
// barrier, and the corner. The second has the address of the map.
IndirectAccess tensor_access(const Syntax& syntax, Direction direction) {
  IndirectAccess access{Form::tensor, direction, syntax.has("MULTICAST"), syntax.has("IM2COL")};
  const auto is_understood = [](std::string_view modifier) {
    return !contains(modifier, "GATHER") && !contains(modifier, "SCATTER") && !modifier.starts_with('W');
  };
  const uint64_t axes = syntax.modifiers.empty() ? 0 : leading_number(syntax.modifiers.front()).value_or(0);
  const std::optional<UR> first = uniform_operand(syntax, 0);
  const std::optional<UR> map = uniform_operand(syntax, 1);
  if (axes == 0 || axes > most_axes || !first || !map || !std::ranges::all_of(syntax.modifiers, is_understood))
    return access;
  access.parts = {{Meaning::address, *map, map_address_at},
                  {Meaning::format, *map, map_format_at},
                  {Meaning::first_box_size, *map, map_first_box_size_at},
                  {Meaning::other_box_sizes, *map, map_other_box_sizes_at}};
  if (access.is_im2col) access.parts.back() = {Meaning::pixels, *map, map_pixels_at};
  for (uint32_t axis = 0; axis < axes; ++axis) {
    access.parts.push_back({Meaning::size, *map, map_sizes_at + 4 * axis});
    access.parts.push_back({Meaning::corner, UR{first->number + (direction == Direction::load ? 2 : 1) + axis}});
  }
  if (const std::optional<UR> receivers = uniform_operand(syntax, 2); receivers && access.is_multicast)
    access.parts.push_back({Meaning::receivers, *receivers});
  return access;
}

// Before sm_90 the handle is in a constant or in the lanes' registers.
IndirectAccess access_by_handle(const Syntax& syntax, Form form, Direction direction) {
  IndirectAccess access{form, direction};
  if (form == Form::surface && syntax.has("D")) {
    const bool is_byte = syntax.has("U8") || syntax.has("S8");
    access.lane_bytes = is_byte ? 1 : syntax.has("U16") || syntax.has("S16") ? 2 : 4 * data_registers(syntax);
  }
  for (size_t place = 0; place < syntax.operands.size() && access.parts.empty(); ++place) {
    if (const std::optional<UR> handle = uniform_operand(syntax, place)) access.parts = {{Meaning::handle, *handle}};
  }
  return access;
}

}  // namespace

std::optional<IndirectAccess> indirect_access(const Syntax& syntax) {
  const std::string_view opcode = syntax.opcode;
  if (opcode == "UBLKCP" || opcode == "UBLKRED") return bulk_access(syntax);
  if (opcode == "UTMALDG") return tensor_access(syntax, Direction::load);
  if (opcode == "UTMASTG") return tensor_access(syntax, Direction::store);
  if (opcode == "UTMAREDG") return tensor_access(syntax, Direction::reduce);
  if (opcode == "TEX" || opcode == "TLD" || opcode == "TLD4" || opcode == "TXD")
    return access_by_handle(syntax, Form::texture, Direction::load);
  if (opcode == "SULD") return access_by_handle(syntax, Form::surface, Direction::load);
  if (opcode == "SUST") return access_by_handle(syntax, Form::surface, Direction::store);
  if (opcode == "SUATOM" || opcode == "SURED") return access_by_handle(syntax, Form::surface, Direction::reduce);
  return std::nullopt;
}

}  // namespace warpsight::sass
