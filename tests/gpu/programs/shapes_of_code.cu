// Kernels with the kinds of code that a rewriter can get wrong. Each is launched once; the checksums are printed.
#include <cooperative_groups.h>

#include <cassert>
#include <cstdio>
#include <vector>

constexpr int blocks = 40;
constexpr int threads = 200;  // the last warp of each block is not full
constexpr int size = blocks * threads;

__device__ int table[64] = {3, 1, 4, 1, 5, 9, 2, 6};
__device__ int total;
__constant__ int factors[4];

__device__ int own_index() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

extern "C" __global__ void jump_table(const int* in, int* out) {
  int value = in[own_index()];
  for (int round = 0; round < 5; ++round) {
    switch (value % 9) {
      case 0: value += in[value % size]; break;
      case 1: value = value * 3 + table[round]; break;
      case 2: value = static_cast<int>(1000 * fabsf(__sinf(static_cast<float>(value)))); break;
      case 3: value ^= in[round]; break;
      case 4: value = value / factors[1] + 5; break;
      case 5: value += __popc(value) + in[7]; break;
      case 6: return;
      case 7: value = in[value % 100] + in[value % 200]; break;
      default: ++value;
    }
    value &= 0xfffff;
  }
  out[own_index()] = value;
}

__device__ __noinline__ int look_up(int value) { return value * 3 + table[value % 64]; }
__device__ __noinline__ int divide(int value) { return value % 2 == 0 ? value / factors[1] : value - 7; }
using Operation = int (*)(int);
__device__ Operation operations[2] = {look_up, divide};

extern "C" __global__ void function_pointers(const int* in, int* out) {
  out[own_index()] = operations[in[own_index()] % 2](in[own_index()] / 2);
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

extern "C" __global__ void recursion(const int* in, int* out) { out[own_index()] = fibonacci(in[own_index()] % 7); }

extern "C" __global__ void prints(const int* in, int* out) {
  int sum = 0;
  for (int at = 0; at < in[own_index()] % 5; ++at) sum += in[at];
  if (own_index() == 77) printf("thread 77 has %d\n", sum);
  out[own_index()] = sum;
}

extern "C" __global__ void asserts(const int* in, int* out) {
  int sum = 0;
  for (int at = 0; at < in[own_index()] % 5; ++at) {
    assert(in[at] >= 0);
    sum += in[at];
  }
  out[own_index()] = sum;
}

extern "C" __global__ void does_nothing(const int* /*in*/, int* /*out*/) {}

extern "C" __global__ void adds_to_a_variable(const int* in, int* /*out*/) {
  atomicAdd(&total, in[own_index()] % factors[2]);
}
extern "C" __global__ void reads_a_variable(const int* /*in*/, int* out) { out[own_index()] = total; }

template <int count>
__device__ void keep_many_values(const int* in, int* out) {
  int values[count];
#pragma unroll
  for (int at = 0; at < count; ++at) values[at] = in[(own_index() + at) % size];
  for (int round = 0; round < in[own_index()] % 4; ++round) {
    if (values[0] % 3 == 0) values[1] += in[round];
#pragma unroll
    for (int at = 0; at < count; ++at) values[at] = (values[at] * 3 + values[(at + 7) % count]) & 0xffff;
    if (values[2] % 5 == 0) return;
  }
  int sum = 0;
#pragma unroll
  for (int at = 0; at < count; ++at) sum = (sum * 3 + values[at]) & 0xffffff;
  out[own_index()] = sum;
}

extern "C" __global__ void all_registers(const int* in, int* out) { keep_many_values<270>(in, out); }
extern "C" __global__ __launch_bounds__(1024) void full_register_file(const int* in, int* out) {
  keep_many_values<70>(in, out);
}

// The two halves of a warp reach the shuffle on different paths.
extern "C" __global__ void divergent_shuffle(const int* in, int* out) {
  if (threadIdx.x >= 192) return;
  int value = in[own_index()];
  if (threadIdx.x % 2 == 0) {
    value = __shfl_xor_sync(0xffffffff, value + in[3], 1) * 5;
  } else {
    value = __shfl_xor_sync(0xffffffff, value * in[4] % 1000, 1) + 9;
  }
  const auto group = cooperative_groups::tiled_partition<8>(cooperative_groups::this_thread_block());
  out[own_index()] = value + group.shfl(value, 0);
}

extern "C" __global__ void leaves_nested_loops(const int* in, int* out) {
  int value = in[own_index()];
  for (int outer = 0; outer < 6; ++outer) {
    for (int inner = 0; inner < value % 7; ++inner) {
      value = (value * 5 + in[inner]) % 10007;
      if (value % 11 == 0) break;
      if (value % 37 == 0) return;
      if (value % 3 == 0) continue;
      out[own_index()] += value;
    }
    if (value % 13 == 0) break;
  }
  out[own_index()] += 1;
}

// Long enough to overflow any narrow counter, with lanes dropping out on the way.
extern "C" __global__ void many_trips(const int* in, int* out) {
  int value = in[own_index()];
  for (int trip = 0; trip < 5000 + own_index() % 3000; ++trip) {
    if (value % 4 == 0) value += in[trip % size];
    value = (value * 7 + 1) % 100003;
  }
  out[own_index()] = value;
}

int main() {
  std::vector<int> values(size);
  for (unsigned at = 0; at < size; ++at) values[at] = static_cast<int>(at * 2654435761U >> 12);
  const int host_factors[] = {2, 3, 5, 7};
  int* in = nullptr;
  int* out = nullptr;
  cudaMalloc(&in, size * sizeof(int));
  cudaMalloc(&out, size * sizeof(int));
  cudaMemcpy(in, values.data(), size * sizeof(int), cudaMemcpyHostToDevice);
  cudaMemcpyToSymbol(factors, host_factors, sizeof host_factors);
  for (const auto kernel :
       {jump_table, function_pointers, recursion, prints, asserts, does_nothing, adds_to_a_variable, reads_a_variable,
        all_registers, full_register_file, divergent_shuffle, leaves_nested_loops, many_trips}) {
    cudaMemset(out, 0, size * sizeof(int));
    kernel<<<blocks, threads>>>(in, out);
    cudaMemcpy(values.data(), out, size * sizeof(int), cudaMemcpyDeviceToHost);
    if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
      std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
      return 1;
    }
    unsigned checksum = 0;
    for (const int value : values) checksum = checksum * 31 + value;
    std::printf("%08x\n", checksum);
  }
}
