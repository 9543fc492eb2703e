// Memory that is taken from the driver and given back in every step. Giving it back also waits for the GPU.
#include "analysis/claim.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

ProgramClaims find_allocation_in_loop(const Replay& replay) {
  const Events& events = replay.events;
  ProgramClaim claim;
  std::map<uint32_t, double> allocators;
  double frees = 0;
  double ns = 0;
  for (const uint32_t index : replay.calls()) {
    const HostCall& call = events.calls[index];
    if (call.kind != profile::CallKind::allocation && call.kind != profile::CallKind::release) continue;
    claim.edit.removed_calls.insert(index);
    ns += static_cast<double>(call.end_ns - call.start_ns);
    ++(call.kind == profile::CallKind::release ? frees : allocators[call.caller]);
  }
  // A cache that is still growing frees nothing.
  if (allocators.empty() || replay.per_step(frees) < 0.5) return {};
  claim.caller = heaviest_caller(events, allocators);
  claim.metrics = {{"frees_per_step", replay.per_step(frees)}, {"host_ns_per_step", replay.per_step(ns)}};
  claim.message =
      fmt::format("each step allocates and frees {}, which takes the host {}; each free also waits for the GPU",
                  counted(std::llround(replay.per_step(frees)), "buffer"), time_in_words(replay.per_step(ns)));
  claim.fixes = {
      "Allocate once, before the loop, or use cudaMallocAsync and cudaFreeAsync with a high "
      "cudaMemPoolAttrReleaseThreshold.",
      "Let PyTorch's cache keep its memory: do not call torch.cuda.empty_cache() in the loop. If memory is short, set "
      "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
      "Leave XLA its own allocator: unset XLA_PYTHON_CLIENT_ALLOCATOR.",
      "Let CuPy's pool keep its memory: do not call free_all_blocks() in the loop, or turn the pool off."};
  return {claim};
}

}  // namespace

const Rule rules::allocation_in_loop = {.place = 106,
                                        .name = "allocation-in-loop",
                                        .fires_on = "Allocating and freeing in each step",
                                        .find_in_program = find_allocation_in_loop};

}  // namespace warpsight::analysis
