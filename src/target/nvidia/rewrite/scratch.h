// Finds ordinary registers and a predicate that a probe can use at one place, and borrows live ones if it must.
#pragma once

#include <optional>

#include "target/nvidia/sass/assembler.h"
#include "target/nvidia/sass/hazards.h"

namespace warpsight::rewrite {

inline constexpr uint32_t stack_slot_bytes = 16;
// Longer than any instruction of fixed latency takes to write a register, tensor instructions aside.
inline constexpr int drain_cycles = 15;

struct Scratch {
  enum class Need : uint8_t { predicate, pair, pair_and_index };

  sass::R pair;  // these two if asked for
  sass::R index;
  sass::P predicate;
  std::optional<sass::R> predicate_keeper;  // holds the predicate's own value meanwhile, if it has one
  std::vector<sass::R> stacked;             // those of the above that are live, and wait on the stack
  unsigned wait_mask = 0;                   // scoreboards to wait for before touching any of them
  unsigned predicate_wait_mask = 0;         // of those, the ones for the predicate
  unsigned scoreboard = 0;                  // for the probe's own use
  unsigned registers_needed = 0;            // the kernel's register count must be at least this

  // For comparing places: lower is better.
  unsigned cost() const { return 8 * stacked.size() + (wait_mask != 0 ? 2 : 0) + (predicate_keeper ? 1 : 0); }
  void save(sass::Assembler& code) const;
  void restore(sass::Assembler& code) const;
};

// For adding all counters to memory. The registers are dead: a flush is never worth the stack.
struct FlushRegisters {
  sass::R index;
  std::vector<sass::R> pairs;       // at least one; more make it faster
  std::vector<sass::P> predicates;  // at least one more than there are pairs; these may be live
  std::optional<sass::R> predicate_keeper;
  sass::P test;  // for deciding whether to flush
  unsigned test_wait_mask = 0;
  unsigned wait_mask = 0;
  unsigned scoreboard = 0;
  unsigned registers_needed = 0;
};

// Registers that hold nothing, in aligned groups.
struct DeadRegisters {
  std::vector<sass::R> groups;
  sass::P predicate;
  unsigned wait_mask = 0;
  unsigned scoreboard = 0;
  unsigned registers_needed = 0;
};

// The uniform registers that a kernel does not name.
class SpareRegisters {
 public:
  explicit SpareRegisters(const ir::RegisterSet& named);

  std::optional<sass::UR> take_pair();
  std::optional<sass::UR> take_single();

 private:
  std::vector<sass::UR> pairs_;  // the lowest last
  std::vector<sass::UR> singles_;
};

// Code that we do not have may use any uniform register, and a branch to the entry would set them afresh.
bool registers_keep_their_values(const sass::Program& program);

// The registers of one kernel that probes may use at all.
class RegisterPool {
 public:
  RegisterPool(const sass::Program& program, uint32_t registers, bool always_stack);

  struct Place {
    uint32_t instruction;
    const ir::RegisterSet& live;
    const sass::Hazards& hazards;
  };
  // Takes nothing that the probe `reads`, and no predicate that the place's instruction reads.
  std::optional<Scratch> borrow(const Place& place, Scratch::Need need, const ir::RegisterSet& reads = {}) const;
  std::optional<FlushRegisters> for_flush(const ir::RegisterSet& live, const sass::Hazards& hazards) const;
  // For where nothing is live: the entry, and lanes that are leaving.
  std::optional<DeadRegisters> take_dead(const sass::Hazards& hazards, std::span<const unsigned> widths) const;
  unsigned quiet_scoreboard(const sass::Hazards& hazards) const;

 private:
  // What may be written under `hazards`, if it is not live.
  ir::RegisterSet usable(const sass::Hazards& hazards) const;

  const sass::Program& program_;
  uint32_t register_limit_;
  bool always_stack_;
  ir::RegisterSet stackable_;  // empty if the kernel has no stack pointer to rely on
};

}  // namespace warpsight::rewrite
