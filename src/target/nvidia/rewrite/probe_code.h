// The instructions that probes run.
#pragma once

#include "target/nvidia/rewrite/readings.h"

namespace warpsight::rewrite {

// Instructions to insert at one place, with those of them that still lack an address.
struct Snippet {
  std::vector<sass::Word> words;
  std::vector<uint32_t> address_words;  // see RewrittenPart
  std::vector<uint32_t> exits;
  std::optional<uint32_t> branch_to_flush;
  // Guarded branches that are nearly always taken, in order, over stretches that no other branch enters or passes.
  std::vector<uint32_t> skips;
  std::optional<unsigned> awaited;  // a scoreboard that the instruction before must be made to raise
};

struct Tally {
  Probe::Kind kind;
  Counter counter;
  sass::Condition condition;
  std::optional<sass::R> target;  // in place of a condition, for whether a jump through a table diverges
};

struct Sampling {
  sass::AddressRegisters address;
  uint32_t table;
  // If set, what is sampled is the word so far past the address in a pair of uniform registers.
  std::optional<uint32_t> word_at;
};

Sampling sampling_of(const Reading& reading);
// What it takes to count the lanes that pass its test.
Scratch::Need need_of(const Reading& reading);

// Builds one Snippet.
class ProbeWriter {
 public:
  ProbeWriter(device::Arch arch, const CounterPlan& plan) : code_(arch), plan_(plan) {}

  sass::Assembler& code() { return code_; }

  // At the kernel's entry, if the plan persists.
  void start(unsigned scoreboard);
  // With no second predicate in any condition, and one divergent tally at most.
  void count_in_registers(std::span<const Tally> tallies);
  // These three go between the scratch's save and restore. The first joins two predicates in the scratch's.
  sass::Condition simplified(const sass::Condition& condition, const Scratch& scratch);
  void count_in_memory(std::span<const Tally> tallies, const Scratch& scratch, bool may_branch);
  void count_where(const Reading& reading, const Scratch& scratch);
  // Saves and restores the scratch itself. `wait_mask` has the scoreboards of the addresses.
  void sample(std::span<const Sampling> samplings, const Scratch& scratch, unsigned wait_mask, bool in_loop);
  void meter(const FlushRegisters& registers);

  // Before an exit: if all active lanes leave they go to the final flush, and otherwise those that do are deducted.
  void branch_to_flush(sass::P all_leave);
  void leave_if(const sass::Condition& leaving, sass::P scratch);
  // After that, for a short last block that follows: its counts are taken now, and its lanes deducted.
  void count_tail(std::span<const Tally> tallies, sass::P stays);
  // In place of those, these two. `goes_on` unless all active lanes are leaving.
  void deduct(const sass::Condition& leaving);
  void flush_if_at_most_stay(uint32_t lanes, const FlushRegisters& registers, bool goes_on);

  // Where exits lead: ends the active lanes, after a flush if they are the warp's last.
  void final_flush(const FlushRegisters& registers);

  Snippet finish();

 private:
  static constexpr uint32_t scatter = 0x9e3779b1;  // a product with it has random high bits

  void load_results_address(sass::UR pair);
  void find_row(unsigned scoreboard);
  sass::UR find_any_row(unsigned scoreboard);
  void bind_past_rare_stretch(size_t skip);
  // The register that then has the number of those lanes.
  sass::UR count_lanes(const sass::Condition& condition = {});
  sass::Condition test(const Reading& reading, const Scratch& scratch);
  void add_to_register(const Counter& counter, std::optional<sass::UR> amount);
  void add_to_memory(std::span<const Tally> tallies, const Scratch& scratch);
  void start_sampling(unsigned scoreboard, sass::UR place);
  sass::UR draw(unsigned scoreboard, bool in_loop);
  sass::UR draw_from_clock(unsigned scoreboard, bool in_loop);
  void write_sample(const Sampling& sampling, const Scratch& scratch);
  void clear_counters();
  void exit();
  void flush_unless_positive(sass::UR value, const FlushRegisters& registers, bool goes_on, bool is_rare = false);
  size_t begin_flush(const FlushRegisters& registers);
  void flush_with_whole_warp(const FlushRegisters& registers, bool goes_on);
  sass::P select_columns(const FlushRegisters& registers, uint32_t first, uint32_t end, bool zeroes_the_rest,
                         std::map<sass::P, uint32_t>& true_from_lane);
  void flush_with_some_lanes(const FlushRegisters& registers);
  void add_in_batches(const FlushRegisters& registers, bool bytes, sass::P takes_part);

  sass::Assembler code_;
  const CounterPlan& plan_;
  Snippet snippet_;
  std::optional<std::pair<sass::Condition, sass::UR>> counted_;  // lanes whose number is still in a register
};

}  // namespace warpsight::rewrite
