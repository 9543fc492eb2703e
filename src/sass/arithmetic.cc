#include "sass/arithmetic.h"

#include <map>

#include "base/text.h"
#include "sass/operands.h"

namespace warpsight::sass {
namespace {

std::pair<std::string_view, Precision> matrix_precision(const Syntax& syntax) {
  using enum Precision;
  switch (syntax.opcode.front()) {
    case 'D': return {"tensor_fp64", tensor_fp64};
    case 'I': return {"tensor_integer", syntax.has("S4") || syntax.has("U4") ? tensor_int4 : tensor_int8};
    case 'O': return {"tensor_fp4", tensor_fp4};
    // No slower rate is published for products with scale factors.
    case 'Q': return {"tensor_fp8", syntax.has("F32") && !syntax.has("SF") ? tensor_fp8_into_fp32 : tensor_fp8};
    default:
      if (syntax.has("TF32")) return {"tensor_tf32", tensor_tf32};
      if (syntax.has("BF16")) return {"tensor_bf16", tensor_bf16};
      return {"tensor_fp16", syntax.has("F32") ? tensor_fp16_into_fp32 : tensor_fp16};
  }
}

// A product into RZ only marks the end of a group of products.
bool is_product(const Syntax& syntax) {
  return syntax.opcode.ends_with("MMA") && !syntax.operands.empty() && syntax.operands.front().text != "RZ";
}

std::optional<Arithmetic> matrix_product(const Syntax& syntax) {
  const auto [m, n, k] = matrix_shape(syntax);
  if (m == 0 || syntax.opcode.starts_with('B')) return std::nullopt;
  const uint64_t lanes = look_up_opcode(syntax.opcode).shape == Shape::warpgroup_matrix ? 128 : 32;
  const auto [name, precision] = matrix_precision(syntax);
  return Arithmetic{std::string(name), static_cast<uint32_t>(2 * m * n * k / lanes), {precision, syntax.has("SP")}};
}

}  // namespace

bool is_uncounted_product(const Syntax& syntax) { return is_product(syntax) && !matrix_product(syntax); }

std::optional<Arithmetic> arithmetic_of(const Syntax& syntax) {
  if (is_product(syntax)) return matrix_product(syntax);
  static const std::map<std::string_view, Arithmetic> known = {
      {"FADD", {"fp32", 1}},    {"FMUL", {"fp32", 1}},      {"FFMA", {"fp32", 2}},      {"FADD32I", {"fp32", 1}},
      {"FMUL32I", {"fp32", 1}}, {"FFMA32I", {"fp32", 2}},   {"FADD2", {"fp32", 2}},     {"FMUL2", {"fp32", 2}},
      {"FFMA2", {"fp32", 4}},   {"FHADD", {"fp32", 1}},     {"FHFMA", {"fp32", 2}},     {"DADD", {"fp64", 1}},
      {"DMUL", {"fp64", 1}},    {"DFMA", {"fp64", 2}},      {"HADD2", {"fp16", 2}},     {"HMUL2", {"fp16", 2}},
      {"HFMA2", {"fp16", 4}},   {"HADD2_32I", {"fp16", 2}}, {"HMUL2_32I", {"fp16", 2}}, {"HFMA2_32I", {"fp16", 4}}};
  const auto found = known.find(syntax.opcode);
  if (found == known.end()) return std::nullopt;
  Arithmetic arithmetic = found->second;
  if (arithmetic.precision == "fp64") arithmetic.pace.precision = Precision::fp64;
  if (arithmetic.precision != "fp16") return arithmetic;
  // ptxas also uses these to set a register to a constant, and to widen a half.
  const bool sets_constant =
      syntax.operands.size() > 2 && syntax.operands[1].text == "-RZ" && syntax.operands[2].text == "RZ";
  if (sets_constant || (syntax.opcode == "HADD2" && syntax.has("F32"))) return std::nullopt;
  if (syntax.has("BF16_V2")) arithmetic.precision = "bf16";
  arithmetic.pace.precision = syntax.has("BF16_V2") ? Precision::bf16 : Precision::fp16;
  return arithmetic;
}

}  // namespace warpsight::sass
