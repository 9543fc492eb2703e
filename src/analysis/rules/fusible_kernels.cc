// Elementwise kernels in a row, each of which is given an array that one just before it had. Joined, they would read
// each new array once and write one result, so all but the slowest keep only the share of their time that their
// new inputs have.
#include "analysis/claim.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

constexpr uint64_t shortest_worth_fusing_ns = 8000;  // a shorter one is mostly its launch
constexpr size_t shortest_chain = 3;

bool is_named_elementwise(const profile::Kernel& kernel) {
  return contains(kernel.name, "elementwise") || kernel.name.starts_with("cupy_");
}

bool is_elementwise(const profile::Kernel& kernel) {
  const auto joins_threads = [](const profile::Instruction& one) {
    using enum ir::OpcodeClass;
    return one.opcode_class == shared_memory || one.opcode_class == atomic || one.opcode_class == tensor;
  };
  const bool is_bound_otherwise = kernel.advice && kernel.advice->bound == "arithmetic";
  return !kernel.listing.instructions.empty() && !is_bound_otherwise &&
         std::ranges::none_of(kernel.listing.instructions, joins_threads) &&
         (is_named_elementwise(kernel) || (kernel.advice && kernel.advice->bound == "memory"));
}

ProgramClaims find_fusible_kernels(const Replay& replay) {
  const Events& events = replay.events;
  std::map<const profile::Kernel*, bool> elementwise = {{nullptr, false}};
  for (const profile::Kernel& kernel : events.profile.kernels) elementwise[&kernel] = is_elementwise(kernel);
  ProgramClaim claim;
  std::map<uint32_t, double> callers;
  size_t longest = 0;
  double chained = 0;
  double chained_ns = 0;
  Indices chain;
  const auto close = [&] {
    if (chain.size() < shortest_chain) return chain.clear();
    longest = std::max(longest, chain.size());
    const uint32_t slowest = std::ranges::max(chain, {}, [&](uint32_t at) { return events.works[at].ns(); });
    for (const uint32_t at : chain) {
      const Work& work = events.works[at];
      const auto [call, caller, is_pageable, pointers, handed_on] = work.origin;
      if (at != slowest) claim.edit.work_ns[at] = work.ns() * std::max(pointers - handed_on - 1, 0) / pointers;
      callers[caller] += static_cast<double>(work.ns());
      chained_ns += static_cast<double>(work.ns());
      ++chained;
    }
    chain.clear();
  };
  for (const uint32_t at : replay.works()) {
    const Work& work = events.works[at];
    const bool may_join =
        elementwise[work.kernel] && work.ns() >= shortest_worth_fusing_ns && work.origin.pointers != 0;
    // The same call again may be the next trip of a loop that needs its neighbours' results.
    const bool comes_again =
        may_join && !is_named_elementwise(*work.kernel) && std::ranges::any_of(chain, [&](uint32_t before) {
          return events.works[before].name == work.name && events.works[before].origin.caller == work.origin.caller;
        });
    if (!may_join || comes_again || replay.starts_step(at) || work.origin.handed_on == 0 ||
        (!chain.empty() && events.works[chain.back()].track != work.track))
      close();
    if (may_join) chain.push_back(at);
  }
  close();
  if (callers.empty()) return {};
  claim.caller = heaviest_caller(events, callers);
  claim.metrics = {{"kernels_per_step", replay.per_step(chained)},
                   {"longest_chain", longest},
                   {"gpu_ns_per_step", replay.per_step(chained_ns)}};
  claim.message = fmt::format(
      "{:.0f} elementwise kernels a step, in chains of up to {}, take {}: each reads from memory what the last wrote",
      replay.per_step(chained), longest, time_in_words(replay.per_step(chained_ns)));
  claim.fixes = {
      "Join them into one kernel, which keeps the values between them in registers.",
      "Put the function under torch.compile, which joins them into one kernel; for an optimizer, pass fused=True.",
      "Put the function under jax.jit, which joins them into one kernel.",
      "Put the function under cupy.fuse, or write it as one cupy.ElementwiseKernel."};
  return {claim};
}

}  // namespace

const Rule rules::fusible_kernels = {.place = 107,
                                     .name = "fusible-kernels",
                                     .fires_on = "A chain of memory-bound kernels, each reading what the last wrote",
                                     .find_in_program = find_fusible_kernels};

}  // namespace warpsight::analysis
