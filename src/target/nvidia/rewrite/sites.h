// Chooses the place of each probe within its block.
#pragma once

#include <map>

#include "target/nvidia/rewrite/probe_code.h"
#include "target/nvidia/rewrite/rewrite.h"

namespace warpsight::rewrite {

struct Request {
  const sass::Program& program;
  const sass::RegisterAnalysis& analysis;
  const RegisterPool& pool;
  std::span<const Probe> probes;
  const CounterPlan& plan;
  uint32_t registers;
  Means means;
};

// All that is to happen before one instruction, in this order.
struct Site {
  bool starts = false;
  const FlushRegisters* meter = nullptr;
  std::vector<Reading> inputs;
  std::vector<Sampling> samplings;
  bool is_ahead = false;  // of the instruction whose predicates it reads, so that they may not be ready
  std::vector<Tally> in_registers;
  std::vector<Tally> in_memory;
  std::optional<sass::Condition> leaving;     // the lanes that take the block's exit, if counts must be flushed
  std::optional<FlushRegisters> early_flush;  // if they are flushed here, while the warp waits for memory
  std::vector<Reading> outputs;               // but these come after it
};

// For a block that ends with an exit.
enum class Flush : uint8_t { at_exit, early_if_possible, done };

class BlockSites {
 public:
  // `probes` are those in the block.
  BlockSites(const Request& request, uint32_t block, std::span<const uint32_t> probes, Flush flush);

  const std::map<uint32_t, Site>& by_instruction() const { return sites_; }
  // Also for the instruction that the block falls through to, if its last has outputs.
  RegisterPool::Place place_at(uint32_t instruction) const;

 private:
  bool waits(uint32_t instruction) const;
  bool changes(uint32_t first, uint32_t end, const ir::RegisterSet& registers) const;
  uint32_t unglued(uint32_t instruction, const ir::RegisterSet& reads) const;
  uint32_t idlest_from(uint32_t instruction, const ir::RegisterSet& reads) const;
  uint32_t roomiest_place() const;
  std::optional<uint32_t> wait_for_global_load(uint32_t from) const;

  void add_sampling(const Probe& probe, uint32_t table);
  void add_part(const Probe& probe, uint32_t table);
  void add_reading(const Probe& probe, const Counter& counter);
  void add_conditional(const Probe& probe, const Counter& counter);
  void add_unconditional(const std::vector<Tally>& tallies);
  void add_exit(bool may_flush_early);

  const Request& request_;
  const sass::Program& program_;
  const ir::Block& block_;
  std::vector<sass::Hazards> hazards_;
  std::vector<ir::RegisterSet> live_;  // with the predicates that probes have yet to read
  std::map<uint32_t, Site> sites_;
  std::optional<uint32_t> last_sampling_;
};

}  // namespace warpsight::rewrite
