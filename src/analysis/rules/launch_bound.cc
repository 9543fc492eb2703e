// Launches that take the host longer to make than the GPU to run.
#include "analysis/claim.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

// Between two waits. With fewer, each graph would be too small to pay, and the waits are the fault.
constexpr double fewest_launches_for_a_graph = 6;

ProgramClaims find_launch_bound(const Replay& replay) {
  const Events& events = replay.events;
  std::map<uint32_t, double> callers;
  double launches = 0;
  double waits = 0;
  double host_ns = 0;
  double gpu_ns = 0;
  std::map<uint32_t, double> long_gaps_ns;  // by the caller after them
  for (const uint32_t index : replay.calls()) {
    const HostCall& call = events.calls[index];
    waits += call.blocks && !wait_after(events, index) ? 1 : 0;
    if (!call.launches()) continue;
    ++launches;
    ++callers[call.caller];
    host_ns += static_cast<double>(call.end_ns - call.start_ns - events.own_between(call.start_ns, call.end_ns) +
                                   (call.follows_host_code ? 0 : call.gap_ns));
    if (!call.follows_host_code && call.gap_ns > 1'000'000)
      long_gaps_ns[call.caller] += static_cast<double>(call.gap_ns);
    for (uint32_t at = call.first_work; at < call.end_work; ++at) gpu_ns += static_cast<double>(events.works[at].ns());
  }
  if (launches == 0 || launches < fewest_launches_for_a_graph * waits || gpu_ns > host_ns) return {};
  ProgramClaim claim{{.as_graph = true}, heaviest_caller(events, callers)};
  claim.metrics = {{"launches_per_step", replay.per_step(launches)},
                   {"gpu_ns_per_launch", gpu_ns / launches},
                   {"host_ns_per_launch", host_ns / launches}};
  claim.message = fmt::format("{} a step, of {} each, take the host {} to make",
                              counted(std::llround(replay.per_step(launches)), "launch"),
                              time_in_words(gpu_ns / launches), time_in_words(replay.per_step(host_ns)));
  const auto longest = std::ranges::max_element(long_gaps_ns, {}, [](auto& one) { return one.second; });
  if (longest != long_gaps_ns.end() && longest->second > host_ns / 4 && longest->first != 0 &&
      !events.profile.timeline.caller(longest->first)->op.empty()) {
    claim.message += fmt::format("; {} of that is before {}, which may be preparing for a new shape in each step",
                                 time_in_words(replay.per_step(longest->second)),
                                 events.profile.timeline.caller(longest->first)->op);
  }
  claim.fixes = {
      "Capture the step, or several, in a CUDA graph and replay that; or join small kernels into larger ones.",
      "Replay the step as a CUDA graph: keep its shapes fixed (for decoding, a static cache), and use "
      "torch.compile(mode=\"reduce-overhead\") or torch.cuda.graph.",
      "Put the whole step under jax.jit, and a loop of steps under jax.lax.scan.",
      "Join the operations with cupy.fuse, or capture the step with Stream.begin_capture() and replay the graph."};
  return {claim};
}

}  // namespace

const Rule rules::launch_bound = {.place = 101,
                                  .name = "launch-bound",
                                  .fires_on = "A GPU that waits for the host to make many short launches",
                                  .find_in_program = find_launch_bound};

}  // namespace warpsight::analysis
