// Faults in how global memory is reached, and in the size of the launch.
#include <cuda_bf16.h>

#include "pairs.cuh"

// A normalisation ported from a CPU, with a thread for each row.
template <bool is_fixed>
__global__ void center_rows(const float* __restrict__ in, float* __restrict__ out, int width) {
  const int row = is_fixed ? own_index() / 32 : own_index();
  const int first = is_fixed ? own_lane() : 0;
  constexpr int step = is_fixed ? 32 : 1;
  float sum = 0;
  for (int column = first; column < width; column += step) sum += in[row * width + column];
  const float mean = (is_fixed ? sum_of_warp(sum) : sum) / 256;
  for (int column = first; column < width; column += step) out[row * width + column] = in[row * width + column] - mean;
}

template <bool is_fixed>
__global__ void blend_images(const float* __restrict__ in, float* __restrict__ out, int side) {
  const int across = own_index();
  const auto down = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  const int pixel = is_fixed ? down * side + across : across * side + down;
  out[pixel] = 0.25F * in[pixel] + 0.75F * in[pixel + count];
}

// Two of a particle's eight fields are read.
template <bool is_fixed>
__global__ void kinetic_energy(const float* __restrict__ particles, float* __restrict__ out) {
  const auto field = [&](int which) {
    return particles[is_fixed ? which * (count / 2) + own_index() : own_index() * 8 + which];
  };
  out[own_index()] = 0.5F * field(7) * field(3) * field(3);
}

template <bool is_fixed>
__global__ void decay_chunks(const float* __restrict__ in, float* __restrict__ out, int chunk) {
  for (int item = 0; item < chunk; ++item) {
    const int at = is_fixed ? item * (count / chunk) + own_index() : own_index() * chunk + item;
    out[at] = 0.99F * in[at];
  }
}

// A warp sums a column, where a lane could.
template <bool is_fixed>
__global__ void bias_gradient(const float* __restrict__ in, float* __restrict__ out, int width) {
  const int column = is_fixed ? own_index() : own_index() / 32;
  const int first_row = static_cast<int>(blockIdx.y) * 256;
  float sum = 0;
  for (int row = is_fixed ? 0 : own_lane(); row < 256; row += is_fixed ? 1 : 32)
    sum += in[(first_row + row) * width + column];
  if (!is_fixed) sum = sum_of_warp(sum);
  if (is_fixed || own_lane() == 0) out[blockIdx.y * width + column] = sum;
}

template <bool is_fixed>
__global__ void channels_first(const float* __restrict__ in, float* __restrict__ out, int pixels) {
  __shared__ float tile[32][33];
  const auto first = static_cast<int>(blockIdx.x * 32);
  for (auto pixel = static_cast<int>(threadIdx.x / 32); pixel < 32; pixel += 8) {
    const float value = in[(first + pixel) * 32 + own_lane()];
    (is_fixed ? tile[pixel][own_lane()] : out[own_lane() * pixels + first + pixel]) = value;
  }
  if (!is_fixed) return;
  __syncthreads();
  for (auto channel = static_cast<int>(threadIdx.x / 32); channel < 32; channel += 8)
    out[channel * pixels + first + own_lane()] = tile[own_lane()][channel];
}

template <bool is_fixed>
__global__ void invert_mask(const unsigned char* __restrict__ in, unsigned char* __restrict__ out) {
  if (is_fixed) {
    const uint4 bytes = reinterpret_cast<const uint4*>(in)[own_index()];
    reinterpret_cast<uint4*>(out)[own_index()] = {~bytes.x, ~bytes.y, ~bytes.z, ~bytes.w};
  } else {
    out[own_index()] = ~in[own_index()];
  }
}

template <bool is_fixed>
__global__ void add_residual(const nv_bfloat16* __restrict__ in, nv_bfloat16* __restrict__ out) {
  constexpr int each = is_fixed ? 8 : 1;
  struct alignas(2 * each) Pack {
    nv_bfloat16 values[each];
  };
  Pack sum = reinterpret_cast<const Pack*>(in)[own_index()];
  const Pack skip = reinterpret_cast<const Pack*>(in + 4 * size_t{count})[own_index()];
  for (int item = 0; item < each; ++item) sum.values[item] += skip.values[item];
  reinterpret_cast<Pack*>(out)[own_index()] = sum;
}

// A header before the table puts each row of 64 bytes across two such units.
template <bool is_fixed>
__global__ void look_up_rows(const float* __restrict__ table, const unsigned* __restrict__ ids,
                             float* __restrict__ out) {
  const float4* rows = reinterpret_cast<const float4*>(table) + (is_fixed ? 0 : 1);
  float sum = 0;
  for (int item = 0; item < 8; ++item) {
    const float4 part = rows[ids[item * (count / 16) + own_index() / 4] % (count / 4 - 1) * 4 + own_index() % 4];
    sum += part.x + part.y + part.z + part.w;
  }
  out[own_index()] = sum;
}

// Each query passes over all of the points before the next begins.
template <bool is_fixed>
__global__ void score_points(const float4* __restrict__ points, float* __restrict__ out) {
  const unsigned query = is_fixed ? blockIdx.x : blockIdx.y;
  const unsigned part = is_fixed ? blockIdx.y : blockIdx.x;
  float sum = 0;
  for (unsigned item = 0; item < 8; ++item) {
    const float4 point = points[(part * 8 + item) * threads + threadIdx.x];
    sum += point.x * static_cast<float>(query) + point.y + point.z * point.w;
  }
  sum = sum_of_warp(sum);
  if (own_lane() == 0) out[(query * 4096 + part) * 8 + threadIdx.x / 32] = sum;
}

template <bool is_fixed>
__global__ void mix_channels(const float* in, const float* weights, float* out, int channels, int pixels) {
  float sum = 0;
  for (int channel = 0; channel < channels; ++channel)
    (is_fixed ? sum : out[own_index()]) += weights[channel] * in[channel * pixels + own_index()];
  if (is_fixed) out[own_index()] += sum;
}

template <bool is_fixed>
__global__ void clamp_values(const float* __restrict__ in, float* __restrict__ out) {
  out[own_index()] = fminf(in[own_index()], 6);
}

// The grid was sized for a much smaller GPU.
template <bool is_fixed>
__global__ void momentum_step(const float* __restrict__ gradient, float* __restrict__ velocity, int size) {
  for (int at = own_index(); at < size; at += static_cast<int>(gridDim.x * blockDim.x))
    velocity[at] = 0.5F * velocity[at] + gradient[at];
}

// It asks for the most shared memory that any input could need.
template <bool is_fixed>
__global__ void smooth_line(const float* __restrict__ in, float* __restrict__ out) {
  extern __shared__ float line[];
  line[threadIdx.x] = in[own_index()];
  __syncthreads();
  out[own_index()] = line[threadIdx.x] + line[(threadIdx.x + 1) % threads];
}

void run_memory_pairs(const Data& data) {
  const auto& [in, keys, out] = data;
  const auto blocks = [](int items) { return Launch{dim3(items / threads)}; };
  PAIR(center_rows, "uncoalesced-access").run(data, blocks(count / 128), blocks(count / 4), in, out, 256);
  const Launch image{{128, 512}, {32, 8}};
  PAIR(blend_images, "uncoalesced-access").run(data, image, image, in, out, 4096);
  PAIR(kinetic_energy, "uncoalesced-access").run(data, blocks(count / 2), blocks(count / 2), in, out);
  PAIR(decay_chunks, "uncoalesced-access").run(data, blocks(count / 64), blocks(count / 64), in, out, 64);
  PAIR(bias_gradient, "uncoalesced-access").run(data, {{256, 128}}, {{8, 128}}, in, out, 2048);
  PAIR(channels_first, "uncoalesced-access").run(data, blocks(count / 4), blocks(count / 4), in, out, count / 32);
  PAIR(invert_mask, "unvectorized-access")
      .run(data, blocks(4 * count), blocks(count / 4), reinterpret_cast<unsigned char*>(keys),
           reinterpret_cast<unsigned char*>(out));
  PAIR(add_residual, "unvectorized-access")
      .run(data, blocks(2 * count), blocks(count / 4), reinterpret_cast<nv_bfloat16*>(in),
           reinterpret_cast<nv_bfloat16*>(out));
  PAIR(look_up_rows, "misaligned-access").run(data, blocks(count / 4), blocks(count / 4), in, keys, out);
  PAIR(score_points, "block-order").run(data, {{4096, 16}}, {{16, 4096}}, reinterpret_cast<float4*>(in), out);
  PAIR(mix_channels, "missing-restrict").run(data, blocks(count / 64), blocks(count / 64), in, in, out, 64, count / 64);
  PAIR(clamp_values, "low-occupancy").run(data, {count / 32, 32}, blocks(count), in, out);
  PAIR(momentum_step, "partial-wave").run(data, {32}, {4096}, in, out, count);
  PAIR(smooth_line, "low-occupancy")
      .run(data, {count / threads, threads, 96 << 10}, {count / threads, threads, 1 << 10}, in, out);
}
