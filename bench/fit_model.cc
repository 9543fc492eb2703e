// fit_model PROFILE...: fits the figures of device/tuning.def to recorded runs, and prints those that should change.
//
// A kernel NAME_planted and its NAME_fixed are a pair, as in tests/pairs; so are those in the ranges "NAME RULE" and
// "NAME fixed", as in bench/pairs. The error of a pair is that of the first finding's gain against the ratio of their
// times. A kernel with no pair counts too, if `--try` has measured that gain. Each figure is moved in turn, in ever
// smaller steps. Every third pair is held out: a change that does not help those too has only learnt the others.
#include <cmath>

#include "analysis/advise.h"
#include "analysis/facts/code.h"
#include "base/parallel.h"
#include "profile/store.h"

namespace warpsight {
namespace {

constexpr auto figures = std::to_array<std::pair<std::string_view, double device::Tuning::*>>({
#define FIGURE(name, value) {#name, &device::Tuning::name},
#include "target/nvidia/device/tuning.def"
#undef FIGURE
});
constexpr double least_improvement = 0.001;  // so that a figure on which nothing hangs stays

struct Pair {
  profile::Kernel planted;
  sass::Program program;
  profile::Device device;
  uint32_t stall_period = 0;
  double gain = 0;
};

// Its case, and whether it is the fixed one.
std::pair<std::string, bool> role_of(const profile::Kernel& kernel) {
  const bool has_range = !kernel.measured.ranges.empty();
  const std::string& label = has_range ? kernel.measured.ranges.front().names.back() : kernel.display_name;
  return {label.substr(0, label.rfind(has_range ? ' ' : '_')), label.ends_with("fixed")};
}

void add_pairs(profile::Profile profile, std::vector<Pair>& pairs) {
  const auto time_of = [](const profile::Kernel& one) {
    return static_cast<double>(one.main_launches()->launches.best_timing().value().median_ns);
  };
  analysis::advise(profile, {});
  for (const profile::Kernel& kernel : profile.kernels) {
    if (!kernel.advice || kernel.advice->findings.empty() || !kernel.listing.is_counted()) continue;
    const auto fixed = std::ranges::find(profile.kernels, std::pair(role_of(kernel).first, true), role_of);
    const std::optional<double> gain = fixed != profile.kernels.end() && &*fixed != &kernel
                                           ? time_of(kernel) / time_of(*fixed)
                                           : kernel.advice->findings.front().measured_speedup;
    if (gain)
      pairs.push_back(
          {kernel, analysis::decode_listing(kernel), profile.run->devices.at(0), profile.run->stall_period, *gain});
  }
}

// The mean of |log(estimated / measured)|.
double error_of(std::span<Pair> pairs, const device::Tuning& tuning) {
  const analysis::Request request{.tuning = tuning};
  parallel_for(pairs.size(), [&](size_t index) {
    analysis::advise_kernel(pairs[index].planted, pairs[index].program, request, &pairs[index].device,
                            pairs[index].stall_period);
  });
  double sum = 0;
  for (const Pair& pair : pairs) {
    const std::vector<profile::Finding>& findings = pair.planted.advice->findings;
    sum += std::abs(std::log((findings.empty() ? 1 : findings.front().estimated_speedup.value_or(1)) / pair.gain));
  }
  return sum / static_cast<double>(pairs.size());
}

void fit(std::vector<Pair> all) {
  if (all.size() < 3) throw Error("a fit needs three pairs, and there are {}", all.size());
  std::array<std::vector<Pair>, 2> sets;
  for (size_t index = 0; index < all.size(); ++index) sets.at(index % 3 == 2 ? 1 : 0).push_back(std::move(all[index]));
  auto& [fitted, held_out] = sets;
  const device::Tuning start = device::tuning_of(fitted.front().program.code.arch);
  device::Tuning best = start;
  double least = error_of(fitted, best);
  const auto print_errors = [&](std::string_view when) {
    fmt::print("{}: {:.1f}% on {} pairs, and {:.1f}% on {} held out\n", when, 100 * least, fitted.size(),
               100 * error_of(held_out, best), held_out.size());
  };
  print_errors("before");
  for (const double step : {1.3, 1 / 1.3, 1.1, 1 / 1.1}) {
    for (const auto& [name, figure] : figures) {
      device::Tuning trial = best;
      trial.*figure *= step;
      const bool passes_whole = start.*figure <= 1 && trial.*figure > 1;
      if (const double error = passes_whole ? least : error_of(fitted, trial); error < least - least_improvement)
        std::tie(least, best) = std::pair(error, trial);
    }
  }
  print_errors("after");
  for (const auto& [name, figure] : figures) {
    if (best.*figure != start.*figure)
      fmt::print("FIGURE({}, {:.3g})  // from {:.3g}\n", name, best.*figure, start.*figure);
  }
}

}  // namespace
}  // namespace warpsight

int main(int count, char** words) try {
  std::vector<warpsight::Pair> pairs;
  for (const char* path : std::span(words, count).subspan(1))
    warpsight::add_pairs(warpsight::profile::read_profile(path), pairs);
  warpsight::fit(std::move(pairs));
} catch (const std::exception& error) {
  std::fprintf(stderr, "fit_model: %s\n", error.what());
  return 1;
}
