#include "collect/agent/cuda/preparation.h"

namespace warpsight::agent {
namespace {

// A program with less than this on the GPU mostly has kernels of a microsecond or two.
constexpr uint64_t little_memory_bytes = uint64_t{256} << 10;

}  // namespace

void Preparation::after_allocation(CUcontext context, uint64_t bytes) {
  const uint64_t before = allocated_bytes_.fetch_add(std::min(bytes, unknown_size));
  const bool outgrows = before < little_memory_bytes && before + bytes >= little_memory_bytes;
  if (outgrows) sampler_.expect_long_kernels();
  if (is_over_ || context == nullptr) return;
  const bool is_first = !has_begun_.exchange(true);
  if (!is_first && !outgrows) return;
  if (is_first && has_twins_) link_.ask<wire::Prepare>(wire::Prepare());
  sampler_.start_early(context);
}

}  // namespace warpsight::agent
