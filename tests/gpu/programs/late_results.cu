// Kernels in which the compiler leaves out scoreboards, since it knows in what order results come, or in which an
// operand names fewer registers than it has. Prints checksums.
#include <cuda_fp16.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr unsigned blocks = 64;
constexpr unsigned threads = 256;
constexpr unsigned size = 2 * blocks * threads;

extern "C" __global__ void adds_pairs_of_halves(const unsigned* keys, unsigned* sums) {
  const unsigned key = keys[blockIdx.x * threads + threadIdx.x];
  atomicAdd(reinterpret_cast<__half2*>(sums) + key % 1024, __floats2half2_rn(static_cast<float>(key % 2), 1));
}

// Sorts each block's keys, and takes their first places along.
extern "C" __global__ void sorts_in_shared_memory(const unsigned* keys, unsigned* places) {
  __shared__ unsigned key[2 * threads];
  __shared__ unsigned place[2 * threads];
  for (const unsigned at : {threadIdx.x, threadIdx.x + threads}) {
    key[at] = keys[2 * threads * blockIdx.x + at];
    place[at] = at;
  }
#pragma unroll
  for (unsigned run = 1; run <= threads; run *= 2) {
#pragma unroll
    for (unsigned gap = run; gap != 0; gap /= 2) {
      __syncthreads();
      const unsigned low = 2 * threadIdx.x - threadIdx.x % gap;
      const unsigned high = low + gap;
      if ((key[low] < key[high]) == ((threadIdx.x & run) == 0)) continue;
      const unsigned lower_key = key[low];
      key[low] = key[high];
      key[high] = lower_key;
      const unsigned lower_place = place[low];
      place[low] = place[high];
      place[high] = lower_place;
    }
  }
  __syncthreads();
  for (const unsigned at : {threadIdx.x, threadIdx.x + threads}) places[2 * threads * blockIdx.x + at] = place[at];
}

// Nothing waits for its stores, which have nearly all of its registers.
extern "C" __global__ void ends_with_stores(const unsigned* __restrict__ keys, unsigned* __restrict__ out) {
  const unsigned own = blockIdx.x * threads + threadIdx.x;
#pragma unroll
  for (unsigned part = 0; part < 9; ++part) {
    if (own >= size / 16) return;
    out[own + part * (size / 16) * (gridDim.x / blocks)] = keys[own + part];
  }
}

void print_checksum(const unsigned* out) {
  std::vector<unsigned> values(size);
  if (cudaMemcpy(values.data(), out, size * sizeof(unsigned), cudaMemcpyDeviceToHost) != cudaSuccess) std::exit(1);
  unsigned checksum = 0;
  for (const unsigned value : values) checksum = checksum * 31 + value;
  std::printf("%08x\n", checksum);
}

// Clang, which lints this file, does not know surfaces.
#ifdef __NVCC__
constexpr unsigned width = threads;
constexpr unsigned height = size / width;

extern "C" __global__ void writes_a_surface(const unsigned* keys, cudaSurfaceObject_t surface) {
  const auto value = static_cast<float>(keys[blockIdx.x * width + threadIdx.x] % 100);
  surf2Dwrite(value, surface, static_cast<int>(threadIdx.x * sizeof value), static_cast<int>(blockIdx.x));
}

// It is only compiled.
extern "C" __global__ void uses_other_forms(const int4* places, cudaSurfaceObject_t surface,
                                            cudaTextureObject_t texture) {
  const int4 at = places[threadIdx.x];
  const float4 near = tex3DLod<float4>(texture, __int_as_float(at.x), __int_as_float(at.y), 0, 1);
  const float4 corners = tex2Dgather<float4>(texture, near.x + near.y, near.z + near.w, 1);
  const float4 graded = tex2DGrad<float4>(texture, corners.x, corners.y, {corners.z, 1}, {corners.w, 2});
  const int2 fetched = tex1Dfetch<int2>(texture, static_cast<int>(graded.x + graded.z + graded.w));
  surf1Dwrite(fetched.x, surface, fetched.y);
  const float4 flat = surf2Dread<float4>(surface, at.x, at.y);
  surf3Dwrite(flat, surface, at.y, at.z, at.w);
  surf2DLayeredwrite(surf3Dread<float2>(surface, at.w, at.x, at.z), surface, at.z, at.w, at.x);
  surfCubemapLayeredwrite(surf1DLayeredread<float>(surface, at.z, at.y), surface, at.x, at.w, at.y);
}

// The slow path of its divisions is a function, in which all the fetches before each call seem to be under way.
extern "C" __global__ void filters_a_texture(cudaTextureObject_t texture, unsigned* out) {
  const auto x = static_cast<float>(threadIdx.x);
  const auto y = static_cast<float>(blockIdx.x);
  float sum = 1;
#pragma unroll
  for (int round = 1; round <= 3; ++round) {
    float weighted = 0;
#pragma unroll
    for (int tap = 0; tap < 8; ++tap) {
      const auto step = static_cast<float>(tap);
      weighted += (step + 1) * tex2D<float>(texture, x + step, y + static_cast<float>(round) * step);
    }
    sum += weighted / sum;
  }
  out[blockIdx.x * width + threadIdx.x] = __float_as_uint(sum);
}

void filter_an_image(const unsigned* in, unsigned* out) {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc image{cudaResourceTypeArray};
  cudaMallocArray(&image.res.array.array, &format, width, height, cudaArraySurfaceLoadStore);
  const cudaTextureDesc sampling{{cudaAddressModeClamp, cudaAddressModeClamp}};
  cudaSurfaceObject_t surface = 0;
  cudaTextureObject_t texture = 0;
  cudaCreateSurfaceObject(&surface, &image);
  cudaCreateTextureObject(&texture, &image, &sampling, nullptr);
  writes_a_surface<<<height, width>>>(in, surface);
  filters_a_texture<<<height, width>>>(texture, out);
  print_checksum(out);
}
#endif

int main() {
  std::vector<unsigned> values(size);
  for (unsigned at = 0; at < size; ++at) values[at] = at * 2654435761U >> 12;
  unsigned* in = nullptr;
  unsigned* out = nullptr;
  cudaMalloc(&in, size * sizeof(unsigned));
  cudaMalloc(&out, size * sizeof(unsigned));
  cudaMemcpy(in, values.data(), size * sizeof(unsigned), cudaMemcpyHostToDevice);
  for (const auto kernel : {adds_pairs_of_halves, sorts_in_shared_memory, ends_with_stores}) {
    cudaMemset(out, 0, size * sizeof(unsigned));
    kernel<<<blocks, threads>>>(in, out);
    print_checksum(out);
  }
#ifdef __NVCC__
  filter_an_image(in, out);
#endif
}
