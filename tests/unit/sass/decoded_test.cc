// What the decoder concludes of real code.
#include <gtest/gtest.h>

#include "base/text.h"
#include "target/nvidia/sass/hazards.h"
#include "unit/inputs.h"

namespace warpsight::sass {
namespace {

// From text alone, with no scoreboards.
Program program_of(const std::vector<std::string>& texts) {
  std::vector<ListedLine> lines;
  lines.reserve(texts.size());
  for (const std::string& text : texts) lines.push_back({text});
  Program program = decode_listing({.arch = {90}}, std::move(lines));
  for (Detail& one : program.details)
    one.word.set(field::read_scoreboard, no_scoreboard).set(field::write_scoreboard, no_scoreboard);
  return program;
}

TEST(Hazards, AccumulatorsAreTakenFromTheFenceOn) {
  const Program program =
      program_of({"NOP", "WARPGROUP.ARRIVE", "NOP", "HGMMA.64x8x16.F32 R24, gdesc[UR4], RZ, !UPT", "EXIT"});
  const std::vector<Hazards> hazards = RegisterAnalysis(program).hazards_in(0);
  EXPECT_TRUE(hazards[1].unguarded().none());
  EXPECT_EQ(hazards[2].unguarded(), general.range(24, 4));
}

TEST(Disassembler, AnInstructionThatIsNotShownCostsOnlyItsOwnKernel) {
  const Word nothing{0x7918, 0x000fc00000000000};
  const Word not_shown{0x000000bcbdbc723e, 0x000fe400000000ff};  // from cuBLAS for sm_75
  Buffer plain;
  append(plain, bytes_of(nothing));
  Buffer odd = plain;
  append(odd, bytes_of(not_shown));
  append(odd, plain);
  const std::vector<Disassembly> texts = Disassembler(NVDISASM_PROGRAM, Cache("")).disassemble({75}, {odd, plain});
  EXPECT_TRUE(texts[0].lines.size() == 3 || contains(texts[0].failure, "0x10")) << texts[0].failure;
  EXPECT_EQ(texts[1].lines, std::vector<std::string>{"NOP"});
}

TEST(Uniformity, AParameterStaysUniformAfterTheWarpHasParted) {
  const Program program =
      program_of({"S2R R0, SR_TID.X", "ISETP.GT.AND P0, PT, R0, 0x3, PT", "@P0 BRA 0xa0", "LDC R2, c[0x0][0x210]",
                  "LDG.E R3, desc[UR4][RZ.64]", "@P0 BRA 0xa0", "ISETP.GT.AND P1, PT, R2, 0x3, PT", "@P1 BRA 0xa0",
                  "ISETP.GT.AND P1, PT, R3, 0x3, PT", "@P1 BRA 0xa0", "EXIT"});
  EXPECT_FALSE(program.instructions[2].uniform);
  EXPECT_TRUE(program.instructions[7].uniform);
  EXPECT_FALSE(program.instructions[9].uniform);
}

}  // namespace
}  // namespace warpsight::sass
