#include "target/nvidia/sass/assembler.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text.h"
#include "target/nvidia/sass/operands.h"
#include "unit/inputs.h"

namespace warpsight::sass {
namespace {

// Spellings that differ between architectures, and mean the same.
std::string normalized(std::string text) {
  for (const auto& [from, to] : {std::pair{"REDG", "RED"},
                                 {"VIMNMX", "IMNMX"},
                                 {"R2, PT, PT, R2", "R2, R2"},
                                 {".SYS", ""},
                                 {"RZ.U32+", ""},
                                 {"UPT, UPT, ", ""},
                                 {"0x80, 0x0", "0x80"}}) {
    if (const size_t at = text.find(from); at != std::string::npos) text.replace(at, std::strlen(from), to);
  }
  return text;
}

TEST(Assembler, NvdisasmReadsWhatWasMeant) {
  for (const uint32_t sm : {75, 80, 86, 89, 90, 100, 120, 121}) {
    Assembler code({sm});
    std::vector<std::string> meant;
    const auto means = [&](const char* text) { meant.emplace_back(text); };
    code.ballot(UR{62}, !P{5}), means("VOTEU.ANY UR62, UPT, !P5");
    code.ballot(R{200}), means("VOTE.ANY R200, PT, PT");
    code.ballot(UR{3}, UP{6}, P{2}), means("VOTEU.EQ UR3, UP6, P2");
    code.vote(P{3}, Vote::all, !P{6}), means("VOTE.ALL P3, !P6");
    code.vote(P{3}, Vote::same, P{1}), means("VOTE.EQ P3, P1");
    code.raising(3).all_same(P{5}, R{17}), means("MATCH.ALL P5, RZ, R17");
    if (code.can_elect()) code.elect(P{4}), means("ELECT P4, URZ, PT");
    code.only_if(!UP{5}).multiply(UR{4}, UR{6}, 9), means("@!UP5 UIMAD.U32 UR4, UR6, 0x9, URZ");
    code.multiply(UR{4}, UR{6}, UR{7}), means("UIMAD.U32 UR4, UR6, UR7, URZ");
    code.multiply_wide(UR{4}, UR{6}, UR{7}), means("UIMAD.WIDE.U32 UR4, UR6, UR7, URZ");
    code.read_grid_size(UR{9}, 1, 2), means(sm < 100 ? "ULDC UR9, c[0x0][0x10]" : "LDCU UR9, c[0x0][0x374]");
    code.raising(0).read(UR{2}, SpecialRegister::clock), means("S2UR UR2, SR_CLOCKLO");
    code.raising(0).is_in(P{1}, Window::shared, R{6}), means("QSPC.E.S P1, RZ, [R6]");
    code.raising(0).is_in(P{1}, Window::local, R{6}), means("QSPC.E.L P1, RZ, [R6]");
    code.keep_larger_in_memory(UR{0}, R{5}, 256, R{2}), means("RED.E.MAX.64.STRONG.GPU [R5.U32+UR0+0x100], R2");
    code.count_bits(UR{7}, UR{9}), means("UPOPC UR7, UR9");
    code.raising(2).count_bits(R{7}, R{9}), means("POPC R7, R9");
    code.set(UR{1}, 0xabcd), means("UMOV UR1, 0xabcd");
    code.add(UR{5}, UR{6}, -3), means("UIADD3 UR5, UR6, -0x3, URZ");
    code.add_product(UR{5}, UR{2}, 256), means("UIMAD.U32 UR5, UR2, 0x100, UR5");
    code.add_product_wide(UR{60}, UR{3}, 1), means("UIMAD.WIDE.U32 UR60, UR3, 0x1, UR60");
    code.clear_pair(UR{10}), means("UIMAD.WIDE.U32 UR10, URZ, 0x0, URZ");
    code.raising(0).read(UR{2}, SpecialRegister::sm), means("S2UR UR2, SR_VIRTUALSMID");
    code.raising(5).read(R{4}, SpecialRegister::lower_lanes), means("S2R R4, SR_LTMASK");
    code.raising(5).read(R{4}, SpecialRegister::lane), means("S2R R4, SR_LANEID");
    code.only_if(!P{1}).set(R{254}, 7), means("@!P1 MOV R254, 0x7");
    code.copy(R{3}, UR{44}), means("MOV R3, UR44");
    code.multiply_add(R{3}, R{4}, 24, R{5}), means("IMAD.U32 R3, R4, 0x18, R5");
    code.shift_right(R{8}, R{9}), means("SHF.R.W.U32.HI R8, RZ, R9, R8");
    code.keep_byte(R{8}, 0), means("PRMT R8, R8, 0x4440, RZ");
    code.compare(P{2}, R{8}, Comparison::at_least, 32, P{6}), means("ISETP.GE.U32.AND P2, PT, R8, 0x20, P6");
    code.compare(P{1}, R{8}, Comparison::equal, 0, !P{3}), means("ISETP.EQ.U32.AND P1, PT, R8, 0x0, !P3");
    code.compare(P{1}, R{8}, Comparison::below_signed, -5), means("ISETP.LT.AND P1, PT, R8, -0x5, PT");
    code.compare(P{1}, R{8}, Comparison::at_least_signed, 5), means("ISETP.GE.AND P1, PT, R8, 0x5, PT");
    code.combine(R{2}, P(), R{8}, R{3}, input_a & input_b), means("LOP3.LUT R2, R8, R3, RZ, 0xc0, !PT");
    code.compare(P{0}, R{8}, Comparison::below, 1), means("ISETP.LT.U32.AND P0, PT, R8, 0x1, PT");
    code.is_positive(P{4}, UR{33}), means("ISETP.LT.AND P4, PT, RZ, UR33, PT");
    code.combine(R{6}, P{1}, R{2}, R{3}, input_a | input_b), means("LOP3.LUT P1, R6, R2, R3, RZ, 0xfc, !PT");
    code.both(P{0}, !P{1}, P{2}), means("PLOP3.LUT P0, PT, !P1, P2, PT, 0x80");
    code.save_predicates(R{9}, 0x7f), means("P2R R9, PR, RZ, 0x7f");
    code.restore_predicates(R{9}, 2), means("R2P PR, R9, 0x2");
    code.raising(1).store_on_stack(-16, R{11}), means("STL [R1+-0x10], R11");
    code.raising(1).load_from_stack(R{11}, -8), means("LDL R11, [R1+-0x8]");
    code.add_to_memory(UR{0}, R{5}, 256, R{2}), means("RED.E.ADD.64.STRONG.GPU [R5.U32+UR0+0x100], R2");
    code.add_to_memory(UR{8}, R(), 8, R{2}), means("RED.E.ADD.64.STRONG.GPU [UR8+0x8], R2");
    code.read_pair(R{4}, SpecialRegister::clock), means("CS2R R4, SR_CLOCKLO");
    code.read_pair(R{6}, SpecialRegister::timer), means("CS2R R6, SR_GLOBALTIMERLO");
    code.raising(5).read(R{4}, SpecialRegister::slot), means("S2R R4, SR_VIRTID");
    code.raising(5).read(R{4}, SpecialRegister::thread_z), means("S2R R4, SR_TID.Z");
    code.raising(5).read(R{4}, SpecialRegister::block_z), means("S2R R4, SR_CTAID.Z");
    code.keep_byte(R{8}, 1), means("PRMT R8, R8, 0x4441, RZ");
    code.multiply_add(R{3}, R{4}, R{6}, R{5}), means("IMAD.U32 R3, R4, R6, R5");
    code.add_product_wide(R{2}, R{5}, R{7}), means("IMAD.WIDE.U32 R2, R5, R7, R2");
    code.keep_smaller(R{2}, R{9}), means("IMNMX.U32 R2, R2, R9, PT");
    code.copy(UR{2}, R{6}, 2, 1), means("R2UR UR2, R6"), means("R2UR UR3, R7"), means("NOP");
    code.is_below(P{1}, R{7}, UR{3}), means("ISETP.LT.U32.AND P1, PT, R7, UR3, PT");
    code.raising(1).load(R{8}, 4, UR{2}, 16), means("LDG.E.128 R8, [UR2+0x10]");
    code.raising(1).load(R{8}, 2, UR{2}, 32), means("LDG.E.64 R8, [UR2+0x20]");
    code.store(UR{2}, R(), 16, R{8}, 4), means("STG.E.128 [UR2+0x10], R8");
    code.store(UR{2}, R{5}, 40, R{8}, 2), means("STG.E.64 [R5.U32+UR2+0x28], R8");
    code.store(UR{2}, R(), 32, R{9}, 1), means("STG.E [UR2+0x20], R9");
    code.pause(15), means("NOP");
    code.only_if(P{0}).exit(), means("@P0 EXIT");
    code.branch(-static_cast<int64_t>(code.size() * sizeof(Word))), means("BRA 0x10");
    std::vector<std::string> read = test::disassemble({sm}, code.finish());
    std::ranges::transform(read, read.begin(), normalized);
    EXPECT_EQ(read, meant) << "sm_" << sm;
  }
}

TEST(Assembler, WaitsThirteenCyclesForAGuard) {
  Assembler code({90});
  code.compare(P{0}, R{2}, Comparison::not_equal, 0);
  code.set(R{3}, 1);
  code.only_if(P{0}).exit();
  const std::vector<Word> words = code.finish();
  EXPECT_EQ(words[0].get(field::stall) + words[1].get(field::stall), 13);
}

RC_GTEST_PROP(Word, ADistanceComesBackAndChangesNothingElse,
              (uint64_t low, uint64_t high, int32_t words, bool split_field)) {
  const device::Arch arch{split_field ? 90U : 80U};
  const Word branch = Word{low, high}.set(field::opcode, 0x947);
  const int64_t distance = int64_t{words} * 16;
  RC_ASSERT(read_distance(with_distance(branch, arch, distance), arch) == distance);
  RC_ASSERT(with_distance(with_distance(branch, arch, distance), arch, read_distance(branch, arch)) == branch);
}

TEST(Decoder, FindsTheTargetsThatNvdisasmPrints) {
  for (const char* arch : {"sm_75", "sm_80", "sm_90", "sm_120"}) {
    for (const char* name : {"jump_table", "function_pointers", "recursion", "prints", "divergent_shuffle"}) {
      const Program program = test::decode_kernel(test::shapes_of_code(arch), name);
      std::vector<Word> words(program.details.size());
      std::ranges::transform(program.details, words.begin(), &Detail::word);
      std::vector<std::string> ours(words.size());
      std::ranges::transform(program.instructions, ours.begin(), &ir::Instruction::text);
      // Alone in a cache that is off, the kernel is disassembled at offset 0.
      Buffer code;
      for (const Word& word : words) append(code, bytes_of(word));
      EXPECT_EQ(ours, Disassembler(NVDISASM_PROGRAM, Cache("")).disassemble(program.code.arch, {code}).front().lines)
          << arch << name;
      EXPECT_EQ(program.obstacle, "");
    }
  }
}

RC_GTEST_PROP(Operands, AnyTextOverwritesOnlyWhatItWrites, ()) {
  const std::vector<std::string> pieces = {"@",          "!",    "P0",   "R254",  "UR79", "R99999999999999999999",
                                           "PR",         ",",    " ",    ".",     "[",    "]",
                                           "desc",       "0x",   "HMMA", "HGMMA", "LDG",  "IMAD",
                                           "R2P",        "VOTE", ".64",  ".128",  ".256", ".16816",
                                           ".64x256x16", "WIDE", "NEW"};
  std::string text;
  for (const std::string& piece : *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces)))
    text += piece;
  const Instruction native = parse(text);
  const Access access = register_access(native, {90});
  RC_ASSERT((access.overwrites & ~access.writes).none());
}

TEST(Operands, AnUnknownOpcodeKeepsEverythingFromItsOperandsUpAlive) {
  const Instruction native = parse("NEWMMA R8, R4");
  const Access access = register_access(native, {90});
  EXPECT_EQ(access.reads, general.range(4, 251));
  EXPECT_TRUE(access.overwrites.none());
}

}  // namespace
}  // namespace warpsight::sass
