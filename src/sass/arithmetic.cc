#include "sass/arithmetic.h"

#include <map>

#include "base/text.h"
#include "sass/operands.h"

namespace warpsight::sass {
namespace {

std::string_view matrix_precision(const Syntax& syntax) {
  switch (syntax.opcode.front()) {
    case 'D': return "fp64";
    case 'I': return "integer";
    case 'Q': return "fp8";
    default: return syntax.has("TF32") ? "tf32" : syntax.has("BF16") ? "bf16" : "fp16";
  }
}

std::optional<Arithmetic> matrix_product(const Syntax& syntax, Shape shape) {
  const auto [m, n, k] = matrix_shape(syntax);
  // A product into RZ only marks the end of a group of products.
  if (m == 0 || syntax.opcode.starts_with('B') || syntax.operands.empty() || syntax.operands.front().text == "RZ")
    return std::nullopt;
  const uint64_t lanes = shape == Shape::warpgroup_matrix ? 128 : 32;
  return Arithmetic{fmt::format("tensor_{}", matrix_precision(syntax)), static_cast<uint32_t>(2 * m * n * k / lanes)};
}

}  // namespace

std::optional<Arithmetic> arithmetic_of(const Syntax& syntax) {
  const Shape shape = look_up_opcode(syntax.opcode).shape;
  if (shape == Shape::matrix || shape == Shape::warpgroup_matrix) return matrix_product(syntax, shape);
  static const std::map<std::string_view, Arithmetic> known = {
      {"FADD", {"fp32", 1}},    {"FMUL", {"fp32", 1}},      {"FFMA", {"fp32", 2}},      {"FADD32I", {"fp32", 1}},
      {"FMUL32I", {"fp32", 1}}, {"FFMA32I", {"fp32", 2}},   {"FADD2", {"fp32", 2}},     {"FMUL2", {"fp32", 2}},
      {"FFMA2", {"fp32", 4}},   {"FHADD", {"fp32", 1}},     {"FHFMA", {"fp32", 2}},     {"DADD", {"fp64", 1}},
      {"DMUL", {"fp64", 1}},    {"DFMA", {"fp64", 2}},      {"HADD2", {"fp16", 2}},     {"HMUL2", {"fp16", 2}},
      {"HFMA2", {"fp16", 4}},   {"HADD2_32I", {"fp16", 2}}, {"HMUL2_32I", {"fp16", 2}}, {"HFMA2_32I", {"fp16", 4}}};
  const auto found = known.find(syntax.opcode);
  if (found == known.end()) return std::nullopt;
  Arithmetic arithmetic = found->second;
  if (arithmetic.precision != "fp16") return arithmetic;
  // ptxas also uses these to set a register to a constant, and to widen a half.
  const bool sets_constant =
      syntax.operands.size() > 2 && syntax.operands[1].text == "-RZ" && syntax.operands[2].text == "RZ";
  if (sets_constant || (syntax.opcode == "HADD2" && syntax.has("F32"))) return std::nullopt;
  if (syntax.has("BF16_V2")) arithmetic.precision = "bf16";
  return arithmetic;
}

}  // namespace warpsight::sass
