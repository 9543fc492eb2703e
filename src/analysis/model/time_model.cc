#include "analysis/model/time_model.h"

#include <cmath>
#include <numeric>

namespace warpsight::analysis {
namespace {

constexpr double busiest_possible = 0.98;
constexpr double least_part_of_waiting = 0.1;
constexpr double most_stretch_of_waiting = 1000;
constexpr int fitting_steps = 24;

}  // namespace

double norm_of(std::initializer_list<double> terms, double norm) {
  double sum = 0;
  for (const double term : terms) sum += std::pow(term, norm);
  return std::pow(sum, 1 / norm);
}

TimeModel::TimeModel(const profile::Kernel& kernel, const Launch& launch, const Cost& total,
                     const LaunchTraffic& traffic)
    : launch_(launch),
      tuning_(launch.tuning),
      total_(total),
      launch_cycles_(tuning_.launch_seconds * launch.speeds.cycles_per_second),
      starting_((tuning_.cycles_to_start_a_block + tuning_.cycles_for_each_warp * launch.warps_in_block()) *
                launch.warps()),
      starting_all_blocks_(tuning_.cycles_between_blocks * launch.blocks),
      busy_multiprocessors_(launch.multiprocessors_at_work(launch.blocks)) {
  const device::Speeds& speeds = launch.speeds;
  scale_.fill(1);
  stretch_.counted.fill(1);
  stretch_.estimated.fill(1);
  if (kernel.measured.spread)
    busy_multiprocessors_ =
        std::clamp(speeds.multiprocessors * (1 - kernel.measured.spread->idle), 1.0, busy_multiprocessors_);
  if (!launch.cycles) return;
  const double bytes_per_cycle = speeds.dram_bytes_per_second / speeds.cycles_per_second;
  needed_dram_cycles_ = traffic.needed_dram / (tuning_.usable_dram_share * bytes_per_cycle);
  // It leaves some of its writes in L2, but has to push out as many that earlier launches left.
  if (traffic.footprint > speeds.l2_bytes)
    inherited_dram_cycles_ =
        std::max(traffic.written_footprint - traffic.dram.written, 0.0) / (tuning_.usable_dram_share * bytes_per_cycle);
  if (const std::optional<Flow> measured = measured_dram(kernel)) {
    // What the estimate lacks belongs to no instruction, and what it has too much is taken from all alike.
    const double cycles = measured->total() / (tuning_.usable_dram_share * bytes_per_cycle);
    total_.busy[dram] = std::max(total_.busy[dram], cycles);
    if (cycles < total_.busy[dram]) dram_correction_ = cycles / total_.busy[dram];
  } else if (traffic.footprint <= speeds.l2_bytes / 2 && traffic.dram.total() > *launch.cycles * bytes_per_cycle) {
    data_was_in_l2_ = true;
    dram_correction_ = 0;
  }
  scale_[dram] = dram_correction_;
  share_foreseen_ = cycles({}) / *launch.cycles;
  fit(*launch.cycles);
}

// Each term is stretched by as much as it is in doubt and has a part in the time, until the time is met.
void TimeModel::fit(double measured) {
  launch_cycles_ = std::min(launch_cycles_, 0.9 * measured);
  const double working = busiest_possible * (measured - launch_cycles_);
  for (size_t unit = 0; unit < unit_count; ++unit)
    scale_[unit] *= std::min(working / std::max(unit_cycles(static_cast<Unit>(unit), {}), 1.0), 1.0);
  starting_all_blocks_ = std::min(starting_all_blocks_, working);
  waiting_scale_ = std::min(working * warps_side_by_side({}) / (starting_ + total_.waiting), 1.0);
  if (cycles({}) >= measured) return;
  // A term's part in the time. One that has none is no suspect, or a fix would leave it standing at an invented size.
  const auto part_of = [&, foreseen = cycles({}) - launch_cycles_](double term) {
    return std::pow(term / foreseen, tuning_.norm_between_paths);
  };
  std::array<double, unit_count> parts{};
  for (size_t unit = 0; unit < unit_count; ++unit) parts[unit] = part_of(unit_cycles(static_cast<Unit>(unit), {}));
  // Whatever the model does not know of shows as waiting.
  const double part_of_waiting = std::max(part_of(waiting_cycles({})), least_part_of_waiting);
  const double part_of_starting = part_of(starting_all_blocks_);
  double low = 0;
  double high = std::log(most_stretch_of_waiting) / part_of_waiting;
  for (int step = 0; step < fitting_steps; ++step) {
    const double pull = std::midpoint(low, high);
    const auto of_counted = [&](double part) {
      return std::min(std::exp(tuning_.doubt_of_counted_work * pull * part), tuning_.most_stretch_of_counted_work);
    };
    for (size_t unit = 0; unit < unit_count; ++unit) {
      stretch_.counted[unit] = of_counted(parts[unit]);
      stretch_.estimated[unit] = std::min(std::exp(pull * parts[unit]), tuning_.most_stretch_of_a_unit);
    }
    stretch_.starting = of_counted(part_of_starting);
    stretch_.waiting = std::exp(pull * part_of_waiting);
    (cycles({}) < measured ? low : high) = pull;
  }
}

double TimeModel::utilization(Unit unit) const {
  const double at_peak = unit == dram ? tuning_.usable_dram_share * dram_correction_
                         : unit == l2 ? tuning_.usable_l2_share
                         : unit > l1  ? 1
                                      : 1.0 / launch_.speeds.multiprocessors;
  return total_.busy[unit] * at_peak / (launch_.cycles ? *launch_.cycles : cycles({}));
}

// Warps that wait in step leave every unit idle at once, which the norm does not know. Such waits are given their share
// of the time in which the busiest unit is idle.
double TimeModel::speedup(const Change& change) const {
  if (change.cycles && launch_.cycles) return *launch_.cycles / (launch_cycles_ + *change.cycles);
  if (!change.overlaps) return cycles({}) / cycles(change);
  const double share =
      total_.samples > 0 ? change.saved.samples / total_.samples : change.saved.waiting / (starting_ + total_.waiting);
  const double idle = 1 - (launch_cycles_ + unit_cycles(busiest_unit(), {})) / cycles({});
  return 1 / (1 - std::clamp(idle, 0.0, 1.0) * std::min(tuning_.overlap_gain * share, tuning_.most_overlap));
}

Unit TimeModel::busiest_unit() const {
  Unit busiest = issue;
  for (size_t unit = 0; unit < unit_count; ++unit) {
    if (utilization(static_cast<Unit>(unit)) > utilization(busiest)) busiest = static_cast<Unit>(unit);
  }
  return busiest;
}

double TimeModel::unit_cycles(Unit unit, const Change& change) const {
  const double left = std::max(total_.busy[unit] - change.saved.busy[unit],
                               unit == dram ? std::min(needed_dram_cycles_, total_.busy[dram]) : 0);
  const double unsure = unit == l1 ? std::clamp(total_.through_cache - change.saved.through_cache, 0.0, left)
                        : unit == l2 || unit == atomics ? left
                                                        : 0;
  const double sure = left - unsure + (unit == dram ? inherited_dram_cycles_ : 0);
  const double busy = scale_[unit] * (sure * stretch_.counted[unit] + unsure * stretch_.estimated[unit]);
  return unit > l1 ? busy : busy / (change.fills_gpu ? launch_.speeds.multiprocessors : busy_multiprocessors_);
}

double TimeModel::warps_side_by_side(const Change& change) const {
  const double slots = change.resident_warps.value_or(resident_warps()) * launch_.speeds.multiprocessors;
  if (change.fills_gpu) return slots;
  // Blocks of a long launch drift apart, so its last wave is not as thin as a short one's.
  const double waves = launch_.warps() / slots;
  return launch_.warps() / (waves < 4 ? std::ceil(waves) : waves + 0.5);
}

double TimeModel::waiting_cycles(const Change& change) const {
  const double before = starting_ + total_.waiting;
  const double after = change.share_of_warps * starting_ + std::max(total_.waiting - change.saved.waiting, 0.0);
  const double kept = total_.samples > 0 ? std::max(1 - change.saved.samples / total_.samples, 0.0) : after / before;
  return waiting_scale_ * (after + (stretch_.waiting - 1) * before * kept) / warps_side_by_side(change);
}

double TimeModel::cycles(const Change& change) const {
  const double waiting = waiting_cycles(change);
  const auto of = [&](Unit unit) { return unit_cycles(unit, change); };
  const double arithmetic = norm_of(
      {of(issue), of(fp32), of(integer), of(multiplier), of(fp64), of(special), of(tensor)}, tuning_.norm_within_path);
  const double memory = norm_of({of(l2), of(dram), of(atomics)}, tuning_.norm_within_path);
  const double working = norm_of({arithmetic, of(l1), memory, waiting}, tuning_.norm_between_paths);
  return launch_cycles_ + norm_of({working, change.share_of_blocks * stretch_.starting * starting_all_blocks_},
                                  tuning_.norm_within_path);
}

}  // namespace warpsight::analysis
