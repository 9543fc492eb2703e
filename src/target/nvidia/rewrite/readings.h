// Probes that look at a register: one that an instruction is about to read, or has just written.
//
// No other register can be asked for, since only of those is it known when they hold their values.
#pragma once

#include "target/nvidia/rewrite/counters.h"

namespace warpsight::rewrite {

struct Reading {
  Probe probe;
  Counter counter;
  sass::Condition guard;

  ir::RegisterSet reads() const { return guard.reads().set(probe.operand); }
};

// Those that a probe may name, before or after the instruction.
ir::RegisterSet readable_registers(const sass::Program& program, uint32_t instruction, bool after);
// Empty if the probe can be placed, given a free register.
std::string why_unreadable(const sass::Program& program, const Probe& probe);
// Whether nothing tells when its result arrives, so that a probe must give it a scoreboard.
bool lacks_scoreboard(const sass::Detail& detail);

}  // namespace warpsight::rewrite
