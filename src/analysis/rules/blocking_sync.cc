// Waits after which the GPU has nothing to do until the host has caught up.
#include "analysis/claim.h"

namespace warpsight::analysis {
namespace {

// One that ends a timer is the point of its loop, and one that ends a large copy is that copy's.
bool is_needless_wait(const Events& events, uint32_t index) {
  using enum profile::CallKind;
  const HostCall& call = events.calls[index];
  const auto moves_bulk = [&](const HostCall& one) {
    return one.end_work > one.first_work && events.works[one.first_work].crosses_bus() &&
           events.works[one.first_work].bytes >= least_bulk_bytes;
  };
  if (!call.blocks || call.kind == release || moves_bulk(call)) return false;
  if (index + 1 < events.calls.size() && events.calls[index + 1].kind == timer) return false;
  return index == 0 || wait_after(events, index - 1) != index || !moves_bulk(events.calls[index - 1]);
}

ProgramClaims find_blocking_sync(const Replay& replay) {
  const Events& events = replay.events;
  const auto caller_of = [&](uint32_t index) {
    return is_needless_wait(events, index) ? std::optional(events.calls[index].caller) : std::nullopt;
  };
  ProgramClaims claims;
  for (const Indices& line : by_host_line(events, replay.calls(), caller_of)) {
    ProgramClaim& claim =
        claims.emplace_back(ProgramClaim{.caller = events.calls[line.front()].caller, .may_be_hidden = true});
    claim.edit.unblocked_calls.insert(line.begin(), line.end());
    double waits = 0;
    double waited_ns = 0;
    bool reads_back = false;
    bool sends = false;
    for (const uint32_t index : line) {
      const HostCall& call = events.calls[index];
      waits += wait_after(events, index) ? 0 : 1;
      waited_ns += static_cast<double>(call.end_ns - call.start_ns);
      const HostCall& copy = events.calls[index != 0 && wait_after(events, index - 1) ? index - 1 : index];
      reads_back |= copy.end_work > copy.first_work && events.works[copy.first_work].to_host;
      sends |= copy.end_work > copy.first_work && events.works[copy.first_work].to_device;
    }
    const profile::Caller* caller = events.profile.timeline.caller(claim.caller);
    const std::string op = caller == nullptr ? "" : caller->op;
    claim.metrics = {{"waits_per_step", replay.per_step(waits)}, {"waited_ns_per_step", replay.per_step(waited_ns)}};
    claim.message =
        fmt::format("the host waits for the GPU {} a step{}{}, so it cannot queue the next work meanwhile",
                    replay.per_step(waits) < 1.5 ? "once" : fmt::format("{:.0f} times", replay.per_step(waits)),
                    reads_back ? " to read a value"
                    : sends    ? " to send a few bytes"
                               : "",
                    op.empty() ? "" : " (" + op + ")");
    if (reads_back) {
      claim.fixes = {
          "Keep the value on the GPU, or copy it with cudaMemcpyAsync into pinned memory and look at it some steps "
          "later.",
          "Keep the value in a tensor, and call .item() or .cpu() only every so many steps. In place of a Python if, "
          "or "
          "an index by a mask, use torch.where.",
          "Keep the value as an array, and convert or print it only every so many steps; branch with jax.lax.cond.",
          "Keep the value as an array, and call float() or .get() only every so many steps; branch with cupy.where."};
    } else if (sends) {
      claim.fixes = {"Pass the value as an argument, or copy it with cudaMemcpyAsync from pinned memory.",
                     "Make the tensor once, before the loop, or copy it from pinned memory with non_blocking=True.",
                     "Make the array once, before the loop.", "Make the array once, before the loop."};
    } else {
      claim.fixes = {"A stream keeps its own order: wait once, after the loop, or for an event some steps back.",
                     "A stream keeps its own order: call torch.cuda.synchronize() once, after the loop.",
                     "Call block_until_ready() once, after the loop.",
                     "A stream keeps its own order: call synchronize() once, after the loop."};
    }
  }
  return claims;
}

}  // namespace

const Rule rules::blocking_sync = {.place = 102,
                                   .name = "blocking-sync",
                                   .fires_on = "A wait on the host, asked for or hidden, that drains the GPU",
                                   .find_in_program = find_blocking_sync};

}  // namespace warpsight::analysis
