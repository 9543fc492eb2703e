#include "target/nvidia/sass/arithmetic.h"

namespace warpsight::sass {
namespace {

std::pair<std::string_view, Precision> matrix_precision(const Instruction& native) {
  using enum Precision;
  switch (native.facts().precision.value()) {
    case tensor_fp64: return {"tensor_fp64", tensor_fp64};
    case tensor_int8: return {"tensor_integer", native.has(Mod::S4, Mod::U4) ? tensor_int4 : tensor_int8};
    case tensor_fp4: return {"tensor_fp4", tensor_fp4};
    // No slower rate is published for products with scale factors.
    case tensor_fp8:
      return {"tensor_fp8", native.has(Mod::F32) && !native.has(Mod::SF) ? tensor_fp8_into_fp32 : tensor_fp8};
    default:
      if (native.has(Mod::TF32)) return {"tensor_tf32", tensor_tf32};
      if (native.has(Mod::BF16)) return {"tensor_bf16", tensor_bf16};
      return {"tensor_fp16", native.has(Mod::F32) ? tensor_fp16_into_fp32 : tensor_fp16};
  }
}

// A product into RZ only marks the end of a group of products.
bool is_product(const Instruction& native) {
  return native.has(product) && !native.operands.empty() && !native.operands.front().is_zero_register();
}

std::optional<Arithmetic> matrix_product(const Instruction& native) {
  const auto [m, n, k] = native.matrix;
  if (m == 0 || !native.facts().precision) return std::nullopt;
  const uint64_t lanes = native.facts().shape == Shape::warpgroup_matrix ? 128 : 32;
  const auto [name, precision] = matrix_precision(native);
  return Arithmetic{std::string(name), static_cast<uint32_t>(2 * m * n * k / lanes), {precision, native.has(Mod::SP)}};
}

}  // namespace

bool is_uncounted_product(const Instruction& native) { return is_product(native) && !matrix_product(native); }

std::optional<Arithmetic> arithmetic_of(const Instruction& native) {
  if (is_product(native)) return matrix_product(native);
  const OpcodeFacts& facts = native.facts();
  if (facts.flops == 0) return std::nullopt;
  // ptxas also uses those for halves to set a register to a constant, and to widen a half.
  if (facts.precision == Precision::fp16 &&
      (native.multiplies_zeros() || (native.is(Op::HADD2) && native.has(Mod::F32))))
    return std::nullopt;
  if (facts.precision == Precision::fp16 && native.has(Mod::BF16_V2))
    return Arithmetic{"bf16", facts.flops, {Precision::bf16}};
  return Arithmetic{std::string(name_of(facts.opcode_class)), facts.flops, {facts.precision.value()}};
}

}  // namespace warpsight::sass
