// Long stretches in which the host runs code of its own, and asks nothing of the GPU.
#include "analysis/claim.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

// Where Python was found most in the stretch before a call. Without a sample, that call's own caller.
uint32_t caller_during_gap(const Events& events, uint32_t index) {
  const HostCall& call = events.calls[index];
  std::map<uint32_t, double> found;
  for (auto sample =
           std::ranges::lower_bound(events.samples, events.calls[index - 1].end_ns, {}, &profile::Call::start_ns);
       sample != events.samples.end() && sample->end_ns <= call.start_ns; ++sample) {
    if (events.frame_of(sample->caller) != nullptr)
      found[sample->caller] += static_cast<double>(sample->end_ns - sample->start_ns);
  }
  return found.empty() ? 0 : heaviest_caller(events, found);
}

std::string_view activity_of(const profile::Caller* caller) {
  for (const binary::SourceFrame& frame : caller == nullptr ? binary::InlineChain() : caller->frames) {
    if (contains(frame.file, "/utils/data/")) return "loading data";
    if (contains(frame.file, "/_dynamo/convert_frame") || contains(frame.file, "/triton/compiler/") ||
        contains(frame.file, "/jax/_src/compiler") || contains(frame.file, "/cupy/cuda/compiler"))
      return "compiling";
  }
  return "";
}

ProgramClaims find_host_stall(const Replay& replay) {
  const Events& events = replay.events;
  const auto caller_after = [&](uint32_t index) {
    return events.calls[index].follows_host_code ? std::optional(events.calls[index].caller) : std::nullopt;
  };
  ProgramClaims claims;
  for (const Indices& line : by_host_line(events, replay.calls(), caller_after)) {
    std::map<uint32_t, double> sampled;
    double total_ns = 0;
    for (const uint32_t index : line) {
      const auto ns = static_cast<double>(events.calls[index].gap_ns);
      total_ns += ns;
      if (const uint32_t caller = caller_during_gap(events, index); caller != 0) sampled[caller] += ns;
    }
    // What happens once, such as a collection of garbage, is no fault of the step.
    if (line.size() < 3) continue;
    ProgramClaim& claim = claims.emplace_back(
        ProgramClaim{.caller = sampled.empty() ? events.calls[line.front()].caller : heaviest_caller(events, sampled)});
    claim.edit.removed_host_code.insert(line.begin(), line.end());
    const std::string_view activity = sampled.empty() ? "" : activity_of(events.profile.timeline.caller(claim.caller));
    claim.metrics = {{"host_ns_per_step", replay.per_step(total_ns)}};
    claim.message = fmt::format("the host spends {} a step {}{}{}, and asks nothing of the GPU meanwhile",
                                time_in_words(replay.per_step(total_ns)), activity, activity.empty() ? "" : " ",
                                sampled.empty() ? "in the code before this call" : "here");
    if (activity == "compiling") {
      claim.fixes = {
          "Keep the shapes and constants the same from step to step, so that it is compiled once.",
          "It is compiled again and again: keep the shapes fixed or pass dynamic=True, and pass numbers that change as "
          "tensors. TORCH_LOGS=recompiles says why.",
          "It is compiled again and again: keep the shapes and static arguments fixed, and call jax.jit once, outside "
          "the loop."};
    } else if (activity == "loading data") {
      claim.fixes = {
          "Give the DataLoader more num_workers, with persistent_workers=True and pin_memory=True; or prepare the data "
          "once."};
    } else {
      claim.fixes = {
          "Do this work ahead, in another thread or process, or once before the loop; or move it to the GPU."};
    }
  }
  std::ranges::stable_sort(claims, std::greater(),
                           [](const ProgramClaim& one) { return one.metrics.at("host_ns_per_step"); });
  return claims;
}

}  // namespace

const Rule rules::host_stall = {.place = 103,
                                .name = "host-stall",
                                .fires_on = "A GPU that waits for other host code, such as a data loader or a compiler",
                                .find_in_program = find_host_stall};

}  // namespace warpsight::analysis
