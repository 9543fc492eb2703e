// Sums each node's neighbours in a graph, with a thread for each node. A few nodes have far more neighbours than
// the rest, so most lanes of a warp sit idle while one finishes: warpsight shows how many, and on which line.
#include <cstdio>
#include <vector>

__device__ float damped(float value) { return value * rsqrtf(1 + value * value); }

__global__ void gather(const int* first, const int* neighbours, const float* values, float* sums, int nodes) {
  const int node = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (node >= nodes) return;
  float sum = 0;
  for (int edge = first[node]; edge < first[node + 1]; ++edge) {
    sum += damped(values[neighbours[edge]]);
  }
  sums[node] = sum;
}

template <int divisor>
__global__ void blend(const float* sums, float* values, int nodes) {
  const int node = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (node < nodes) values[node] += (sums[node] - values[node]) / divisor;
}

template <class T>
T* on_gpu(const std::vector<T>& values) {
  T* copy = nullptr;
  cudaMalloc(&copy, values.size() * sizeof(T));
  cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return copy;
}

int main() {
  constexpr int nodes = 1 << 20;
  std::vector<int> first = {0};
  std::vector<int> neighbours;
  for (int node = 0; node < nodes; ++node) {
    for (int edge = 0; edge < (node % 50 == 0 ? 200 : 4); ++edge) neighbours.push_back((node + 37 * edge) % nodes);
    first.push_back(static_cast<int>(neighbours.size()));
  }
  const int* gpu_first = on_gpu(first);
  const int* gpu_neighbours = on_gpu(neighbours);
  float* values = on_gpu(std::vector<float>(nodes, 1));
  float* sums = on_gpu(std::vector<float>(nodes));
  for (int step = 0; step < 20; ++step) {
    gather<<<nodes / 256, 256>>>(gpu_first, gpu_neighbours, values, sums, nodes);
    blend<8><<<nodes / 256, 256>>>(sums, values, nodes);
  }
  float result = 0;
  if (const cudaError_t error = cudaMemcpy(&result, values, sizeof result, cudaMemcpyDeviceToHost);
      error != cudaSuccess) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return 1;
  }
  std::printf("node 0 ends at %.3f\n", result);
}
