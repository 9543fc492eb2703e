// From times to a verdict. It sees only numbers, so it is tested on recorded ones.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace warpsight::compare {

enum class Verdict : uint8_t { faster, slower, same, undecided, added, removed };
std::string_view name_of(Verdict verdict);

struct Interval {
  double low = 0;
  double high = 0;

  bool contains(double value) const { return low <= value && value <= high; }
};

// Of the new time over the old.
struct Estimate {
  double ratio = 1;
  std::optional<Interval> interval;  // absent if there is too little to go on
  bool from_runs = false;            // else from the launches of one run a side, which says nothing of the next run
};

double median_of(std::vector<double> values);

// A kernel's time in one run, with each warm-up launch counted as the mean of the others. `launches_ns` are in order.
// Without `warmup`, that is the first tenth and the slow ones that follow it, up to a half.
double steady_total(std::span<const uint64_t> launches_ns, std::optional<size_t> warmup);

// Element i of both is from round i. The 95% interval holds however often it is looked at on the way.
Estimate estimate_from_rounds(std::span<const double> old_times, std::span<const double> new_times);

struct SingleRun {
  double median = 0;
  std::optional<double> spread;  // of the launches, relative to the median
};
Estimate estimate_from_single_runs(SingleRun old_run, SingleRun new_run);

// `bench` makes at least so many, while it has time.
inline constexpr size_t fewest_rounds = 5;

Verdict verdict_on(const Estimate& estimate, double tolerance);
// Whether more rounds can be spared: the interval holds neither end of the tolerance, nor any of the ratios `marks`.
bool is_settled(const Estimate& estimate, double tolerance, std::span<const double> marks = {});

}  // namespace warpsight::compare
