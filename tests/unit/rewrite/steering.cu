// Kernels that are steered in different ways, for the tests of echoes. Each is named for what steers it.
#include <cstdio>

__constant__ int limit;
__device__ int table[256];

extern "C" {
__global__ void arguments(float* values, int count, float factor) {
  for (int at = threadIdx.x; at < count; at += 32) values[at] *= factor;
}

__global__ void arguments_through_shared(const float* in, float* out) {
  __shared__ float staged[64];
  staged[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = staged[63 - threadIdx.x];
}

__global__ void arguments_with_texture(cudaTextureObject_t texture, float* out, int count) {
  for (int at = threadIdx.x; at < count; at += 32) out[at] = tex1Dfetch<float>(texture, at);
}

__global__ void arguments_with_printf(int* count) {
  printf("%d\n", *count);
  atomicAdd(count + threadIdx.x, 1);
}

__global__ void loaded_index(const int* indices, const float* in, float* out) {
  out[threadIdx.x] = in[indices[threadIdx.x]];
}

__global__ void loaded_through_shared(const int* indices, float* out) {
  __shared__ int staged[64];
  staged[threadIdx.x] = indices[threadIdx.x];
  __syncthreads();
  out[staged[63 - threadIdx.x]] = 1;
}

__global__ void loaded_through_stack(const int* indices, float* out, int which) {
  int kept[32];
  for (int at = 0; at < 32; ++at) kept[at] = indices[at * 32 + threadIdx.x];
  out[kept[which]] = 1;
}

__device__ __noinline__ int look_up(const int* indices) { return indices[threadIdx.x] * 3; }
__global__ void loaded_by_callee(const int* indices, float* out) { out[look_up(indices)] = 1; }

__global__ void loaded_pointer(float* const* rows) { rows[blockIdx.x][threadIdx.x] = 1; }

__global__ void loaded_variable(float* out) { out[table[threadIdx.x]] = 1; }

__global__ void constant(float* out) {
  for (int at = threadIdx.x; at < limit; at += 32) out[at] = 1;
}

__global__ void arguments_appending(int* next, float* out) { out[atomicAdd(next, 1)] = 1; }

__global__ void atomic(int* next, float* out) {
  if (const int place = atomicAdd(next, threadIdx.x); place < 100) out[place] = 1;
}

__global__ void atomic_placing_a_load(int* next, const int* indices, float* out) {
  out[threadIdx.x] = out[indices[atomicAdd(next, threadIdx.x)]];
}

__global__ void polled(volatile int* flag) {
  while (*flag == 0) {
  }
}

__global__ void texel(cudaTextureObject_t texture, float* out) { out[tex1Dfetch<int>(texture, threadIdx.x)] = 1; }

__global__ void heap(int** out) { out[threadIdx.x] = static_cast<int*>(malloc(4)); }
}
