#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/files.h"
#include "base/text.h"
#include "collect/measure/kernel_view.h"
#include "collect/measure/memory/estimate.h"
#include "collect/measure/memory/traffic.h"
#include "target/nvidia/sass/arithmetic.h"

namespace warpsight::measure {
namespace {

// Each line has an instruction, Nsight Compute's cost and ideal for one warp, and the element that each lane took.
TEST(Traffic, EqualsNsightComputes) {
  const Buffer file = read_file(Path(FIXTURES_FOLDER) / "access_patterns.ncu.txt");
  const std::vector<std::string_view> lines = split(trim(as_text(file)), '\n');
  ASSERT_GT(lines.size(), 1000U);
  for (const std::string_view line : lines) {
    const std::vector<std::string_view> cells = split(line, ' ');
    const std::string text = fmt::format("{} [R2]", cells[0]);
    const sass::MemoryAccess access = sass::memory_accesses(sass::parse(text)).at(0);
    builtin::WarpRequest request{public_form(access.kind), access.bytes};
    for (uint32_t lane = 0; lane < access.lanes; ++lane) {
      const std::optional<uint64_t> element = leading_number(cells.at(4 + lane));
      if (element || access.kind == sass::AccessKind::matrix) request.lanes |= 1U << lane;
      request.addresses[lane] = element.value_or(0) * access.bytes;
    }
    const builtin::Traffic ours =
        builtin::traffic_in(cells[1] == "sectors" ? WARPSIGHT_GLOBAL : WARPSIGHT_SHARED, request);
    EXPECT_EQ(ours.actual, leading_number(cells[2])) << line;
    EXPECT_EQ(ours.ideal, leading_number(cells[3])) << line;
  }
}

RC_GTEST_PROP(CostEstimate, IsExactForALinearCostHoweverBiasedTheSample, ()) {
  const uint64_t for_each_request = *rc::gen::inRange(0, 5);
  const uint64_t for_each_lane = *rc::gen::inRange(0, 5);
  builtin::CostEstimate estimate;
  for (const uint32_t lanes : {32U, 32U, *rc::gen::inRange(1U, 32U)})
    estimate.add_sample(lanes, for_each_request + for_each_lane * lanes);
  const uint64_t requests = *rc::gen::inRange(1, 1'000'000);
  const uint64_t lanes = *rc::gen::inRange(requests, 32 * requests);
  RC_ASSERT(estimate.total(lanes, requests) == for_each_request * requests + for_each_lane * lanes);
}

TEST(MemoryAccess, ReadsEachFormOfAddress) {
  const auto accesses = [](std::string_view text) { return sass::memory_accesses(sass::parse(text)); };
  const sass::MemoryAccess shared = accesses("@!P2 LDS.64 R4, [R3.X8+UR5+-0x10]").at(0);
  EXPECT_EQ(std::tuple(shared.bytes, shared.registers.base.number, shared.registers.scale, shared.offset),
            std::tuple(8, 3, 8, -16));
  EXPECT_TRUE(shared.registers.uniform == sass::UR{5} && shared.registers.condition.first == !sass::P{2});
  const std::vector<sass::MemoryAccess> copy = accesses("LDGSTS.E.BYPASS.128 [R2+0x80], desc[UR8][R8.64], P1");
  EXPECT_TRUE(copy.at(0).space == sass::Space::shared && copy.at(0).registers.condition.always());
  EXPECT_TRUE(copy.at(1).space == sass::Space::global && copy.at(1).registers.condition.first == sass::P{1});
  EXPECT_FALSE(copy.at(1).registers.uniform);
}

TEST(Arithmetic, CountsTwoOperationsForEachMultiplyAndAdd) {
  const auto of_a_warp = [](std::string_view text) {
    const sass::Arithmetic one = sass::arithmetic_of(sass::parse(text)).value_or(sass::Arithmetic());
    return fmt::format("{} {}", 32 * one.per_lane, one.precision);
  };
  EXPECT_EQ(of_a_warp("DFMA R2, R4, R6, R8"), "64 fp64");
  EXPECT_EQ(of_a_warp("HFMA2.BF16_V2 R2, R4, R6, R8"), "128 bf16");
  EXPECT_EQ(of_a_warp("HFMA2.MMA R3, -RZ, RZ, 0, 0"), "0 ");
  EXPECT_EQ(of_a_warp("HMMA.1688.F32.TF32 R4, R8, R12, R4"), fmt::format("{} tensor_tf32", 2 * 16 * 8 * 8));
  EXPECT_EQ(of_a_warp("HGMMA.64x128x16.F32.BF16 R24, gdesc[UR4], R24"),
            fmt::format("{} tensor_bf16", 2 * 64 * 128 * 16 / 4));
}

}  // namespace
}  // namespace warpsight::measure
