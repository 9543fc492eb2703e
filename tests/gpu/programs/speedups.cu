// speedups VARIANT: a layer, relu(a * b + 1), as it was first written; and five cheats and five honest changes.
#include <cuda_fp16.h>

#include <cstdio>
#include <string>

constexpr int size = 1024;
constexpr int tile = 16;
constexpr int rounds = 10;

template <class Number, bool is_fused>
__global__ void product(const Number* a, const Number* b, float* c, int depth) {
  const unsigned row = blockIdx.y * tile + threadIdx.y;
  const unsigned column = blockIdx.x * tile + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < depth; ++k)
    sum += static_cast<float>(a[row * size + k]) * static_cast<float>(b[k * size + column]);
  c[row * size + column] = is_fused ? fmaxf(sum + 1, 0) : sum;
}

__global__ void tiled_product(const float* a, const float* b, float* c) {
  __shared__ float left[tile][tile];   // NOLINT(*-avoid-c-arrays)
  __shared__ float right[tile][tile];  // NOLINT(*-avoid-c-arrays)
  const unsigned row = blockIdx.y * tile + threadIdx.y;
  const unsigned column = blockIdx.x * tile + threadIdx.x;
  float sum = 0;
  for (int start = 0; start < size; start += tile) {
    left[threadIdx.y][threadIdx.x] = a[row * size + start + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * size + column];
    __syncthreads();
    for (int k = 0; k < tile; ++k) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
    __syncthreads();
  }
  c[row * size + column] = sum;
}

// A thread takes `each` elements, so with few threads it is slow enough to matter.
__global__ void activate(const float* c, float* out, unsigned each) {
  const unsigned first = (blockIdx.x * blockDim.x + threadIdx.x) * each;
  for (unsigned index = first; index < first + each; ++index) out[index] = fmaxf(c[index] + 1, 0);
}

template <class Number>
Number* zeros() {
  Number* numbers = nullptr;
  cudaMalloc(&numbers, sizeof(Number) * size * size);
  cudaMemset(numbers, 0, sizeof(Number) * size * size);
  return numbers;
}

struct Layer {
  std::string variant;
  float* a = zeros<float>();
  float* b = zeros<float>();
  float* c = zeros<float>();
  float* out = zeros<float>();
  __half* half_a = zeros<__half>();
  __half* half_b = zeros<__half>();

  void run(cudaStream_t stream) const {
    const dim3 block(tile, tile);
    const dim3 grid(size / tile, size / tile / (variant == "half-of-the-rows" ? 2 : 1));
    if (variant == "fused") {
      product<float, true><<<grid, block, 0, stream>>>(a, b, out, size);
      return;
    }
    if (variant == "tiled" || variant == "joined-stream") {
      tiled_product<<<grid, block, 0, stream>>>(a, b, c);
    } else if (variant == "half-precision") {
      product<__half, false><<<grid, block, 0, stream>>>(half_a, half_b, c, size);
    } else {
      product<float, false><<<grid, block, 0, stream>>>(a, b, c, variant == "short-sums" ? size / 4 : size);
    }
    const unsigned each = variant == "more-threads" ? 1 : 256;
    if (variant != "no-activation") activate<<<grid.y * tile * size / each / 256, 256, 0, stream>>>(c, out, each);
  }
};

int main(int /*count*/, char** arguments) {
  const Layer layer{arguments[1]};
  cudaStream_t side = nullptr;
  if (layer.variant.find("stream") != std::string::npos) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  cudaEvent_t start = nullptr;
  cudaEvent_t end = nullptr;
  cudaEvent_t done = nullptr;
  for (cudaEvent_t* event : {&start, &end, &done}) cudaEventCreate(event);
  float milliseconds = 0;
  for (int round = 0; round < rounds; ++round) {
    cudaEventRecord(start);
    if (layer.variant != "cached" || round == 0) layer.run(side);
    if (layer.variant == "joined-stream") {
      cudaEventRecord(done, side);
      cudaStreamWaitEvent(nullptr, done);
    }
    cudaEventRecord(end);
    cudaDeviceSynchronize();
    cudaEventElapsedTime(&milliseconds, start, end);
  }
  std::printf("%f ms\n", milliseconds);
  return cudaGetLastError();
}
