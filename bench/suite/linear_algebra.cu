// A stencil, sparse products, and a product on the tensor cores.
#include <cuda_fp16.h>
#include <mma.h>

#include "suite.cuh"

extern "C" __global__ void stencil(const float* in, float* out, int width, int height) {
  const int x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  if (x >= width || y >= height) return;
  const int at = y * width + x;
  if (x == 0 || y == 0 || x == width - 1 || y == height - 1) {
    out[at] = in[at];
  } else {
    out[at] = 0.5F * in[at] + 0.125F * (in[at - 1] + in[at + 1] + in[at - width] + in[at + width]);
  }
}

struct SparseMatrix {
  const uint32_t* row_starts;
  const uint32_t* columns;
  const float* values;
  unsigned rows;
};

extern "C" __global__ void spmv_by_thread(SparseMatrix matrix, const float* x, float* y) {
  const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= matrix.rows) return;
  float sum = 0;
  for (uint32_t at = matrix.row_starts[row]; at < matrix.row_starts[row + 1]; ++at)
    sum += matrix.values[at] * x[matrix.columns[at]];
  y[row] = sum;
}

extern "C" __global__ void spmv_by_warp(SparseMatrix matrix, const float* x, float* y) {
  const unsigned row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  const unsigned lane = threadIdx.x % 32;
  if (row >= matrix.rows) return;
  float sum = 0;
  for (uint32_t at = matrix.row_starts[row] + lane; at < matrix.row_starts[row + 1]; at += 32) {
    sum += matrix.values[at] * x[matrix.columns[at]];
  }
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(0xffffffff, sum, distance);
  if (lane == 0) y[row] = sum;
}

// A block of four warps makes a 64 x 64 tile of C = A x transposed B, and each warp a quarter of that.
extern "C" __global__ void tensor_gemm(const half* a, const half* b, float* c, int size) {
  namespace wmma = nvcuda::wmma;
  constexpr int tile = 64;
  constexpr int stride = tile + 8;
  __shared__ __align__(32) half a_tile[tile][stride];
  __shared__ __align__(32) half b_tile[tile][stride];
  const unsigned warp_row = threadIdx.x / 64 * 32;
  const unsigned warp_column = threadIdx.x / 32 % 2 * 32;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[4];
  for (auto& sum : sums) wmma::fill_fragment(sum, 0);
  for (int start = 0; start < size; start += tile) {
    for (unsigned piece = threadIdx.x; piece < tile * tile / 8; piece += 128) {
      const unsigned row = piece / 8;
      const unsigned column = piece % 8 * 8;
      reinterpret_cast<int4&>(a_tile[row][column]) =
          reinterpret_cast<const int4&>(a[(blockIdx.y * tile + row) * size + start + column]);
      reinterpret_cast<int4&>(b_tile[row][column]) =
          reinterpret_cast<const int4&>(b[(blockIdx.x * tile + row) * size + start + column]);
    }
    __syncthreads();
    for (int k = 0; k < tile; k += 16) {
      for (int part = 0; part < 4; ++part) {
        wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
        wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> right;
        wmma::load_matrix_sync(left, &a_tile[warp_row + part / 2 * 16][k], stride);
        wmma::load_matrix_sync(right, &b_tile[warp_column + part % 2 * 16][k], stride);
        wmma::mma_sync(sums[part], left, right, sums[part]);
      }
    }
    __syncthreads();
  }
  for (int part = 0; part < 4; ++part) {
    const unsigned row = blockIdx.y * tile + warp_row + part / 2 * 16;
    wmma::store_matrix_sync(&c[row * size + blockIdx.x * tile + warp_column + part % 2 * 16], sums[part], size,
                            wmma::mem_row_major);
  }
}

namespace {

const Case stencil_case("stencil", [] {
  constexpr int width = 4090;
  constexpr int height = 4093;
  const DeviceArray<float> in(random_floats(size_t{width} * height));
  const DeviceArray<float> out(size_t{width} * height);
  measure([&] { stencil<<<dim3(128, 512), dim3(32, 8)>>>(in, out, width, height); });
  return out.checksum();
});

// Most rows have up to `usual_length` entries, and one in 64 up to eight times as many.
uint64_t run_spmv(void (*kernel)(SparseMatrix, const float*, float*), unsigned rows, unsigned usual_length,
                  unsigned threads_per_row) {
  std::vector<uint32_t> starts = {0};
  for (const uint32_t bits : random_words(rows))
    starts.push_back(starts.back() + (bits >> 8) % (usual_length * (bits % 64 == 0 ? 8 : 1)));
  const DeviceArray<uint32_t> row_starts(starts);
  const DeviceArray<uint32_t> columns(
      random_values<uint32_t>(starts.back(), [&](uint32_t bits) { return bits % rows; }));
  const DeviceArray<float> values(random_floats(starts.back()));
  const DeviceArray<float> x(random_floats(rows));
  const DeviceArray<float> y(rows);
  measure([&] { kernel<<<(rows * threads_per_row + 255) / 256, 256>>>({row_starts, columns, values, rows}, x, y); });
  return y.checksum();
}

const Case by_thread_case("spmv_by_thread", [] { return run_spmv(spmv_by_thread, 1'000'003, 24, 1); });
const Case by_warp_case("spmv_by_warp", [] { return run_spmv(spmv_by_warp, 200'003, 128, 32); });

const Case tensor_case("tensor_gemm", [] {
  constexpr size_t size = 2048;
  const DeviceArray<half> a(
      random_values<half>(size * size, [](uint32_t bits) { return __float2half(static_cast<float>(bits % 9) - 4); }));
  const DeviceArray<float> c(size * size);
  measure([&] { tensor_gemm<<<dim3(size / 64, size / 64), 128>>>(a, a, c, size); });
  return c.checksum();
});

}  // namespace
