// The times of any number of launches, in bounded memory.
//
// Their number, sum, least and most are exact. Past the first thousand, times within 0.4% of each other share a bin,
// so a median of more is that near.
#pragma once

#include <map>
#include <span>

#include "profile/profile.h"

namespace warpsight::session {

class Durations {
 public:
  struct Bin {
    uint64_t launches = 0;
    uint64_t total_ns = 0;
    uint64_t sampled_ns = 0;  // of those that were sampled for stalls
    uint64_t least_ns = UINT64_MAX;
    uint64_t most_ns = 0;

    uint64_t ns() const { return total_ns / launches; }
    Bin& operator+=(const Bin& more);
  };

  void add(uint64_t ns, bool sampled = false) { add({1, ns, sampled ? ns : 0, ns, ns}); }
  void add(const Bin& bin);
  void add(const Durations& more);

  bool empty() const { return bins_.empty(); }
  const Bin& all() const { return all_; }
  // The shortest first.
  std::vector<Bin> bins() const;
  std::optional<profile::Timing> summary() const;

 private:
  std::map<uint64_t, Bin> bins_;
  Bin all_;
};

// Of sorted bins: the time of the launch with this many before it.
uint64_t time_at(std::span<const Durations::Bin> bins, uint64_t rank);

}  // namespace warpsight::session
