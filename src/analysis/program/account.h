// Where the wall time goes: to kernels, to copies, or to a GPU that waits, and then for what.
#pragma once

#include "analysis/program/events.h"

namespace warpsight::analysis {

class Accountant {
 public:
  explicit Accountant(const Events& events);

  // Each moment must be one at which some work starts or ends.
  profile::Account between(uint64_t start_ns, uint64_t end_ns) const;
  uint64_t own_between(uint64_t start_ns, uint64_t end_ns) const;
  std::vector<profile::Gap> gaps() const;

 private:
  struct Gap {
    uint64_t start_ns;
    uint64_t end_ns;
    decltype(profile::Account::gaps_ns) causes_ns{};

    uint64_t own_ns() const { return causes_ns.at(static_cast<size_t>(profile::IdleCause::own)); }
    // In all, as far as the host was the cause.
    void blame_pauses_for(uint64_t ns);
  };
  void explain(Gap& gap, const Work& next) const;
  std::span<const Gap> gaps_in(uint64_t start_ns, uint64_t end_ns) const;

  const Events& events_;
  std::vector<const Work*> by_start_;
  std::vector<Gap> gaps_;
};

// The time in which some of these ran. They are in the order of their starts.
uint64_t covered_ns(const auto& spans, uint64_t start_ns, uint64_t end_ns, const auto& counts) {
  uint64_t total = 0;
  for (const auto* span : spans) {
    const uint64_t until_ns = std::min(span->end_ns, end_ns);
    if (until_ns <= std::max(start_ns, span->start_ns) || !counts(*span)) continue;
    total += until_ns - std::max(start_ns, span->start_ns);
    start_ns = until_ns;
  }
  return total;
}

}  // namespace warpsight::analysis
