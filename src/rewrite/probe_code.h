// The instructions that probes run.
#pragma once

#include "rewrite/counters.h"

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

  // At the kernel's entry.
  void start_counting();
  // `condition` is that of the lanes_on tallies.
  void count_in_registers(std::span<const Tally> tallies, sass::P condition);
  // Between the scratch's save and restore. The scratch's predicate may be the condition.
  void count_in_memory(std::span<const Tally> tallies, sass::P condition, const Scratch& scratch);
  void meter(const FlushRegisters& registers);

  // Before an exit, in this order. `all_leave` must be the same in all active lanes.
  void count_leaving(sass::P leaving);
  void branch_to_flush(sass::P all_leave);
  void deduct_leaving();
  // A flush by a lane or two takes a request for each counter, so it is done while there are still more.
  void flush_if_few_stay(const FlushRegisters& registers);

  // Where exits lead: ends the active lanes, after a flush if they are the warp's last.
  void final_flush(const FlushRegisters& registers);

  Snippet finish();

 private:
  void start_loading_address(unsigned scoreboard);
  void finish_loading_address(unsigned scoreboard);
  void count_lanes(sass::P condition);
  void clear_counters();
  void exit();
  void flush_unless_positive(sass::UR value, const FlushRegisters& registers);
  size_t begin_flush(const FlushRegisters& registers);
  void flush_with_whole_warp(const FlushRegisters& registers, bool goes_on);
  void select_columns(const FlushRegisters& registers, uint32_t first, uint32_t end);
  void flush_with_some_lanes(const FlushRegisters& registers);
  void add_in_batches(const FlushRegisters& registers, bool bytes, sass::P takes_part);

  sass::Assembler code_;
  const CounterPlan& plan_;
  uint32_t row_bytes_;
  Snippet snippet_;
  std::optional<unsigned> counted_;  // the predicate whose lanes are counted in the temporary
};

}  // namespace warpsight::rewrite
