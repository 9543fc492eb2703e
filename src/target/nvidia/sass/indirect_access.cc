// The places in a tensor map are those that ptxas writes for `tensormap.replace`, and that the driver fills.
#include "target/nvidia/sass/indirect_access.h"

#include "target/nvidia/sass/operands.h"

namespace warpsight::sass {
namespace {

using Meaning = IndirectAccess::Meaning;

constexpr uint32_t map_address_at = 0x00;
constexpr uint32_t map_format_at = 0x08;
constexpr uint32_t map_sizes_at = 0x20;
constexpr uint32_t map_first_box_size_at = 0x34;
constexpr uint32_t map_other_box_sizes_at = 0x38;
constexpr uint32_t map_pixels_at = 0x3c;
constexpr uint32_t most_axes = 5;

std::optional<UR> uniform_operand(const Instruction& native, size_t place) {
  if (place >= native.operands.size() || native.operands[place].registers().empty()) return std::nullopt;
  const NamedRegister& named = native.operands[place].registers().front();
  const bool is_uniform =
      named.file == &uniform && named.number < uniform.size && named.bracket != NamedRegister::Bracket::desc;
  return is_uniform ? std::optional(UR{named.number}) : std::nullopt;
}

// As in "UBLKCP.S.G [UR4], [UR8], UR6": the destination, the source and the length.
std::optional<IndirectAccess> bulk_access(const Instruction& native) {
  if (!native.has(Mod::G)) return std::nullopt;
  const bool loads = !native.starts_with(Mod::G);
  IndirectAccess access{Form::bulk, loads ? Direction::load : Direction::store, native.has(Mod::MULTICAST)};
  if (native.opcode == Op::UBLKRED) access.direction = Direction::reduce;
  const std::optional<UR> address = uniform_operand(native, loads ? 1 : 0);
  const std::optional<UR> length = uniform_operand(native, 2);
  if (address && length) access.parts = {{Meaning::address, *address}, {Meaning::length, *length}};
  return access;
}

// As in "UTMALDG.2D.MULTICAST [UR4], [UR14], UR8". From the first operand on are the address in shared memory, a load's
// barrier, and the corner. The second has the address of the map.
IndirectAccess tensor_access(const Instruction& native, Direction direction) {
  IndirectAccess access{Form::tensor, direction, native.has(Mod::MULTICAST), native.has(Mod::IM2COL)};
  const uint32_t axes = native.axes;
  const std::optional<UR> first = uniform_operand(native, 0);
  const std::optional<UR> map = uniform_operand(native, 1);
  if (axes == 0 || axes > most_axes || !first || !map || native.has(Mod::GATHER4, Mod::SCATTER4, Mod::W, Mod::W128))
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
  if (const std::optional<UR> receivers = uniform_operand(native, 2); receivers && access.is_multicast)
    access.parts.push_back({Meaning::receivers, *receivers});
  return access;
}

// Before sm_90 the handle is in a constant or in the lanes' registers.
IndirectAccess access_by_handle(const Instruction& native, Form form, Direction direction) {
  IndirectAccess access{form, direction};
  if (form == Form::surface && native.has(Mod::D)) access.lane_bytes = bytes_of_a_lane(native);
  for (size_t place = 0; place < native.operands.size() && access.parts.empty(); ++place) {
    if (const std::optional<UR> handle = uniform_operand(native, place)) access.parts = {{Meaning::handle, *handle}};
  }
  return access;
}

}  // namespace

std::optional<IndirectAccess> indirect_access(const Instruction& native) {
  const std::optional<Reach> reach = native.facts().reach;
  if (!reach) return std::nullopt;
  if (reach->form == Form::bulk) return bulk_access(native);
  if (reach->form == Form::tensor) return tensor_access(native, reach->direction);
  return access_by_handle(native, reach->form, reach->direction);
}

}  // namespace warpsight::sass
