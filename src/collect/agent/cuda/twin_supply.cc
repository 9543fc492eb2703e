#include "collect/agent/cuda/twin_supply.h"

namespace warpsight::agent {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr milliseconds between_requests{50};
constexpr int64_t longest_wait_for_one_twin_ms = 120'000;
constexpr milliseconds longest_wait_for_a_first_time{2000};
constexpr uint32_t kernels_in_a_crowd = 32;
constexpr double major_share = 0.25;
constexpr double minor_share = 0.03;
constexpr int64_t parts_for_minor_ones = 3;
// A benchmark tries kernel after kernel, and each then has a small share.
constexpr uint64_t worth_a_wait_ns = 1'000'000;
// A framework starts with dozens that each hold much of the time so far. Those that matter come again.
constexpr uint64_t worth_a_wait_for_a_library_ns = 20'000'000;

}  // namespace

TwinSupply::TwinSupply(Link& link, const Cupti& cupti, const wire::Settings& settings)
    : link_(link),
      cupti_(cupti),
      allows_echoes_(settings.probing == wire::Probing::sparing),
      budget_ms_(settings.wait_budget_ms),
      budget_for_minor_ones_ms_(settings.wait_budget_ms / parts_for_minor_ones) {}

double TwinSupply::share_of(uint64_t ns) const {
  return static_cast<double>(ns) / static_cast<double>(std::max<uint64_t>(gpu_ns_, 1));
}

bool TwinSupply::is_likely_negligible(uint64_t threads) const {
  return negligible_in_a_row_ >= kernels_in_a_crowd && threads <= negligible_threads_;
}

bool TwinSupply::is_lost_in_a_crowd(const Function& function) const {
  constexpr uint64_t few_launches = 8;
  const uint64_t total_ns = function.schedule->total_ns();
  const uint64_t launches = function.schedule->launches();
  return negligible_in_a_row_ >= kernels_in_a_crowd && launches < few_launches && total_ns != 0 &&
         function.schedule->expected_total_ns() <= launches * longest_negligible_ns;
}

void TwinSupply::on_first_launch_judged(uint64_t threads, bool mattered) {
  negligible_in_a_row_ = mattered ? 0 : negligible_in_a_row_ + 1;
  negligible_threads_ = mattered ? 0 : std::max(negligible_threads_.load(), threads);
}

bool TwinSupply::describe_within(Function& function, milliseconds patience) {
  if (function.is_described() || !function.is_wanted) return function.is_described();
  const auto wait_ms = static_cast<uint32_t>(std::clamp<int64_t>(patience.count(), 0, longest_wait_for_one_twin_ms));
  std::optional<wire::Twin> reply = link_.ask<wire::Twin>(wire::TwinRequest{function.id, wait_ms}, wait_ms);
  function.next_request = steady_clock::now() + between_requests;
  function.is_wanted = reply && reply->state != wire::Twin::State::refused;
  if (!reply || reply->state != wire::Twin::State::ready) return false;
  function.description = std::move(*reply);
  function.schedule->polls = function.description.communicates;
  const wire::EchoPlan& echo = function.description.echo;
  if (!echo.steering_arguments.empty()) {
    const std::lock_guard hold(function.reading);
    function.argument_reader.keep_only(echo.steering_arguments);
    function.schedule->rehash([&](const wire::Blob& bytes) { return function.argument_reader.hash_of_scalars(bytes); });
  }
  function.echoing = echo.image.empty() || !allows_echoes_ || !function.known.has_parameters ? Echoing::never
                     : echo.needs_memory                                                     ? Echoing::while_data_lasts
                                                                                             : Echoing::at_any_time;
  return true;
}

bool TwinSupply::spend_on(Function& function, std::atomic<int64_t>& budget_ms) {
  const steady_clock::time_point start = steady_clock::now();
  const bool has_come = describe_within(function, milliseconds(budget_ms));
  budget_ms -= std::chrono::duration_cast<milliseconds>(steady_clock::now() - start).count();
  return has_come;
}

bool TwinSupply::describe(Function& function, Wait wait) {
  if (function.is_described()) return true;
  if (wait == Wait::always) return spend_on(function, budget_ms_);
  if (is_lost_in_a_crowd(function)) return false;
  const steady_clock::time_point start = steady_clock::now();
  if (wait == Wait::never) return start >= function.next_request && describe_within(function, {});
  // Until its first launch has ended the GPU has work, so this wait costs the program little.
  for (milliseconds step{0};; step = std::min(2 * step + milliseconds(1), milliseconds(16))) {
    if (describe_within(function, step) || !function.is_wanted) return function.is_described();
    cupti_.flush_activity(0);
    if (function.schedule->total_ns() != 0) break;
    if (steady_clock::now() - start > longest_wait_for_a_first_time) return false;
  }
  const double share = share_of(function.schedule->total_ns());
  const uint64_t expected_ns = function.schedule->expected_total_ns();
  if (function.known.is_of_a_library ? expected_ns < worth_a_wait_for_a_library_ns
                                     : share < minor_share && expected_ns < worth_a_wait_ns)
    return false;
  return spend_on(function, share >= major_share ? budget_ms_ : budget_for_minor_ones_ms_);
}

}  // namespace warpsight::agent
