// A few runs that together stand for all the warps of a block, and all their trips.
#pragma once

#include <unordered_map>

#include "analysis/facts/warp_run.h"

namespace warpsight::analysis {

// Sectors or wavefronts of one request. Unrolled code asks about the same pattern again and again.
class TrafficTable {
 public:
  profile::Traffic of(const sass::MemoryAccess& form, sass::Space space, const Lanes& addresses, LaneMask lanes);

 private:
  std::unordered_map<std::string, profile::Traffic> known_;
};

class Warps {
 public:
  static constexpr uint32_t deepest_advanced = 4;

  // Without `block`, the shape is the usual one under which the kernel's accesses are at their best.
  Warps(const Slice& slice, std::optional<Shape3> block, std::optional<Shape3> grid);
  Warps(const Warps&) = delete;

  const Shape3& block() const { return first().inputs().block; }
  bool block_is_assumed() const { return assumed_; }
  uint32_t count() const { return (first().inputs().threads() + device::warp_size - 1) / device::warp_size; }
  // The indices that the kernel reads at all.
  Origins indices_used() const { return used_; }

  const WarpRun& first() const { return runs_[0]; }
  const WarpRun& second() const { return runs_[1]; }
  const WarpRun& last() const { return runs_[2]; }
  const WarpRun& with_other_arguments() const { return runs_[3]; }
  const WarpRun& survey() const { return runs_[4]; }
  // The first warp, with loops of this depth on their second trip. Null past `deepest_advanced`.
  const WarpRun* next_trip(uint32_t depth) const { return depth + 4 < runs_.size() ? &runs_[depth + 4] : nullptr; }

  // The mean over a block's warps of a figure of each.
  template <class Figure>
  double mean(const Figure& figure) const {
    const double share = 1.0 / count();
    const double second_share = std::max(0.5 - share, 0.0);
    return share * figure(first()) + second_share * figure(second()) + (1 - share - second_share) * figure(last());
  }

  mutable TrafficTable traffic;

 private:
  std::vector<Shape3> usual_shapes(const Slice& slice) const;
  double trouble_of(const Slice& slice, const WarpRun& run) const;

  Origins used_ = 0;
  bool assumed_;
  std::deque<WarpRun> runs_;
};

}  // namespace warpsight::analysis
