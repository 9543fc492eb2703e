// indirect_traffic: kernels that move known numbers of bytes by bulk copies, tensor maps, textures and surfaces.
#include <cuda.h>

#include <cstdint>

#include "numbers.cuh"

constexpr size_t array_bytes = size_t{256} << 20;
constexpr int piece_bytes = 16384;
constexpr int side = 8192;  // of an array, as floats
constexpr int box = 64;
constexpr int launches = 4;

// One thread of each block moves a piece through shared memory.
struct Stage {
  alignas(128) char piece[piece_bytes];
  uint64_t barrier;

  __device__ unsigned piece_address() { return __cvta_generic_to_shared(piece); }
  __device__ unsigned barrier_address() { return __cvta_generic_to_shared(&barrier); }
  __device__ void expect_piece() {
    asm volatile(
        "mbarrier.init.shared.b64 [%0], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(
            barrier_address()),
        "n"(piece_bytes)
        : "memory");
  }
  __device__ void wait_for_piece() {
    asm volatile("{.reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], 0; @!done bra again;}" ::"r"(
                     barrier_address())
                 : "memory");
  }
};

__device__ void wait_for_stores() {
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
}

__device__ void meet_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

extern "C" __global__ void bulk_copy(const char* in, char* out) {
  __shared__ Stage stage;
  if (threadIdx.x != 0) return;
  const size_t start = size_t{blockIdx.x} * piece_bytes;
  stage.expect_piece();
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                   stage.piece_address()),
               "l"(in + start), "n"(piece_bytes), "r"(stage.barrier_address())
               : "memory");
  stage.wait_for_piece();
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(out + start),
               "r"(stage.piece_address()), "n"(piece_bytes)
               : "memory");
  wait_for_stores();
}

// One map is a parameter, and the other is in global memory.
extern "C" __global__ void tensor_copy(const __grid_constant__ CUtensorMap in, const CUtensorMap* out) {
  __shared__ Stage stage;
  if (threadIdx.x != 0) return;
  const int x = blockIdx.x * box;
  const int y = blockIdx.y * box;
  stage.expect_piece();
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(
          stage.piece_address()),
      "l"(&in), "r"(x), "r"(y), "r"(stage.barrier_address())
      : "memory");
  stage.wait_for_piece();
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(out), "r"(x), "r"(y),
               "r"(stage.piece_address())
               : "memory");
  wait_for_stores();
}

// Each piece is read once, and arrives in both blocks of a cluster.
extern "C" __global__ void __cluster_dims__(2) multicast(const __grid_constant__ CUtensorMap in) {
  __shared__ Stage stage;
  stage.expect_piece();
  meet_cluster();
  if (blockIdx.x % 2 == 0) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(stage.piece_address()),
        "l"(&in), "r"(blockIdx.x / 2 * box), "r"(blockIdx.y * box), "r"(stage.barrier_address()), "h"(uint16_t{3})
        : "memory");
  }
  stage.wait_for_piece();
  meet_cluster();
}

// It uses a quarter of each texel, so only the texture's format says how much is read.
extern "C" __global__ void linear_texture(cudaTextureObject_t in, float* out) {
  if (tex1Dfetch<float4>(in, blockIdx.x * blockDim.x + threadIdx.x).x == 1) *out = 1;
}

// Each texel is asked for five times, and comes from DRAM once.
extern "C" __global__ void blur_to_surface(cudaTextureObject_t in, cudaSurfaceObject_t out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const float sum = tex2D<float>(in, x, y) + tex2D<float>(in, x - 1, y) + tex2D<float>(in, x + 1, y) +
                    tex2D<float>(in, x, y - 1) + tex2D<float>(in, x, y + 1);
  surf2Dwrite(sum, out, x * sizeof(float), y);
}

// Every block reads the same 4 MiB, so DRAM is nearly idle.
extern "C" __global__ void shared_by_blocks(const float4* in, float* out, int count) {
  float sum = 0;
  for (int step = threadIdx.x; step < count; step += blockDim.x) {
    const float4 four = __ldcg(in + (step + blockIdx.x * 1024) % count);
    sum += four.x + four.y + four.z + four.w;
  }
  if (sum == 1) *out = 1;
}

template <class T>
T* zeroed(size_t bytes) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  check(cudaMemset(memory, 0, bytes));
  return memory;
}

CUtensorMap map_of(void* array) {
  decltype(&cuTensorMapEncodeTiled) encode = nullptr;
  check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", reinterpret_cast<void**>(&encode), 12000, 0));
  const cuuint64_t sizes[] = {side, side};
  const cuuint64_t pitch = side * sizeof(float);
  const cuuint32_t box_sizes[] = {box, box};
  const cuuint32_t steps[] = {1, 1};
  CUtensorMap map;
  if (encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, array, sizes, &pitch, box_sizes, steps, {}, {}, {}, {}) != 0)
    check(cudaErrorInvalidValue);
  return map;
}

cudaResourceDesc new_image() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc image{cudaResourceTypeArray};
  check(cudaMallocArray(&image.res.array.array, &format, side, side, cudaArraySurfaceLoadStore));
  return image;
}

cudaTextureObject_t texture_of(const cudaResourceDesc& resource) {
  const cudaTextureDesc plain{};
  cudaTextureObject_t texture = 0;
  check(cudaCreateTextureObject(&texture, &resource, &plain, nullptr));
  return texture;
}

int main() {
  char* in = zeroed<char>(array_bytes);
  char* out = zeroed<char>(array_bytes);
  auto* flag = zeroed<float>(sizeof(float));
  const CUtensorMap maps[] = {map_of(in), map_of(out)};
  auto* stored_map = zeroed<CUtensorMap>(sizeof(CUtensorMap));
  check(cudaMemcpy(stored_map, &maps[1], sizeof(CUtensorMap), cudaMemcpyHostToDevice));
  cudaResourceDesc row{cudaResourceTypeLinear};
  row.res.linear = {in, cudaCreateChannelDesc<float4>(), array_bytes};
  const cudaTextureObject_t of_row = texture_of(row);
  const cudaTextureObject_t of_image = texture_of(new_image());
  const cudaResourceDesc blurred = new_image();
  cudaSurfaceObject_t surface = 0;
  check(cudaCreateSurfaceObject(&surface, &blurred));
  for (int launch = 0; launch < launches; ++launch) {
    bulk_copy<<<array_bytes / piece_bytes, 32>>>(in, out);
    tensor_copy<<<dim3(side / box, side / box), 32>>>(maps[0], stored_map);
    multicast<<<dim3(2 * side / box, side / box), 1>>>(maps[0]);
    linear_texture<<<array_bytes / sizeof(float4) / 256, 256>>>(of_row, flag);
    blur_to_surface<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(of_image, surface);
    shared_by_blocks<<<256, 1024>>>(reinterpret_cast<const float4*>(in), flag, (4 << 20) / sizeof(float4));
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
  }
}
