// The arithmetic that an instruction does, for counting FLOPs.
#pragma once

#include <optional>
#include <string>

#include "target/nvidia/device/speeds.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::sass {

struct Arithmetic {
  std::string precision;  // of the inputs: "fp32", "tensor_bf16"
  uint32_t per_lane = 0;  // additions and multiplications; a matrix product is shared among its lanes
  device::Pace pace;      // a sparse product counts its zeros, as the data sheets do
};

// Nothing for an instruction that is neither floating-point addition and multiplication nor a matrix product, or
// whose text does not give the product's size.
std::optional<Arithmetic> arithmetic_of(const Instruction& native);

// A matrix product that arithmetic_of() cannot count. Those in tensor memory (tcgen05) take their shape and types from
// a register, and no rate is published for those of single bits.
bool is_uncounted_product(const Instruction& native);

}  // namespace warpsight::sass
