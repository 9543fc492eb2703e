// The kinds of instruction that every target has, and that figures are summed by.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace warpsight::ir {

// `padding` is the NOPs after a function's end, which are listed but never run, and count as no instructions.
// clang-format off
enum class OpcodeClass : uint8_t {
  other, integer, fp16, fp32, fp64, special_function, tensor, conversion, move, predicate, warp, uniform,
  global_memory, generic_memory, shared_memory, local_memory, constant_memory,
  async_copy, atomic, texture, control, synchronization, padding,
};
inline constexpr auto opcode_class_names = std::to_array<std::string_view>({
  "other", "integer", "fp16", "fp32", "fp64", "special_function", "tensor", "conversion", "move", "predicate", "warp",
  "uniform", "global_memory", "generic_memory", "shared_memory", "local_memory", "constant_memory",
  "async_copy", "atomic", "texture", "control", "synchronization", "padding",
});
// clang-format on

constexpr std::string_view name_of(OpcodeClass kind) { return opcode_class_names.at(static_cast<size_t>(kind)); }
constexpr OpcodeClass opcode_class_named(std::string_view name) {
  const size_t index = std::ranges::find(opcode_class_names, name) - opcode_class_names.begin();
  return static_cast<OpcodeClass>(index % opcode_class_names.size());
}
constexpr bool is_load_or_store(OpcodeClass kind) {
  return kind >= OpcodeClass::global_memory && kind <= OpcodeClass::constant_memory;
}
constexpr bool is_floating_point(OpcodeClass kind) { return kind >= OpcodeClass::fp16 && kind <= OpcodeClass::fp64; }

}  // namespace warpsight::ir
