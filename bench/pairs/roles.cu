// A product with a producer warp and one warpgroup of consumers, in pairs as with_triton.py has them. For sm_90a.
// Its operands are stored tile by tile, so that a plain bulk copy fetches one.
#include <nvtx3/nvToolsExt.h>

#include <cstdint>

constexpr int tile_bytes = 128 * 64 * 2;
constexpr int tiles_on_a_side = 32;
constexpr int trips = 64;

#define SUMS4(at) "+f"(sums[at]), "+f"(sums[(at) + 1]), "+f"(sums[(at) + 2]), "+f"(sums[(at) + 3])
#define SUMS16(at) SUMS4(at), SUMS4((at) + 4), SUMS4((at) + 8), SUMS4((at) + 12)

__device__ __forceinline__ void multiply(float (&sums)[64], uint32_t left, uint32_t right) {
  const auto describe = [](uint32_t address) { return address / 16 | 1ULL << 16 | 64ULL << 32 | 1ULL << 62; };
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,"
      "%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,"
      "%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63}, %64, %65, 1, 1, 1, 0, 0;"
      : SUMS16(0), SUMS16(16), SUMS16(32), SUMS16(48)
      : "l"(describe(left)), "l"(describe(right)));
}

__device__ __forceinline__ void wait_for(uint32_t barrier, uint32_t phase) {
  // NOLINTNEXTLINE(bugprone-infinite-loop): the assembly sets it.
  for (uint32_t done = 0; done == 0;) {
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
                 : "=r"(done)
                 : "r"(barrier), "r"(phase)
                 : "memory");
  }
}

template <int stages, bool is_serial>
__global__ void __launch_bounds__(160) ring(const char* a, const char* b, float* c) {
  extern __shared__ __align__(1024) char room[];
  const auto tiles = static_cast<uint32_t>(__cvta_generic_to_shared(room));
  const uint32_t full = tiles + stages * 2 * tile_bytes;
  const uint32_t empty = full + 8 * stages;
  if (threadIdx.x < 2 * stages)
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(full + 8 * threadIdx.x),
                 "r"(threadIdx.x < stages ? 1 : 128));
  asm volatile("fence.proxy.async;");
  __syncthreads();
  if (threadIdx.x >= 128) {
#pragma unroll 1
    for (int trip = 0; trip < trips && threadIdx.x == 128; ++trip) {
      const int stage = trip % stages;
      wait_for(empty + 8 * stage, (trip / stages + 1) % 2);
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full + 8 * stage),
                   "r"(2 * tile_bytes));
      for (int side = 0; side < 2; ++side) {
        const char* from = (side == 0 ? a : b) + ((side == 0 ? blockIdx.x : blockIdx.y) * trips + trip) * tile_bytes;
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                         tiles + (2 * stage + side) * tile_bytes),
                     "l"(from), "r"(tile_bytes), "r"(full + 8 * stage)
                     : "memory");
      }
    }
    return;
  }
  float sums[2][64] = {};
  constexpr int behind = stages > 1 && !is_serial ? 1 : 0;
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip) {
    const uint32_t left = tiles + 2 * (trip % stages) * tile_bytes;
    wait_for(full + 8 * (trip % stages), trip / stages % 2);
#pragma unroll
    for (int part = 0; part < 8; ++part) {
      if (is_serial || part == 0) asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
      multiply(sums[part % 2], left + part % 2 * tile_bytes / 2 + part / 2 * 32, left + tile_bytes + part / 2 * 32);
      if (is_serial || part == 7)
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned %0;" ::"n"(behind) : "memory");
    }
    if (trip >= behind)
      asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(empty + 8 * ((trip - behind) % stages)) : "memory");
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
  for (int at = 0; at < 128; ++at) {
    asm volatile("" : "+f"(sums[at / 64][at % 64])::"memory");
    c[((blockIdx.y * gridDim.x + blockIdx.x) * 128 + at) * 128 + threadIdx.x] = sums[at / 64][at % 64];
  }
}

template <int stages, bool is_serial>
void run(const char* name, const char* operands, float* results) {
  constexpr int shared_bytes = stages * (2 * tile_bytes + 16);
  cudaFuncSetAttribute(ring<stages, is_serial>, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  nvtxRangePushA(name);
  for (int time = 0; time < 20; ++time)
    ring<stages, is_serial><<<dim3(tiles_on_a_side, tiles_on_a_side), 160, shared_bytes>>>(
        operands, operands + tiles_on_a_side * trips * tile_bytes, results);
  cudaDeviceSynchronize();
  nvtxRangePop();
}

int main() {
  constexpr size_t operand_bytes = size_t{2} * tiles_on_a_side * trips * tile_bytes;
  char* operands = nullptr;
  float* results = nullptr;
  cudaMalloc(&operands, operand_bytes);
  cudaMalloc(&results, sizeof(float) * tiles_on_a_side * tiles_on_a_side * 128 * 128);
  cudaMemset(operands, 0x2b, operand_bytes);
  run<1, false>("one_buffer unpipelined-load", operands, results);
  run<4, false>("one_buffer fixed", operands, results);
  run<5, true>("waiting serialized-mma", operands, results);
  run<5, false>("waiting fixed", operands, results);
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
