#include "estimate.h"

#include <algorithm>
#include <cmath>

namespace warpsight::builtin {

void CostEstimate::add_sample(uint32_t lanes, uint64_t cost) {
  ++samples_;
  lanes_ += lanes;
  cost_ += static_cast<double>(cost);
  lanes_squared_ += lanes * lanes;
  products_ += static_cast<double>(lanes * cost);
}

uint64_t CostEstimate::total(uint64_t lanes, std::optional<uint64_t> requests) const {
  if (cost_ == 0) return 0;
  const double for_each_lane = cost_ / lanes_;
  const double spread = samples_ * lanes_squared_ - lanes_ * lanes_;
  if (!requests || spread == 0) return std::llround(for_each_lane * static_cast<double>(lanes));
  const double slope = std::clamp((samples_ * products_ - lanes_ * cost_) / spread, 0.0, for_each_lane);
  const double for_each_request = (cost_ - slope * lanes_) / samples_;
  return std::llround(for_each_request * static_cast<double>(*requests) + slope * static_cast<double>(lanes));
}

}  // namespace warpsight::builtin
