// Copies that the driver has to pass through a buffer of its own, while the host waits.
#include "analysis/claim.h"

namespace warpsight::analysis {
namespace {

// In bytes for each nanosecond: what other copies got, or else what the generation's PCIe gives.
double pinned_speed(const Events& events) {
  constexpr uint64_t bytes_for_full_speed = 4 << 20;
  double best = 0;
  for (const Work& work : events.works) {
    if (work.crosses_bus() && !work.origin.is_pageable && work.bytes >= bytes_for_full_speed && work.ns() != 0)
      best = std::max(best, static_cast<double>(work.bytes) / static_cast<double>(work.ns()));
  }
  const std::vector<profile::Device> devices = events.profile.run.value_or(profile::Run()).devices;
  const uint32_t sm = devices.empty() ? 0 : device::Arch::parse(devices.front().arch).value_or(device::Arch()).sm;
  return best != 0 ? best : sm >= 90 ? 50 : sm >= 80 ? 24 : 12;
}

ProgramClaims find_pageable_copy(const Replay& replay) {
  const Events& events = replay.events;
  const auto caller_of = [&](uint32_t at) {
    const Work& work = events.works[at];
    return work.origin.is_pageable && work.call ? std::optional(work.origin.caller) : std::nullopt;
  };
  const double speed = pinned_speed(events);
  ProgramClaims claims;
  for (const Indices& line : by_host_line(events, replay.works(), caller_of)) {
    const Work& largest = events.works[std::ranges::max(line, {}, [&](uint32_t at) { return events.works[at].bytes; })];
    if (largest.bytes < least_bulk_bytes) continue;
    ProgramClaim& claim = claims.emplace_back(ProgramClaim{.caller = largest.origin.caller, .may_be_hidden = true});
    double bytes = 0;
    double ns = 0;
    for (const uint32_t at : line) {
      const Work& copy = events.works[at];
      bytes += static_cast<double>(copy.bytes);
      ns += static_cast<double>(copy.ns());
      claim.edit.work_ns[at] =
          std::min(copy.ns(), 1000 + static_cast<uint64_t>(static_cast<double>(copy.bytes) / speed));
      // What comes back is waited for in any case.
      if (!copy.to_device) continue;
      claim.edit.unblocked_calls.insert({*copy.call, wait_after(events, *copy.call).value_or(*copy.call)});
    }
    claim.metrics = {{"bytes_per_step", replay.per_step(bytes)}, {"copy_ns_per_step", replay.per_step(ns)}};
    claim.message = fmt::format(
        "{} a step go {} pageable memory in {}, at {:.0f} GB/s where pinned memory gives about {:.0f}, and the host "
        "waits for them",
        bytes_in_words(replay.per_step(bytes)), largest.to_device ? "to the GPU from" : "from the GPU to",
        time_in_words(replay.per_step(ns)), bytes / std::max(ns, 1.0), speed);
    claim.fixes = {
        "Allocate the host's buffer once with cudaMallocHost, and copy with cudaMemcpyAsync.",
        largest.to_device
            ? "Keep the data in pinned memory (pin_memory=True for a DataLoader, or .pin_memory() once), and copy it "
              "with non_blocking=True."
            : "Copy into a tensor that was made once with pin_memory=True: out.copy_(x, non_blocking=True).",
        "Put the data on the device once with jax.device_put, or a few steps ahead.",
        "Keep the host's array in pinned memory, from cupyx.empty_pinned, and copy with .set() or .get(out=)."};
  }
  return claims;
}

}  // namespace

const Rule rules::pageable_copy = {.place = 104,
                                   .name = "pageable-copy",
                                   .fires_on = "Copies from or to pageable memory that cost",
                                   .find_in_program = find_pageable_copy};

}  // namespace warpsight::analysis
