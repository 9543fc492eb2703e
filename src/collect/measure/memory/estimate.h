// Estimates what all of an instruction's requests cost, from a sample of them and the exact counts.
#pragma once

#include <cstdint>
#include <optional>

namespace warpsight::builtin {

// Cost may go with the number of requests, as for a broadcast, or with their lanes, as for a gather. A line fitted
// through the samples tells which, and is read at the true mean of lanes. That also takes out most of the error of a
// sample that favours full or thin warps.
class CostEstimate {
 public:
  void add_sample(uint32_t lanes, uint64_t cost);
  // `requests` counts those with any lane, and is not known under a guard that fails in some.
  uint64_t total(uint64_t lanes, std::optional<uint64_t> requests) const;

 private:
  double samples_ = 0;
  double lanes_ = 0;
  double cost_ = 0;
  double lanes_squared_ = 0;
  double products_ = 0;
};

}  // namespace warpsight::builtin
