// What the analysis makes of the whole run. Like a kernel's advice, it is never stored.
#pragma once

#include <array>
#include <numeric>

#include "profile/advice.h"

namespace warpsight::profile {

// What an idle GPU was waiting for. `queue` is the moment between two pieces of work that were both ready.
enum class IdleCause : uint8_t { launches, host, waits, allocations, copies, queue, unknown, own };
inline constexpr std::array idle_cause_names = {"launches", "host",  "waits",   "allocations",
                                                "copies",   "queue", "unknown", "warpsight"};

struct Gap {
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  IdleCause cause = IdleCause::unknown;  // of most of it
  uint64_t own_ns = 0;
};

// Where a stretch of time went. Each moment is counted once, for the first of these that it can be.
struct Account {
  uint64_t kernels_ns = 0;
  uint64_t communication_ns = 0;
  uint64_t copies_ns = 0;  // memsets too
  std::array<uint64_t, idle_cause_names.size()> gaps_ns{};

  uint64_t busy_ns() const { return kernels_ns + communication_ns + copies_ns; }
  uint64_t gaps_of(IdleCause cause) const { return gaps_ns.at(static_cast<size_t>(cause)); }
  uint64_t own_ns() const { return gaps_of(IdleCause::own); }
  uint64_t idle_ns() const { return std::reduce(gaps_ns.begin(), gaps_ns.end()) - own_ns(); }
};

struct Phase {
  std::string name;  // "start-up", "autotuning", "warm-up", "steady" or "other"
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  Account account;
  std::string bound;  // "kernels", "copies", "launches", "host" or "communication"; empty if not known
  std::vector<uint64_t> step_starts_ns;  // empty unless it is steady
  uint64_t step_ns = 0;                  // the median, without warpsight's own
  uint64_t launches = 0;
};

struct RankTime {
  uint32_t rank = 0;
  uint64_t communication_ns = 0;
  uint64_t hidden_ns = 0;  // of that, beside other kernels
};

// Of the process and the GPU with most work.
struct Program {
  uint32_t process = 0;
  uint32_t device = 0;
  Phase whole;
  std::vector<Phase> phases;
  std::optional<size_t> main_phase;  // the steady one with most work
  std::vector<Gap> gaps;
  std::vector<Finding> findings;  // of the main phase, the most valuable first
  bool ranks_kernels = false;     // by their time in the steady phases
  std::vector<RankTime> ranks;
  std::optional<uint32_t> awaited_rank;

  const Phase* steady() const { return main_phase ? &phases.at(*main_phase) : nullptr; }
};

}  // namespace warpsight::profile
