// `bench` looks at its interval after every round and stops when it likes what it sees. An ordinary t interval would
// then call a program different from itself far more often than 5% of the time, so the interval is a confidence
// sequence. For n differences with mean d and variance v about a supposed true mean,
//
//     sqrt(c / (n + c)) * (1 - n d^2 / ((n + c) (v + d^2))) ^ (-n / 2)
//
// is the likelihood ratio of "the effect, in standard deviations, is normal with precision c" to "there is none". If
// there is none it is a martingale, whatever the variance, and so ever passes 1/alpha with a chance of at most alpha.
// The interval is the means for which it has not.
//
// The differences are of the logarithms of one round's two times. An eighth is trimmed from each end, as in Tukey and
// McLaughlin's t test: the variance is taken with the trimmed ones pulled in to the nearest that is kept.
#include "analysis/compare/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace warpsight::compare {
namespace {

constexpr double false_alarm_rate = 0.05;
// Small, since the differences that people look for are many times the noise, and should show in a few rounds.
constexpr double effect_precision = 0.02;
// One run that shared the GPU with something else must not widen the interval for a hundred rounds.
constexpr size_t rounds_per_trimmed_pair = 8;
// Two runs of one program can differ by this much, however steady the launches within each are.
constexpr double drift_between_runs = 0.03;
constexpr double slow_warmup_launch = 1.05;

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 6> names = {"faster", "slower", "same", "undecided", "added", "removed"};
  return names.at(static_cast<size_t>(verdict));
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

double steady_total(std::span<const uint64_t> launches_ns, std::optional<size_t> warmup) {
  const size_t count = launches_ns.size();
  if (count == 0) return 0;
  size_t first = std::min(warmup.value_or((count + 9) / 10), count - 1);
  if (!warmup) {
    const double steady = median_of({launches_ns.begin() + count / 2, launches_ns.end()});
    while (first < count / 2 && launches_ns[first] > steady * slow_warmup_launch) ++first;
  }
  return std::accumulate(launches_ns.begin() + first, launches_ns.end(), 0.0) * count / (count - first);
}

Estimate estimate_from_rounds(std::span<const double> old_times, std::span<const double> new_times) {
  std::vector<double> differences;
  for (size_t round = 0; round < std::min(old_times.size(), new_times.size()); ++round) {
    if (old_times[round] > 0 && new_times[round] > 0)
      differences.push_back(std::log(new_times[round] / old_times[round]));
  }
  if (differences.empty()) return {1, std::nullopt, true};
  std::ranges::sort(differences);
  const size_t cut = differences.size() / rounds_per_trimmed_pair;
  const std::span<const double> kept = std::span(differences).subspan(cut, differences.size() - 2 * cut);
  const auto count = static_cast<double>(kept.size());
  const double mean = std::accumulate(kept.begin(), kept.end(), 0.0) / count;
  double variance = 0;
  for (const double difference : differences)
    variance += std::pow(std::clamp(difference, kept.front(), kept.back()) - mean, 2) / count;
  const double weight = count + effect_precision;
  const double share =
      (1 - std::pow(false_alarm_rate * false_alarm_rate * effect_precision / weight, 1 / count)) * weight / count;
  if (share >= 1) return {std::exp(mean), std::nullopt, true};
  const double radius = std::sqrt(variance * share / (1 - share));
  return {std::exp(mean), Interval{std::exp(mean - radius), std::exp(mean + radius)}, true};
}

Estimate estimate_from_single_runs(SingleRun old_run, SingleRun new_run) {
  const double ratio = new_run.median / old_run.median;
  const double factor =
      1 + std::hypot(old_run.spread.value_or(2 * drift_between_runs), new_run.spread.value_or(2 * drift_between_runs));
  return {ratio, Interval{ratio / factor, ratio * factor}, false};
}

Verdict verdict_on(const Estimate& estimate, double tolerance) {
  if (!estimate.interval) return Verdict::undecided;
  const auto [low, high] = *estimate.interval;
  const double margin = estimate.from_runs ? 0 : drift_between_runs;
  if (estimate.ratio > 1 + tolerance && low > 1 + margin) return Verdict::slower;
  if (estimate.ratio < 1 - tolerance && high < 1 - margin) return Verdict::faster;
  const bool is_within =
      estimate.from_runs ? low >= 1 - tolerance && high <= 1 + tolerance : std::abs(estimate.ratio - 1) <= tolerance;
  return is_within ? Verdict::same : Verdict::undecided;
}

bool is_settled(const Estimate& estimate, double tolerance, std::span<const double> marks) {
  const auto is_open = [&](double mark) { return estimate.interval->low < mark && mark < estimate.interval->high; };
  return estimate.interval && !is_open(1 - tolerance) && !is_open(1 + tolerance) &&
         std::ranges::none_of(marks, is_open);
}

}  // namespace warpsight::compare
