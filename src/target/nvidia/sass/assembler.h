// Writes the few instructions that probes are made of, and works out their stall counts.
#pragma once

#include <array>
#include <vector>

#include "target/nvidia/sass/registers.h"
#include "target/nvidia/sass/word.h"

namespace warpsight::sass {

enum class SpecialRegister : uint8_t {
  lane = 0x00,
  slot = 0x03,  // in bits 8 to 14
  thread_x = 0x21,
  thread_y,
  thread_z,
  block_x = 0x25,
  block_y,
  block_z,
  lower_lanes = 0x39,
  sm = 0x43,
  clock = 0x50,
  timer = 0x52,
};
enum class Vote : uint8_t { all = 0, any = 1, same = 2 };
enum class Window : uint8_t { local = 1, shared = 2 };
// As ISETP encodes them, plus 8 for signed numbers.
enum class Comparison : uint8_t {
  below = 1,
  equal = 2,
  not_equal = 5,
  at_least = 6,
  below_signed = 9,
  at_least_signed = 14
};

// Truth tables of LOP3's inputs, to be combined with the bitwise operators.
inline constexpr uint8_t input_a = 0xf0;
inline constexpr uint8_t input_b = 0xcc;

// Each method adds one instruction and is named for what it does; the comment gives it as nvdisasm prints it.
// A predicate that the kernel itself set is taken to be ready.
class Assembler {
 public:
  explicit Assembler(device::Arch arch) : arch_(arch) {}

  // These apply to the next instruction. Instructions of the uniform pipe take a uniform guard.
  Assembler& only_if(P guard);
  Assembler& only_if(UP guard);
  Assembler& after_waiting(unsigned scoreboard_mask);
  Assembler& raising(unsigned scoreboard);  // until its result is written or, if it has none, its operands are read

  void ballot(UR to, P condition);                                 // VOTEU.ANY UR, UPT, P
  void ballot(R to);                                               // VOTE.ANY R, PT, PT
  void ballot(UR to, UP all_same, P condition);                    // VOTEU.EQ
  void vote(P to, Vote kind, P condition);                         // VOTE.ALL, .ANY or .EQ
  void elect(P to);                                                // ELECT, from sm_90: true in one of the active lanes
  void all_same(P to, R value);                                    // MATCH.ALL, which needs a scoreboard
  void count_bits(UR to, UR from);                                 // UPOPC
  void count_bits(R to, R from);                                   // POPC, which needs a scoreboard
  void set(UR to, uint32_t value);                                 // UMOV
  void add(UR to, UR from, int32_t value);                         // UIADD3 UR, from, value, URZ
  void add_product(UR to, UR from, int32_t factor);                // UIMAD.U32 UR, from, factor, UR
  void add_product_wide(UR pair, UR from, uint32_t factor);        // UIMAD.WIDE.U32
  void multiply(UR to, UR from, uint32_t factor);                  // UIMAD.U32 UR, from, factor, URZ
  void multiply(UR to, UR from, UR factor);                        // the same
  void multiply_wide(UR pair, UR from, uint32_t factor);           // UIMAD.WIDE.U32 UR, from, factor, URZ
  void multiply_wide(UR pair, UR from, UR factor);                 // the same
  void read_grid_size(UR to, unsigned axis, unsigned scoreboard);  // ULDC or, with the scoreboard, LDCU
  void clear_pair(UR pair);                                        // UIMAD.WIDE.U32 UR, URZ, 0x0, URZ
  void read(UR to, SpecialRegister special);                       // S2UR
  void read(R to, SpecialRegister special);                        // S2R
  void read_pair(R pair, SpecialRegister special);                 // CS2R
  void set(R to, uint32_t value);                                  // MOV
  void add(R to, R from, int32_t value);                           // IADD3 R, from, value, RZ
  void keep_bits(R to, R from, uint32_t mask);                     // LOP3.LUT R, from, mask, RZ, 0xc0
  void copy(R to, UR from);                                        // MOV
  void multiply_add(R to, R from, uint32_t factor, R addend = {});  // IMAD.U32
  void multiply_add(R to, R from, R factor, R addend);              // IMAD.U32
  void add_product_wide(R pair, R from, R factor);                  // IMAD.WIDE.U32
  void keep_smaller(R value, R other);                              // IMNMX.U32
  void copy(UR to, R from, unsigned words, unsigned scoreboard);    // R2UR for each word, and the wait for them
  void is_below(P to, R from, UR limit);                            // ISETP.LT.U32.AND
  void load(R to, unsigned words, UR base_pair, uint32_t offset);   // LDG.E, which needs a scoreboard
  void store(UR base_pair, R index, uint32_t offset, R from, unsigned words);        // STG.E [R.U32+UR+offset]
  void shift_right(R value, R count_modulo_32);                                      // SHF.R.W.U32.HI
  void keep_byte(R value, unsigned byte);                                            // PRMT
  void compare(P to, R from, Comparison test, uint32_t value, P also = {});          // ISETP.U32.AND
  void is_positive(P to, UR from);                                                   // ISETP.LT.AND P, PT, RZ, UR, PT
  void combine(R to, P nonzero, R a, R b, uint8_t table);                            // LOP3.LUT P, R, a, b, RZ
  void both(P to, P a, P b);                                                         // PLOP3.LUT
  void save_predicates(R to, unsigned mask);                                         // P2R
  void restore_predicates(R from, unsigned mask);                                    // R2P
  void store_on_stack(int32_t offset, R from);                                       // STL [R1+offset]
  void load_from_stack(R to, int32_t offset);                                        // LDL
  void add_to_memory(UR base_pair, R index, uint32_t offset, R value_pair);          // RED.E.ADD.64 [R.U32+UR+offset]
  void keep_larger_in_memory(UR base_pair, R index, uint32_t offset, R value_pair);  // RED.E.MAX.64, likewise
  void is_in(P to, Window window, R address_pair);                                   // QSPC, which needs a scoreboard
  void pause(int cycles);                                                            // NOP
  void exit();                                                                       // EXIT
  void branch(int64_t distance = 0);                                                 // BRA

  bool can_elect() const { return arch_.sm >= 90; }
  size_t size() const { return words_.size(); }
  // Points the branch at `index` to the next instruction to be added.
  void bind(size_t index);
  // Lets at least this many cycles pass between the first instruction and the next.
  void not_before(int cycle);
  // Lengthens the last stall until all that was written can be read, as it must be where paths part or meet.
  void settle();
  // The instructions, timed so that any other probe may follow after one instruction of the kernel.
  std::vector<Word> finish();

 private:
  // Pipes, which differ in when they read and when they write.
  enum class Pipe : uint8_t { uniform_move, uniform, vector, scoreboarded, control };
  struct Use {
    int written_at = -100;
    Pipe writer = Pipe::vector;
    int read_at = -100;
  };
  using Registers = std::initializer_list<unsigned>;

  void emit(Word word, Pipe pipe, Registers reads, Registers writes);
  void emit_product(UR to, bool wide, UR from, Word factor, unsigned factor_id);
  void emit_reduction(uint64_t operation, UR base_pair, R index, uint32_t offset, R value_pair);
  uint64_t plain_access(unsigned words) const;
  void delay_until(int cycle);
  int ready_at(unsigned source, Pipe reader) const;
  unsigned zero_uniform() const { return arch_.sm >= 100 ? 255 : 63; }

  device::Arch arch_;
  std::vector<Word> words_;
  std::array<Use, ir::RegisterSet().size()> uses_;
  int now_ = 0;  // when the next instruction issues
  Pipe last_pipe_ = Pipe::vector;
  P guard_;
  bool guard_is_uniform_ = false;
  unsigned wait_mask_ = 0;
  unsigned scoreboard_ = no_scoreboard;
};

}  // namespace warpsight::sass
