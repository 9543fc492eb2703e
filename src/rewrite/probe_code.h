// The instructions that probes run.
#pragma once

#include "rewrite/counters.h"
#include "rewrite/scratch.h"

namespace warpsight::rewrite {

// Instructions to insert at one place, with those of them that still lack an address.
struct Snippet {
  std::vector<sass::Word> words;
  std::vector<uint32_t> address_words;  // see RewrittenPart
  std::vector<uint32_t> exits;
  std::optional<uint32_t> branch_to_flush;
};

struct Tally {
  Probe::Kind kind;
  Counter counter;
};

// Builds one Snippet.
class ProbeWriter {
 public:
  ProbeWriter(device::Arch arch, const CounterPlan& plan, uint32_t row_bytes)
      : code_(arch), plan_(plan), row_bytes_(row_bytes) {}

  sass::Assembler& code() { return code_; }

  void clear_counters();
  // `condition` is that of the lanes_on tallies.
  void count_in_registers(std::span<const Tally> tallies, sass::P condition);
  // Between the scratch's save and restore. The scratch's predicate may be the condition.
  void count_in_memory(std::span<const Tally> tallies, sass::P condition, const Scratch& scratch);
  // Leaves for the flush if `all_leave`, which must be the same in all active lanes.
  void branch_to_flush(sass::P all_leave);

  struct FlushRegisters {
    sass::R index;
    std::vector<sass::R> pairs;  // at least one; more make it faster
    unsigned wait_mask = 0;
    unsigned scoreboard = 0;
  };
  // Adds the counters in registers to memory, and ends the active lanes.
  void flush(const FlushRegisters& registers);

  Snippet finish();

 private:
  void start_loading_address(unsigned scoreboard);
  void finish_loading_address(unsigned scoreboard);
  void exit();
  void flush_with_whole_warp(const FlushRegisters& registers);
  void select_columns(const FlushRegisters& registers, uint32_t first, uint32_t end);
  void flush_with_one_lane(const FlushRegisters& registers);

  sass::Assembler code_;
  const CounterPlan& plan_;
  uint32_t row_bytes_;
  Snippet snippet_;
};

}  // namespace warpsight::rewrite
