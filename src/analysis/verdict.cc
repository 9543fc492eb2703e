#include "analysis/verdict.h"

#include "analysis/idle_waits.h"
#include "analysis/model/rates.h"

namespace warpsight::analysis {
namespace {

constexpr std::array<std::string_view, unit_count> unit_words = {"instruction issue",
                                                                 "the FP32 units",
                                                                 "the integer units",
                                                                 "the integer multipliers",
                                                                 "the FP64 units",
                                                                 "the special-function units",
                                                                 "the tensor cores",
                                                                 "L1 and shared memory",
                                                                 "L2",
                                                                 "DRAM",
                                                                 "the atomic units"};

// Peaks are at the highest clock, which a GPU does not hold while its tensor cores are at work.
constexpr double busy_enough_beside_tensor_work = 0.54;
constexpr double tensor_work_that_lowers_the_clock = 0.15;
constexpr double negligible_share = 0.1;  // of DRAM's peak
constexpr double most_of_the_time = 0.5;

class Judge {
 public:
  explicit Judge(const Analysis& analysis)
      : analysis_(analysis),
        model_(analysis.model),
        traffic_(analysis.traffic),
        rates_(analysis),
        measured_(measured_dram(analysis.code.kernel)),
        bytes_at_peak_(rates_.seconds * analysis.launch.speeds.dram_bytes_per_second) {}

  const std::string& impossible() const { return rates_.impossible; }

  // Work that takes some of the time, and of which we have no figure.
  std::string unknown_work() const {
    if (traffic_.unseen > negligible_share * bytes_at_peak_ && !measured_)
      return fmt::format("the traffic of its {} is not known", traffic_.unseen_kinds);
    return rates_.unrated.empty() ? "" : rates_.unrated + " is not known";
  }

  void describe(profile::Advice& advice) const {
    for (size_t index = 0; index < unit_count; ++index) {
      const auto unit = static_cast<Unit>(index);
      if (model_.utilization(unit) > 0 && has_figure(unit))
        advice.utilization[std::string(unit_names[unit])] = model_.utilization(unit);
    }
    advice.traffic = describe_traffic();
    describe_pipeline(advice);
    const bool has_bytes = has_figure(dram) && advice.traffic && advice.traffic->dram;
    if (rates_.arithmetic && rates_.unrated.empty() && has_bytes) {
      const auto& [precision, per_second, peak_per_second] = *rates_.arithmetic;
      advice.roofline = {precision,
                         per_second,
                         peak_per_second,
                         advice.traffic->dram_bytes_per_second.value_or(0),
                         advice.traffic->peak_dram_bytes_per_second,
                         measured_.has_value()};
    }
  }

  void give_verdict(profile::Advice& advice) const {
    const Unit busiest = busiest_for_its_kind();
    const bool is_full = fullness(busiest) >= 1;
    const double doubt = measured_ ? 0 : traffic_.guessed_dram / bytes_at_peak_;
    if (model_.share_of_launch() > mostly_launch) {
      advice.bound = "launch";
      advice.verdict = fmt::format(
          "at {:.1f} us, a launch is mostly its own start and end; do more in each, or fuse it with a neighbour",
          1e6 * rates_.seconds);
    } else if (is_full) {
      advice.bound = busiest >= l1 ? "memory" : "arithmetic";
      advice.verdict = load_of(busiest);
    } else if (std::string unknown = unknown_work(); !unknown.empty()) {
      advice.why_no_verdict = std::move(unknown);
    } else if (model_.utilization(dram) + doubt >= busy_enough) {
      advice.why_no_verdict = "how much of its traffic reaches DRAM is not known";
    } else {
      advice.bound = "latency";
      advice.verdict = share_waiting_for_others(analysis_) > most_of_the_time
                           ? "warps mostly wait for something outside the kernel, such as another kernel or a clock"
                           : "warps mostly wait, and no unit is full; the busiest is " + load_of(busiest);
    }
  }

  // Silence would read as "all is well". Caches and issue slots are only means, so a kernel that fills those has room
  // too.
  void own_up(profile::Advice& advice) const {
    constexpr double least_room = 2;
    if (advice.bound.empty() || advice.bound == "launch" || share_waiting_for_others(analysis_) > most_of_the_time)
      return;
    double needed = std::max(model_.share_of_launch(), model_.utilization(tensor) * busiest_in_practice /
                                                           analysis_.launch.tuning.fed_tensor_share);
    for (const Unit unit : {fp32, fp64, special, dram}) needed = std::max(needed, model_.utilization(unit));
    if (model_.utilization(fp32) + model_.utilization(fp64) + model_.utilization(tensor) < negligible_share / 10)
      needed = std::max({needed, model_.utilization(integer), model_.utilization(multiplier)});
    const double room = busiest_in_practice / needed;
    const auto explains = [&](const profile::Finding& one) {
      return one.severity == "warning" && one.estimated_speedup.value_or(1) >= std::min(room / least_room, least_room);
    };
    if (room >= least_room && std::ranges::none_of(advice.findings, explains))
      advice.unexplained_speedup = std::round(10 * room) / 10;
  }

 private:
  // The samples say how the time in which the tensor cores are idle is shared. Waits for products are mostly their
  // work.
  void describe_pipeline(profile::Advice& advice) const {
    const Roles& roles = analysis_.roles;
    advice.roles = roles.roles;
    if (!analysis_.tiles) return;
    advice.tiling = analysis_.tiles->tiling;
    const double busy = model_.utilization(tensor);
    const double waves = analysis_.launch.blocks / analysis_.launch.speeds.multiprocessors;
    const double last_wave = std::min(1 - waves / std::ceil(waves), 1 - busy);
    const double products = std::max(roles.products - busy / (1 - last_wave), 0.0);
    const double sampled = roles.prologue + roles.data + roles.arithmetic + products + roles.epilogue;
    if (sampled == 0 || busy > 1) return;
    const double fed = analysis_.launch.tuning.fed_tensor_share;
    const double clock = std::min(busy * (1 / fed - 1) * busy / fed, 1 - busy - last_wave);
    const double scale = (1 - busy - last_wave - clock) / sampled;
    advice.tensor_time = {{"busy", busy},
                          {"prologue", scale * roles.prologue},
                          {"data", scale * roles.data},
                          {"arithmetic", scale * roles.arithmetic},
                          {"products", clock + scale * products},
                          {"epilogue", scale * roles.epilogue},
                          {"last_wave", last_wave}};
  }

  bool sees_all_traffic() const { return traffic_.unseen <= negligible_share * bytes_at_peak_; }
  bool knows_dram() const {
    return measured_ || (sees_all_traffic() &&
                         traffic_.guessed_dram <=
                             negligible_share * std::max(traffic_.dram.total(), bytes_at_peak_ * negligible_share));
  }

  // An estimate above the peak is refuted by the time: the caches took more than was foreseen.
  bool has_figure(Unit unit) const {
    return model_.utilization(unit) <= 1 && (unit != dram || knows_dram()) && (unit != l2 || sees_all_traffic());
  }

  // 1 where the unit begins to bind.
  double fullness(Unit unit) const {
    if (unit == dram && !measured_ && !knows_dram()) return 0;
    const bool is_slowed = unit <= l1 && model_.utilization(tensor) > tensor_work_that_lowers_the_clock;
    return model_.utilization(unit) / (is_slowed ? busy_enough_beside_tensor_work : busy_enough);
  }

  Unit busiest_for_its_kind() const {
    Unit busiest = issue;
    for (size_t index = 0; index < unit_count; ++index) {
      if (const auto unit = static_cast<Unit>(index); fullness(unit) > fullness(busiest)) busiest = unit;
    }
    return busiest;
  }

  std::string load_of(Unit unit) const {
    if (!has_figure(unit)) return fmt::format("{}, though how near to the peak is not known", unit_words[unit]);
    const bool is_estimate = unit >= l1 && (unit != dram || !measured_);
    const char* hedge = unit == dram && !measured_ && fits_in_l2() ? "up to " : is_estimate ? "about " : "";
    return fmt::format("{} at {}{:.0f}% of peak", unit_words[unit], hedge, 100 * model_.utilization(unit));
  }

  bool fits_in_l2() const { return traffic_.unseen == 0 && traffic_.footprint <= analysis_.launch.speeds.l2_bytes / 2; }

  std::optional<profile::MemoryTraffic> describe_traffic() const {
    const auto rounded = [](const Flow& flow) {
      return profile::MemoryTraffic::Bytes{static_cast<uint64_t>(flow.read), static_cast<uint64_t>(flow.written)};
    };
    const bool is_whole = traffic_.unseen <= negligible_share * traffic_.l2.total();
    profile::MemoryTraffic result{.peak_dram_bytes_per_second = analysis_.launch.speeds.dram_bytes_per_second,
                                  .dram_is_measured = measured_.has_value()};
    if (is_whole && has_figure(l2)) result.l2 = rounded(traffic_.l2);
    if (measured_ || (is_whole && has_figure(dram))) {
      const Flow flow = measured_.value_or(traffic_.dram);
      result.dram = rounded(flow);
      if (is_whole)
        result.distinct = rounded({traffic_.footprint - traffic_.written_footprint, traffic_.written_footprint});
      result.fits_in_l2 = !measured_ && fits_in_l2();
      if (measured_ || !model_.data_was_in_l2()) result.dram_bytes_per_second = flow.total() / rates_.seconds;
    }
    return result.l2 || result.dram ? std::optional(result) : std::nullopt;
  }

  const Analysis& analysis_;
  const TimeModel& model_;
  const LaunchTraffic& traffic_;
  const Rates rates_;
  const std::optional<Flow> measured_;
  const double bytes_at_peak_;  // that DRAM can move in the launch's time
};

// A measured finding is a warning only for its gain.
void withdraw_gains(profile::Advice& advice) {
  for (profile::Finding& finding : advice.findings) {
    if (!finding.estimated_speedup) continue;
    finding.estimated_speedup.reset();
    finding.severity = "note";
  }
  std::ranges::stable_partition(advice.findings, [](const profile::Finding& one) { return one.severity == "warning"; });
}

}  // namespace

void judge(const Analysis& analysis, profile::Advice& advice) {
  if (!analysis.launch.cycles) return;
  advice.why_no_verdict = analysis.launch.speeds.why_undescribed;
  if (!advice.why_no_verdict.empty()) return withdraw_gains(advice);
  const Judge judge(analysis);
  if (analysis.workload.counted && !judge.impossible().empty()) {
    advice.is_impossible = true;
    advice.why_no_verdict = "its counts and its time would put " + judge.impossible();
    return withdraw_gains(advice);
  }
  if (analysis.workload.counted) {
    judge.describe(advice);
    judge.give_verdict(advice);
    judge.own_up(advice);
  }
  if (!judge.unknown_work().empty() || analysis.model.share_of_launch() > most_of_the_time ||
      share_waiting_for_others(analysis) > most_of_the_time)
    withdraw_gains(advice);
}

}  // namespace warpsight::analysis
