// Large copies during which no kernel runs, though the GPU has an engine of its own for them.
#include "analysis/claim.h"

namespace warpsight::analysis {
namespace {

ProgramClaims find_unoverlapped_copy(const Replay& replay) {
  const Events& events = replay.events;
  std::vector<const Work*> kernels;
  for (const uint32_t at : replay.works()) {
    if (events.works[at].is_kernel()) kernels.push_back(&events.works[at]);
  }
  std::ranges::sort(kernels, {}, &Work::start_ns);
  const auto caller_of = [&](uint32_t at) -> std::optional<uint32_t> {
    const Work& copy = events.works[at];
    if (!copy.crosses_bus() || copy.bytes < least_bulk_bytes || !copy.call) return std::nullopt;
    const auto after =
        std::ranges::upper_bound(kernels, std::midpoint(copy.start_ns, copy.end_ns), {}, &Work::start_ns);
    const bool has_company = after != kernels.begin() && (*std::prev(after))->end_ns > copy.start_ns;
    return has_company ? std::nullopt : std::optional(copy.origin.caller);
  };
  // The copies of a step are moved together, so they are one finding. A pageable one must be pinned first.
  ProgramClaim claim{.may_be_hidden = true};
  std::map<uint32_t, double> callers;
  double ns = 0;
  for (const uint32_t at : replay.works()) {
    const Work& copy = events.works[at];
    if (!caller_of(at)) continue;
    if (copy.origin.is_pageable) return {};
    claim.edit.overlapped_works.insert(at);
    if (const std::optional<uint32_t> wait = wait_after(events, *copy.call)) claim.edit.unblocked_calls.insert(*wait);
    callers[copy.origin.caller] += static_cast<double>(copy.ns());
    ns += static_cast<double>(copy.ns());
  }
  if (callers.empty()) return {};
  claim.caller = heaviest_caller(events, callers);
  claim.metrics = {{"copy_ns_per_step", replay.per_step(ns)}};
  claim.message =
      fmt::format("copies take {} a step, and no kernel runs meanwhile", time_in_words(replay.per_step(ns)));
  claim.fixes = {
      "Copy the next step's data in another stream, into a second buffer, while this step's kernels run; order them "
      "with events.",
      "Copy the next batch under a second torch.cuda.Stream while this one is computed on, and join them with "
      "wait_stream.",
      "Call jax.device_put for the next batch before this one is computed on.",
      "Copy the next batch in a second cupy.cuda.Stream while this one is computed on, and join them with an event."};
  return {claim};
}

}  // namespace

const Rule rules::unoverlapped_copy = {.place = 105,
                                       .name = "unoverlapped-copy",
                                       .fires_on = "Copies that could run beside kernels",
                                       .find_in_program = find_unoverlapped_copy};

}  // namespace warpsight::analysis
