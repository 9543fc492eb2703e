// From costs to a launch's time, and so to what a change is worth.
//
// A launch can end no sooner than its busiest unit is done, nor before its warps have waited out their latencies, as
// many side by side as are resident. Near a tie the limits get in each other's way, so they are joined by a p-norm
// and not by a maximum. Where the launch was timed, a copy of the costs is fitted to that, for the gains alone: they
// are stretched or shrunk until the time is met, most of all the waits and the caches' costs. A change removes as much
// of the extra waiting as it removes of the stall samples. Utilization is never fitted.
//
// An example, with the figures of device/tuning.def. 2^20 warps each load a column of 32 words from shared memory, in
// 32 wavefronts, on 132 multiprocessors at 1.98 GHz. That keeps L1 busy for 2^20 * 32 / 132 = 254,200 cycles. Say that
// issue takes 40,000 and the waits 60,000. The launch takes 4,356 (2.2 us) + (254,200^2.7 + 40,000^2.7 + 60,000^2.7)^
// (1/2.7) = 261,100 cycles. Padding the rows leaves L1 7,900, so 71,200 in all: the fix is worth 3.7x.
#pragma once

#include "analysis/model/cost.h"

namespace warpsight::analysis {

// A unit that is this busy leaves little to gain by hiding latency.
inline constexpr double busy_enough = 0.6;

// Past this share of a kernel's time, little in its code matters.
inline constexpr double mostly_launch = 0.35;

// No unit is busier in the best of kernels.
inline constexpr double busiest_in_practice = 0.85;

double norm_of(std::initializer_list<double> terms, double norm);

// What a fix would do.
struct Change {
  Cost saved;
  std::optional<double> resident_warps;  // on a multiprocessor, if it changes that
  bool overlaps = false;                 // it hides waits that whole blocks sit out together
  bool fills_gpu = false;                // it spreads the same work evenly over all multiprocessors
  double share_of_blocks = 1;            // that are left, where each is given more
  double share_of_warps = 1;
  std::optional<double> cycles;  // of the launch afterwards, where a rule has a model of its own
};

class TimeModel {
 public:
  TimeModel(const profile::Kernel& kernel, const Launch& launch, const Cost& total, const LaunchTraffic& traffic);

  double speedup(const Change& change) const;
  // Its work against its peak. Above 1 it is wrong, and must not be shown.
  double utilization(Unit unit) const;
  Unit busiest_unit() const;
  // It fits there, and the launch was too quick to have fetched it from DRAM.
  bool data_was_in_l2() const { return data_was_in_l2_; }
  // How much of the measured time the costs come to before they are fitted.
  double share_foreseen() const { return share_foreseen_; }
  // The share of the time that any launch takes, however little it does.
  double share_of_launch() const { return launch_cycles_ / cycles({}); }
  double resident_warps() const { return launch_.occupancy.blocks_per_sm * launch_.warps_in_block(); }

 private:
  // The factors that make the costs meet the measured time.
  struct Stretch {
    std::array<double, unit_count> counted{};    // of a unit's work that is known
    std::array<double, unit_count> estimated{};  // of its work that rests on the caches
    double starting = 1;
    double waiting = 1;
  };

  double unit_cycles(Unit unit, const Change& change) const;
  double warps_side_by_side(const Change& change) const;
  double waiting_cycles(const Change& change) const;
  double cycles(const Change& change) const;
  void fit(double measured);

  const Launch& launch_;
  const device::Tuning& tuning_;
  Cost total_;
  double launch_cycles_;
  double starting_;  // cycles that warps spend on being started, over all of them
  double starting_all_blocks_;
  double busy_multiprocessors_;  // on average
  std::array<double, unit_count> scale_;
  Stretch stretch_;
  double inherited_dram_cycles_ = 0;
  double waiting_scale_ = 1;
  double needed_dram_cycles_ = 0;  // which no change saves
  double share_foreseen_ = 1;
  double dram_correction_ = 1;  // from the estimate to what counters or the time show
  bool data_was_in_l2_ = false;
};

}  // namespace warpsight::analysis
