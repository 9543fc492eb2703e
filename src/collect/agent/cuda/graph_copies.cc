#include "collect/agent/cuda/graph_copies.h"

namespace warpsight::agent {
namespace {

constexpr uint64_t most_bytes_of_a_copy = 16 * mib;

}  // namespace

GraphCopies::Copy GraphCopies::find(const Graph& graph) {
  const std::lock_guard hold(mutex_);
  const auto found = copies_.find(&graph);
  return found != copies_.end() ? found->second.copy : nullptr;
}

GraphCopies::Copy GraphCopies::make(const Graph& graph, CUcontext context) {
  const ContextScope scope(context);
  if (free_gpu_bytes() < bytes_for_anything) return nullptr;
  CUgraphExec executable = nullptr;
  auto holding = std::make_unique<Holding>();
  holding->measure(most_bytes_of_a_copy, [&] { executable = graph.instantiate_copy(); });
  if (executable == nullptr) return nullptr;
  Copy copy(executable, [context](CUgraphExec made) {
    const ContextScope own(context);
    Driver::get().destroy_executable(made);
  });
  const std::lock_guard hold(mutex_);
  copies_.try_emplace(&graph, Kept{context, copy, std::move(holding)});
  Holding::note_taking();
  return copy;
}

bool GraphCopies::drop(const Graph& graph) {
  std::unique_lock hold(mutex_);
  const auto dropped = copies_.extract(&graph);
  hold.unlock();
  return !dropped.empty();
}

uint64_t GraphCopies::give_back(uint64_t wanted) {
  std::vector<Copy> dropped;
  std::map<CUcontext, uint64_t> free_in;
  uint64_t least_free = boundless_bytes;
  const std::lock_guard hold(mutex_);
  std::erase_if(copies_, [&](const auto& entry) {
    const auto& [context, copy, holding] = entry.second;
    if (wanted != boundless_bytes && !free_in.contains(context)) {
      const ContextScope scope(context);
      free_in[context] = free_gpu_bytes();
    }
    const bool stays = free_in[context] >= wanted;
    if (stays) least_free = std::min(least_free, free_in[context]);
    if (!stays) dropped.push_back(copy);
    return !stays;
  });
  return least_free;
}

uint64_t GraphCopies::held_bytes(CUdevice device) {
  uint64_t bytes = 0;
  const std::lock_guard hold(mutex_);
  for (const auto& [graph, kept] : copies_) bytes += kept.holding->bytes_on(device);
  return bytes;
}

}  // namespace warpsight::agent
