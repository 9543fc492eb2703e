// How much arithmetic each of NVIDIA's chips can do: the one table behind these headers and the program's advice.
//
// What the driver can be asked (multiprocessors, clocks, the memory bus) is not here. Products of one architecture
// differ, so a row holds for the products that it names, and a last row without names holds what all of them share.
//
// The rates are from the table of arithmetic throughput in the CUDA C++ Best Practices Guide, and from the peaks in
// NVIDIA's white papers and data sheets, each divided by the product's multiprocessors and clock. They were compared
// with copies and quotations of those documents, except where a row says "unchecked".
#pragma once

#include <cstddef>
#include <string_view>

namespace warpsight {

// The units whose peak a count of operations is held against. A tensor product is named after its inputs. Those of
// fp16 and fp8 have a second peak for sums that are kept in fp32, which GeForce cards do at half the rate.
enum class Precision {
  fp32,
  fp64,
  tensor_fp16,
  fp16,
  bf16,
  tensor_fp16_into_fp32,
  tensor_bf16,
  tensor_tf32,
  tensor_fp8,
  tensor_fp8_into_fp32,
  tensor_fp4,
  tensor_int8,
  tensor_int4,
  tensor_fp64,
};

namespace detail {

// Operations that one multiprocessor finishes in a cycle, a multiply-add being two; 0 where that is not known.
struct Chip {
  struct Plain {
    double fp32 = 0, fp64 = 0, fp16 = 0, bf16 = 0;
  };
  // For dense matrices.
  struct Tensor {
    double fp16 = 0, fp16_into_fp32 = 0, bf16 = 0, tf32 = 0, fp8 = 0, fp8_into_fp32 = 0, fp4 = 0, int8 = 0, int4 = 0,
           fp64 = 0;
  };

  int sm = 0;                 // 90 for sm_90
  std::string_view products;  // parts of the driver's name for the GPU, with '|' between them
  Plain plain;
  Tensor tensor;

  constexpr double operations_per_cycle(Precision precision) const {
    switch (precision) {
      case Precision::fp32: return plain.fp32;
      case Precision::fp64: return plain.fp64;
      case Precision::fp16: return plain.fp16;
      case Precision::bf16: return plain.bf16;
      case Precision::tensor_fp16: return tensor.fp16;
      case Precision::tensor_fp16_into_fp32: return tensor.fp16_into_fp32;
      case Precision::tensor_bf16: return tensor.bf16;
      case Precision::tensor_tf32: return tensor.tf32;
      case Precision::tensor_fp8: return tensor.fp8;
      case Precision::tensor_fp8_into_fp32: return tensor.fp8_into_fp32;
      case Precision::tensor_fp4: return tensor.fp4;
      case Precision::tensor_int8: return tensor.int8;
      case Precision::tensor_int4: return tensor.int4;
      case Precision::tensor_fp64: return tensor.fp64;
    }
    return 0;
  }
};

// The first row that fits is taken.
// clang-format off
inline constexpr Chip chips[] = {
    //                         fp32 fp64 fp16 bf16   fp16  >fp32 bf16  tf32  fp8    >fp32  fp4    int8   int4  fp64
    // Before Volta: unchecked.
    {50,  "",                 {256},                {}},
    {52,  "",                 {256},                {}},
    {53,  "",                 {256},                {}},
    {60,  "",                 {128},                {}},
    {61,  "",                 {256},                {}},
    {62,  "",                 {256},                {}},
    {70,  "",                 {128, 64,  256},      {1024, 1024}},
    {72,  "",                 {128, 0,   256},      {1024, 1024}},  // unchecked
    {75,  "GeForce RTX",      {128, 4,   256},      {1024, 512,  0,    0,    0,     0,     0,     2048,  4096}},
    {75,  "RTX|T4",           {128, 4,   256},      {1024, 1024, 0,    0,    0,     0,     0,     2048,  4096}},
    {75,  "",                 {128, 4,   256},      {}},
    // An A800 differs from an A100 in its links alone (unchecked).
    {80,  "A100|A800|A30",    {128, 64,  512, 256}, {2048, 2048, 2048, 1024, 0,     0,     0,     4096,  8192, 128}},
    {80,  "",                 {128, 0,   512, 256}, {}},
    // Of the GeForce row only fp16 into fp32 was checked. The A10G's figures are Amazon's; A16 and A2: unchecked.
    {86,  "GeForce",          {256, 4,   256, 256}, {1024, 512,  512,  256,  0,     0,     0,     2048,  4096, 4}},
    {86,  "A10G",             {256, 4,   256, 256}, {512,  512,  512,  256,  0,     0,     0,     1024,  2048, 4}},
    {86,  "RTX A|A40|A10|A16|A2",
                              {256, 4,   256, 256}, {1024, 1024, 1024, 512,  0,     0,     0,     2048,  4096, 4}},
    {86,  "",                 {256, 4,   256, 256}, {}},
    // Orin's tensor rates: unchecked.
    {87,  "Orin",             {256, 4,   256, 256}, {2048, 2048, 2048, 1024, 0,     0,     0,     4096,  8192, 4}},
    {87,  "",                 {256, 4,   256, 256}, {}},
    {88,  "",                 {256},                {}},  // unchecked
    // The L40S's sheet gives int4 the rate of int8, which is taken for a slip. L20 and L2: unchecked.
    {89,  "GeForce",          {256, 4,   256, 256}, {1024, 512,  512,  256,  2048,  1024,  0,     2048,  4096, 4}},
    {89,  "L40S|L4|Ada",      {256, 4,   256, 256}, {1024, 1024, 1024, 512,  2048,  2048,  0,     2048,  4096, 4}},
    {89,  "L40|L20|L2",       {256, 4,   256, 256}, {512,  512,  512,  256,  1024,  1024,  0,     1024,  2048, 4}},
    {89,  "",                 {256, 4,   256, 256}, {}},
    {90,  "H100|H200|GH200",  {256, 128, 512, 512}, {4096, 4096, 4096, 2048, 8192,  8192,  0,     8192,  0,    256}},
    // Unchecked: the H800's fp64, and all of the H20. Their sellers give both 1 TFLOP/s of fp64, in round figures.
    {90,  "H800",             {256, 4,   512, 512}, {4096, 4096, 4096, 2048, 8192,  8192,  0,     8192,  0,    4}},
    {90,  "H20",              {256, 6.5, 512, 512}, {1024, 1024, 1024, 512,  2048,  2048,  0,     2048,  0,    6.5}},
    {90,  "",                 {256, 0,   512, 512}, {}},
    // Since sm_100, bf16 outside the tensor cores is unchecked. The B300's int8 differs from one sheet to the next.
    {100, "B200|GB200",       {256, 128, 256, 256}, {8192, 8192, 8192, 4096, 16384, 16384, 32768, 16384, 0,    128}},
    {100, "",                 {256, 0,   256, 256}, {}},
    {101, "",                 {256, 4},             {}},
    {103, "B300|GB300",       {256, 4,   256, 256}, {8192, 8192, 8192, 4096, 16384, 16384, 49152, 0,     0,    4}},
    {103, "",                 {256, 4,   256, 256}, {}},
    {110, "",                 {256, 4},             {}},
    // tf32, and GeForce's int8: unchecked.
    {120, "GeForce",          {256, 4,   256, 256}, {1024, 512,  512,  256,  2048,  1024,  4096,  2048,  0,    4}},
    {120, "RTX PRO",          {256, 4,   256, 256}, {1024, 1024, 1024, 512,  2048,  2048,  4096,  2048,  0,    4}},
    {120, "",                 {256, 4,   256, 256}, {}},
    // The GB10's tensor rates: unchecked.
    {121, "GB10",             {256, 4,   256, 256}, {1024, 0,    0,    0,    0,     0,     4096}},
    {121, "",                 {256, 4,   256, 256}, {}},
};
// clang-format on

// Whether `product` starts a word of `name`. "H20" is in "NVIDIA H20-3e", but neither in "H200" nor in "GH20".
constexpr bool names_product(std::string_view name, std::string_view product) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  for (size_t at = name.find(product); at != std::string_view::npos; at = name.find(product, at + 1)) {
    const size_t end = at + product.size();
    const bool starts_word = at == 0 || name[at - 1] == ' ' || name[at - 1] == '-';
    if (starts_word && (end == name.size() || !is_digit(name[end]) || !is_digit(product.back()))) return true;
  }
  return false;
}

// All rates are 0 for an architecture that is not in the table.
inline Chip chip_of(int sm, std::string_view name) {
  for (const Chip& chip : chips) {
    if (chip.sm != sm) continue;
    if (chip.products.empty()) return chip;
    for (size_t from = 0, to = 0; to != std::string_view::npos; from = to + 1) {
      to = chip.products.find('|', from);
      if (names_product(name, chip.products.substr(from, to - from))) return chip;
    }
  }
  return {};
}

}  // namespace detail
}  // namespace warpsight
