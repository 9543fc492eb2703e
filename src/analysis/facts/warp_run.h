// One warp's addresses and branches, worked out lane by lane for one trip through each loop.
//
// Running the integer code itself gives the answer for shifts, masks, swizzles and divisions, where matching patterns
// would not. Arguments are not known, so each gets a stand-in: a distinct prime times a power of two, which keeps rows
// aligned and lets a stride be factored back into the arguments that made it. What is loaded is a hash of its address.
// No branch is believed that rests on a stand-in.
#pragma once

#include "analysis/facts/slice.h"

namespace warpsight::analysis {

using Lanes = std::array<uint32_t, device::warp_size>;
using LaneMask = uint32_t;
using Shape3 = std::array<uint32_t, 3>;
inline constexpr LaneMask all_lanes = ~0U;

inline bool is_on(LaneMask mask, uint32_t lane) { return (mask >> lane & 1) != 0; }

struct WarpInputs {
  Shape3 block{};
  std::optional<Shape3> grid;
  uint32_t warp = 0;
  bool other_arguments = false;
  uint32_t advanced_depth = 0;  // loops of this depth are on their second trip; 0 for none
  // Not a real warp. Lane 0 is a block's first thread; lanes 1 to 6 are each one step from it, in threadIdx.x, y, z
  // and blockIdx.x, y, z; the rest are threads from all over the block.
  bool survey = false;
  // For a survey of another kind, in which each lane is the warp's first thread in a block: this one and those after
  // it.
  std::optional<uint32_t> first_block;
  bool other_block = false;

  uint32_t threads() const { return block[0] * block[1] * block[2]; }
  Shape3 thread_index(uint32_t lane) const;
  Shape3 block_index(uint32_t lane) const;
};

inline constexpr uint32_t stand_in_grid = 521;  // along each axis
// For the word of the parameters at this offset in constant bank 0.
uint32_t stand_in(const LaunchConstants& constants, uint32_t offset, bool other_arguments = false);

// Which lanes a condition can hold in, and which it can fail in. Where it is not known, that is both.
struct Split {
  LaneMask may_hold = 0;
  LaneMask may_fail = 0;
  bool follows_data = false;  // each lane goes by data of its own

  bool is_known() const { return (may_hold & may_fail) == 0; }
  bool parts_warp() const { return is_known() && may_hold != 0 && may_fail != 0; }
};

class WarpRun {
 public:
  // Inputs with an advanced loop need the run of its first trip.
  WarpRun(const Slice& slice, const WarpInputs& inputs, const WarpRun* first_trip = nullptr);

  const WarpInputs& inputs() const { return inputs_; }
  LaneMask lanes_in(uint32_t block) const { return entering_[block]; }
  Split split(uint32_t at, const sass::Condition& condition) const;
  Split split_by_guard(uint32_t at) const;
  // The low 32 bits.
  Lanes addresses(const Site& site) const;
  LaneMask lanes_at(const Site& site) const;
  // Whether its lanes differ by data that is not known.
  bool is_scattered(const Site& site) const;
  uint64_t source(uint32_t at, const sass::Source& source, uint32_t lane) const;

 private:
  struct Held {
    Lanes lanes{};
    bool scattered = false;
    bool uniform = true;
  };
  class Operands;

  const Held& held(ValueId value) const {
    return held_[slice_.slot_of[value] == Slice::no_slot ? 0 : slice_.slot_of[value]];
  }
  uint32_t constant(uint8_t bank, uint32_t offset) const;
  void narrow(Split& split, uint32_t at, unsigned predicate, bool negated) const;
  void leave(uint32_t block);
  LaneMask lanes_along(uint32_t from, uint32_t to) const;
  void merge(const ir::Value& value, Held& out) const;
  void choose(const ir::Value& value, Held& out) const;
  void fill_unknown(ValueId id, Held& out) const;
  void read_special(sass::Special special, Held& out) const;
  void calculate(const ir::Value& value, Held& out) const;

  const Slice& slice_;
  const Code& code_;
  WarpInputs inputs_;
  const WarpRun* first_trip_;
  std::vector<Held> held_;  // by slot
  std::vector<LaneMask> entering_;
  std::vector<Split> leaving_;
};

}  // namespace warpsight::analysis
