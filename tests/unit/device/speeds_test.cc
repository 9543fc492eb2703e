// The table of chips against the peaks that are published for whole products.
#include "target/nvidia/device/speeds.h"

#include <gtest/gtest.h>
#include <warpsight/detail/peaks.h>

#include "target/nvidia/sass/arithmetic.h"

namespace warpsight::device {
namespace {

struct Sheet {
  const char* name;
  uint32_t sm;
  uint32_t multiprocessors;
  double gigahertz;  // that the sheet's peaks are for
  std::vector<std::pair<const char*, double>> tera_operations;
};

constexpr const char* ffma = "FFMA R0, R1, R2, R3";
constexpr const char* dfma = "DFMA R0, R2, R4, R6";
constexpr const char* hfma = "HFMA2 R0, R1, R2, R3";
constexpr const char* bfma = "HFMA2.BF16_V2 R0, R1, R2, R3";
constexpr const char* half_mma = "HMMA.16816.F16 R12, R4, R8, R12";
constexpr const char* mixed_mma = "HMMA.16816.F32 R12, R4, R8, R12";
constexpr const char* sparse_mma = "HMMA.SP.16832.F32 R16, R4, R8, R16, R0, 0x0";
constexpr const char* bf16_mma = "HMMA.16816.F32.BF16 R12, R4, R8, R12";
constexpr const char* tf32_mma = "HMMA.1688.F32.TF32 R4, R8, R12, R4";
constexpr const char* fp8_half_mma = "QMMA.16832.F16.E4M3.E4M3 R8, R4.ROW, R8.COL, R0";
constexpr const char* fp8_mma = "QMMA.16832.F32.E4M3.E4M3 R12, R4.ROW, R8.COL, R12";
constexpr const char* fp4_mma = "OMMA.SF.16864.F32.E2M1.E2M1.E8 R20, R4, R8, R20, R12, R13, URZ";
constexpr const char* int8_mma = "IMMA.16832.S8.S8 R12, R4.ROW, R8.COL, R12";
constexpr const char* int4_mma = "IMMA.16864.S4.S4 R12, R4.ROW, R8.COL, R12";
constexpr const char* fp64_mma = "DMMA.884 R4, R8, R10, R4";
constexpr const char* bf16_wgmma = "HGMMA.64x128x16.F32.BF16 R24, gdesc[UR4], R24";
constexpr const char* sparse_fp8_wgmma = "QGMMA.SP.64x8x64.F32.E4M3.E4M3 R24, gdesc[UR8], R24, UP0, R28, gsb0";

Pace pace_of(const char* instruction) { return sass::arithmetic_of(sass::parse(instruction)).value().pace; }

TEST(Speeds, EachInstructionHasThePeakOfTheProductsDataSheet) {
  const std::vector<Sheet> sheets = {
      {"Tesla T4", 75, 40, 1.59, {{ffma, 8.1}, {mixed_mma, 65}, {int8_mma, 130}}},
      {"Quadro RTX 6000", 75, 72, 1.77, {{half_mma, 130.5}, {mixed_mma, 130.5}, {hfma, 32.6}}},
      {"NVIDIA GeForce RTX 2080 Ti", 75, 68, 1.545, {{half_mma, 107.6}, {mixed_mma, 53.8}, {int4_mma, 430.3}}},
      {"NVIDIA A100-SXM4-80GB MIG 7g.80gb", 80, 108, 1.41, {{hfma, 78}, {bfma, 39}, {sparse_mma, 624}}},
      {"NVIDIA A100 80GB PCIe", 80, 108, 1.41, {{tf32_mma, 156}, {fp64_mma, 19.5}, {int4_mma, 1248}}},
      {"NVIDIA A800-SXM4-80GB", 80, 108, 1.41, {{dfma, 9.7}, {bf16_mma, 312}}},
      {"NVIDIA GeForce RTX 3090", 86, 82, 1.695, {{ffma, 35.6}, {mixed_mma, 71}}},
      {"NVIDIA A40", 86, 84, 1.74, {{bf16_mma, 149.7}, {tf32_mma, 74.8}, {int8_mma, 299.4}}},
      {"NVIDIA RTX A6000", 86, 84, 1.8, {{sparse_mma, 309.6}}},
      {"NVIDIA A10", 86, 72, 1.695, {{bf16_mma, 125}}},
      {"NVIDIA A10G", 86, 80, 1.71, {{bf16_mma, 70}}},
      {"NVIDIA GeForce RTX 4090", 89, 128, 2.52, {{half_mma, 330.3}, {bf16_mma, 165.2}, {tf32_mma, 82.6}}},
      {"NVIDIA GeForce RTX 4090", 89, 128, 2.52, {{fp8_half_mma, 660.6}, {fp8_mma, 330.3}, {int8_mma, 660.6}}},
      {"NVIDIA L4", 89, 58, 2.04, {{bf16_mma, 121}, {fp8_mma, 242}}},
      {"NVIDIA L40", 89, 142, 2.49, {{bf16_mma, 181}, {tf32_mma, 90.5}, {fp8_mma, 362}, {int4_mma, 724}}},
      {"NVIDIA L40S", 89, 142, 2.52, {{bf16_mma, 362}, {tf32_mma, 183}, {fp8_mma, 733}}},
      {"NVIDIA RTX 6000 Ada Generation", 89, 142, 2.505, {{fp8_mma, 728.5}}},
      {"NVIDIA H100 80GB HBM3", 90, 132, 1.98, {{ffma, 66.9}, {dfma, 33.5}, {fp64_mma, 66.9}, {bfma, 133.8}}},
      {"NVIDIA H200", 90, 132, 1.83, {{bf16_wgmma, 989.4}, {sparse_fp8_wgmma, 3957.8}}},
      {"NVIDIA GH200 480GB", 90, 132, 1.83, {{tf32_mma, 494.7}}},
      {"NVIDIA H800", 90, 132, 1.83, {{bf16_wgmma, 989.4}, {dfma, 1}, {fp64_mma, 1}}},
      {"NVIDIA H20", 90, 78, 1.83, {{bf16_wgmma, 148}, {tf32_mma, 74}, {int8_mma, 296}}},
      {"NVIDIA H20-3e", 90, 78, 1.98, {{dfma, 1}}},
      {"NVIDIA B200", 100, 148, 1.965, {{ffma, 75}, {dfma, 37}, {fp64_mma, 37}}},
      {"NVIDIA B200", 100, 148, 1.86, {{bf16_mma, 2250}, {fp8_mma, 4500}, {fp4_mma, 9000}}},
      {"NVIDIA B300 SXM6 AC", 103, 148, 2.03, {{dfma, 1.25}}},
      {"NVIDIA GeForce RTX 5090", 120, 170, 2.407, {{bf16_mma, 209.5}, {fp8_mma, 419}, {fp4_mma, 1676}}},
      {"NVIDIA RTX PRO 6000 Blackwell Workstation Edition", 120, 188, 2.617, {{bf16_mma, 503.8}, {fp8_mma, 1007.6}}},
  };
  for (const Sheet& sheet : sheets) {
    const double hertz = 1e9 * sheet.gigahertz;
    const Speeds speeds = speeds_of({sheet.sm}, Stated{sheet.name, sheet.multiprocessors, hertz, 1e12, 1e6});
    const DeviceSummary header{sheet.name, static_cast<int>(sheet.sm), static_cast<int>(sheet.multiprocessors), 0,
                               hertz};
    EXPECT_EQ(speeds.why_undescribed, "");
    for (const auto& [instruction, tera] : sheet.tera_operations) {
      SCOPED_TRACE(std::string(sheet.name) + ": " + instruction);
      const Pace pace = pace_of(instruction);
      EXPECT_TRUE(speeds.knows(pace));
      // Peaks near 1 are published in round figures.
      const double error = std::max(tera / 50, 0.05);
      EXPECT_NEAR(speeds.peak_flops(pace) * sheet.multiprocessors * hertz / 1e12, tera, error);
      EXPECT_NEAR(header.peak_flops_per_second(pace.precision) / 1e12 * (pace.sparse ? 2 : 1), tera, error);
    }
  }
}

TEST(Speeds, WhatIsNotKnownIsNotTakenForAnotherChips) {
  const Speeds future = speeds_of({130}, Stated{"NVIDIA X1", 200, 2e9, 1e13, 1e8});
  EXPECT_EQ(future.why_undescribed, "warpsight has no description of NVIDIA X1 (sm_130)");
  EXPECT_GT(future.peak_flops(pace_of(bf16_mma)), 0);

  const Speeds unlisted = speeds_of({90}, Stated{"NVIDIA H2000", 100, 2e9, 1e12, 1e7});
  EXPECT_EQ(unlisted.why_undescribed, "");
  EXPECT_TRUE(unlisted.knows(pace_of(ffma)));
  EXPECT_FALSE(unlisted.knows(pace_of(dfma)));
  EXPECT_FALSE(unlisted.knows(pace_of(bf16_wgmma)));
  EXPECT_FALSE(speeds_of({75}, Stated{"NVIDIA GeForce GTX 1660"}).knows(pace_of(half_mma)));

  EXPECT_NEAR(speeds_of({90}, Stated{"NVIDIA H200", 132}).dram_bytes_per_second, 4.8e12, 0.05e12);
  EXPECT_NE(speeds_of({90}, Stated{"NVIDIA H100 PCIe", 114}).why_undescribed, "");
}

TEST(Speeds, ProductsWithoutAShapeAreUncountedAndNotZero) {
  const auto is_uncounted = [](const char* text) { return sass::is_uncounted_product(sass::parse(text)); };
  EXPECT_TRUE(is_uncounted("UTCHMMA gdesc[UR14], gdesc[UR10], tmem[UR6], tmem[UR4], idesc[UR5], UP0"));
  EXPECT_TRUE(is_uncounted("BMMA.168256.AND.POPC R4, R8.ROW, R12.COL, R4"));
  EXPECT_FALSE(is_uncounted("HGMMA.64x8x16.F16 RZ, gdesc[URZ], RZ, !UPT, gsb0"));
  EXPECT_FALSE(is_uncounted(fp4_mma));
  EXPECT_EQ(32 * sass::arithmetic_of(sass::parse(fp4_mma)).value().per_lane, 2 * 16 * 8 * 64);
}

}  // namespace
}  // namespace warpsight::device
