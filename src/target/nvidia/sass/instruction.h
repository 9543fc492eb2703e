// A SASS instruction, taken apart. parser.cc is the only code that reads nvdisasm's text: all else asks these types.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "target/nvidia/sass/opcodes.h"
#include "target/nvidia/sass/registers.h"

namespace warpsight::sass {

// Those that some analysis asks for. "n64" is ".64".
// clang-format off
#define WARPSIGHT_MODIFIERS(M) \
  M(n2) M(n4) M(n32) M(n64) M(n128) M(n256) M(U4) M(S4) M(U8) M(S8) M(U16) M(S16) M(U32) M(U64) M(S64) M(F16) \
  M(BF16) M(BF16_V2) M(TF32) M(F32) M(F64) M(F16x4) M(F16x8) M(BF16x4) M(BF16x8) M(F32x2) M(F32x4) M(WIDE) M(HI) \
  M(X) M(EX) M(L) M(W) M(SX32) M(MOV) M(LT) M(LE) M(EQ) M(GT) M(GE) M(NE) M(GTU) M(GEU) M(AND) M(OR) M(XOR) M(MIN) \
  M(MAX) M(ALL) M(IDX) M(RP) M(RCP) M(FTZ) M(TRUNC) M(SP) M(SF) M(E) M(CONSTANT) M(STRONG) M(GPU) M(SYS) M(MMIO) \
  M(BYPASS) M(CAS) M(CAST) M(EXCH) M(POPC) M(D) M(G) M(S) M(PF) M(MULTICAST) M(IM2COL) M(W128) M(GATHER4) \
  M(SCATTER4) M(ARV) M(ARRIVE) M(TRYWAIT) M(PHASECHK) M(TRY_ALLOC) M(ABS) M(DIV) M(CONV) M(U) M(TRAP) \
  M(COLLECTIVE) M(nNAN) M(NUM)
// clang-format on
enum class Mod : uint8_t {
  other,
#define WARPSIGHT_ENUMERATOR(name) name,
  WARPSIGHT_MODIFIERS(WARPSIGHT_ENUMERATOR)
#undef WARPSIGHT_ENUMERATOR
};

// clang-format off
enum class Special : uint8_t {
  other, zero, thread_x, thread_y, thread_z, block_x, block_y, block_z, lane, lanes_below, rank_in_cluster, clock,
};
// clang-format on

struct NamedRegister {
  // What stands before its bracket: `desc` for the UR4 in "desc[UR4][R2.64]".
  enum class Bracket : uint8_t { plain, desc, gdesc, idesc, tmem, cx };

  const RegisterFile* file = nullptr;
  uint16_t number = 0;  // the file's size for RZ, URZ, PT and UPT
  Bracket bracket = Bracket::plain;
  uint8_t scale = 1;        // ".X4"
  bool has_suffix = false;  // of any kind
  bool is_pair = false;     // ".64"
  bool is_word = false;     // ".U32"
  bool is_packed = false;   // ".F32x2"

  bool is_predicate() const { return file == &predicates || file == &uniform_predicates; }
  bool is_zero() const { return number == file->size; }
};

struct Operand {
  enum class Kind : uint8_t {
    other,  // registers too
    integer,
    real,
    constant,  // "c[0x0][0x210]"
    address,   // anything else in brackets
    special,
    scoreboard,
    symbol,
    all_predicates,  // "PR"
    all_uniform_predicates,
  };

  Kind kind = Kind::other;
  bool negated = false;   // "-"
  bool inverted = false;  // "~" or "!"
  Special special = Special::other;
  uint8_t bank = 0;
  bool is_indexed = false;  // a constant whose offset is not fixed
  uint8_t register_count = 0;
  int32_t offset = 0;    // in its last bracket
  uint64_t integer = 0;  // without its sign; also a scoreboard's number
  double real = 0;
  std::array<NamedRegister, 3> named{};

  std::span<const NamedRegister> registers() const { return {named.data(), register_count}; }
  bool in_brackets() const { return kind == Kind::constant || kind == Kind::address; }
  bool is_predicate() const { return register_count != 0 && named[0].is_predicate(); }
  // "RZ" or "-RZ".
  bool is_zero_register() const {
    return kind == Kind::other && named[0].file == &general && named[0].is_zero() && !named[0].has_suffix;
  }
  std::optional<uint64_t> natural() const {
    return kind == Kind::integer && !negated ? std::optional(integer) : std::nullopt;
  }
};

struct MatrixShape {
  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;
};

struct Instruction {
  Op opcode = Op::unknown;
  uint8_t modifier_count = 0;
  uint8_t axes = 0;                     // ".2D"
  uint8_t tensor_memory_registers = 1;  // that LDTM and STTM move for each lane
  bool is_for_half_the_lanes = false;   // of those two
  std::array<Mod, 13> modifier_slots{};
  MatrixShape matrix;  // all 0 if it states none
  std::optional<Operand> guard;
  std::vector<Operand> operands;

  const OpcodeFacts& facts() const { return opcode_table[static_cast<size_t>(opcode)]; }
  std::span<const Mod> modifiers() const { return {modifier_slots.data(), modifier_count}; }
  // Each holds if any of its arguments does.
  bool is(std::same_as<Op> auto... opcodes) const { return ((opcode == opcodes) || ...); }
  bool has(std::same_as<Mod> auto... wanted) const { return ((std::ranges::count(modifiers(), wanted) != 0) || ...); }

  bool has(Trait trait) const { return (facts().traits & trait) == trait; }
  bool starts_with(Mod first) const { return modifier_slots[0] == first; }
  bool starts_with(Mod first, Mod second) const { return starts_with(first) && modifier_slots[1] == second; }
  bool is_64_bit() const { return has(Mod::n64, Mod::U64, Mod::S64, Mod::F64); }
  // Null if there is none.
  const Operand* operand_of(Operand::Kind kind) const {
    const auto found = std::ranges::find(operands, kind, &Operand::kind);
    return found == operands.end() ? nullptr : &*found;
  }
  bool reads_bank(uint8_t bank) const {
    return std::ranges::any_of(operands,
                               [&](auto& one) { return one.kind == Operand::Kind::constant && one.bank == bank; });
  }
  std::optional<uint64_t> last_number() const { return operands.empty() ? std::nullopt : operands.back().natural(); }
  Special special() const { return operands.empty() ? Special::other : operands.back().special; }
  // This is how some architectures load a constant: HFMA2 R0, -RZ, RZ, 0, 1.5
  bool multiplies_zeros() const {
    return operands.size() > 2 && operands[1].is_zero_register() && operands[1].negated &&
           operands[2].is_zero_register();
  }
};

// Any text parses; what is not understood names no register.
Instruction parse(std::string_view text);

// Pieces of an instruction's text, to show: "@!P0", "IMAD.WIDE", "IMAD", and the function that it names.
std::string_view guard_text(std::string_view text);
std::string_view mnemonic_text(std::string_view text);
std::string_view opcode_text(std::string_view text);
std::string_view symbol_text(std::string_view text);
// With this in place of a last word that is a number.
std::string with_target(std::string text, std::string_view target);
// Without the numbers of its registers, its targets and hints for reuse, which change whenever anything else does.
std::string without_names(std::string_view text);

}  // namespace warpsight::sass
