// Faults in how threads share work: shared memory, barriers and atomics.
#include "pairs.cuh"

template <bool is_fixed>
__global__ void plain_product(const float* __restrict__ in, float* __restrict__ out, int side) {
  __shared__ float left[32][32];
  __shared__ float right[32][32];
  const unsigned row = blockIdx.y * 32 + threadIdx.y;
  const unsigned column = blockIdx.x * 32 + threadIdx.x;
  float sum = 0;
  for (int depth = 0; !is_fixed && depth < side; ++depth)
    sum += in[row * side + depth] * in[count + depth * side + column];
  for (int depth = 0; is_fixed && depth < side; depth += 32) {
    left[threadIdx.y][threadIdx.x] = in[row * side + depth + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = in[count + (depth + threadIdx.y) * side + column];
    __syncthreads();
    for (int step = 0; step < 32; ++step) sum += left[threadIdx.y][step] * right[step][threadIdx.x];
    __syncthreads();
  }
  out[row * side + column] = sum;
}

// A thread has one result, or a square of 16.
template <bool is_fixed>
__global__ void tiled_product(const float* __restrict__ in, float* __restrict__ out, int side) {
  constexpr int each = is_fixed ? 4 : 1;
  __shared__ float left[16 * each][16];
  __shared__ float right[16][16 * each];
  const unsigned row = blockIdx.y * 16 * each + threadIdx.y;
  const unsigned column = blockIdx.x * 16 * each + threadIdx.x;
  float sums[each][each] = {};
  for (int depth = 0; depth < side; depth += 16) {
    for (int part = 0; part < each; ++part) {
      left[threadIdx.y + 16 * part][threadIdx.x] = in[(row + 16 * part) * side + depth + threadIdx.x];
      right[threadIdx.y][threadIdx.x + 16 * part] = in[count + (depth + threadIdx.y) * side + column + 16 * part];
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < 16 * each * each; ++step) {
      const int down = step / each % each;
      sums[down][step % each] += left[threadIdx.y + 16 * down][step / each / each] *
                                 right[step / each / each][threadIdx.x + 16 * (step % each)];
    }
    __syncthreads();
  }
#pragma unroll
  for (int at = 0; at < each * each; ++at)
    out[(row + 16 * (at / each)) * side + column + 16 * (at % each)] = sums[at / each][at % each];
}

// The keys lie in rows, and each lane walks one.
template <bool is_fixed>
__global__ void attention_scores(const float* __restrict__ in, float* __restrict__ out) {
  __shared__ float keys[32][is_fixed ? 65 : 64];
  __shared__ float queries[8][64];
  for (unsigned at = threadIdx.x; at < 32 * 64; at += threads) keys[at / 64][at % 64] = in[blockIdx.x / 16 * 2048 + at];
  for (unsigned at = threadIdx.x; at < 8 * 64; at += threads) queries[at / 64][at % 64] = in[blockIdx.x * 512 + at];
  __syncthreads();
  float score = 0;
  for (int feature = 0; feature < 64; ++feature)
    score += keys[own_lane()][feature] * queries[threadIdx.x / 32][feature];
  out[own_index()] = score;
}

template <bool is_fixed>
__global__ void running_totals(const float* __restrict__ in, float* __restrict__ out) {
  __shared__ float items[threads * 33];
  const auto place = [](unsigned item) { return is_fixed ? item + item / 32 : item; };
  const unsigned first = blockIdx.x * threads * 32;
  for (unsigned part = 0; part < 32; ++part)
    items[place(part * threads + threadIdx.x)] = in[first + part * threads + threadIdx.x];
  __syncthreads();
  float total = 0;
  for (unsigned item = 0; item < 32; ++item)
    items[place(threadIdx.x * 32 + item)] = total += items[place(threadIdx.x * 32 + item)];
  __syncthreads();
  for (unsigned part = 0; part < 32; ++part)
    out[first + part * threads + threadIdx.x] = items[place(part * threads + threadIdx.x)];
}

// Each thread keeps eight doubles side by side.
template <bool is_fixed>
__global__ void relax_cells(const unsigned* __restrict__ keys, double* __restrict__ out) {
  __shared__ double state[threads * 8];
  const auto cell = [&](unsigned which) -> volatile double& {
    return state[is_fixed ? which * threads + threadIdx.x : threadIdx.x * 8 + which];
  };
  for (unsigned which = 0; which < 8; ++which) cell(which) = keys[own_index()] >> which;
  for (unsigned round = 0; round < 32; ++round) cell(round % 8) = 0.5 * (cell((round + 1) % 8) + cell((round + 7) % 8));
  out[own_index()] = cell(0);
}

template <bool is_fixed>
__global__ void private_counts(const unsigned* __restrict__ keys, float* __restrict__ out) {
  __shared__ unsigned bins[threads * 32];
  const auto bin = [&](unsigned which) -> unsigned& {
    return bins[is_fixed ? which * threads + threadIdx.x : threadIdx.x * 32 + which];
  };
  for (unsigned which = 0; which < 32; ++which) bin(which) = 0;
  for (int item = 0; item < 16; ++item) ++bin(keys[item * (count / 16) + own_index()] % 32);
  unsigned most = 0;
  for (unsigned which = 0; which < 32; ++which) most = max(most, bin(which));
  out[own_index()] = static_cast<float>(most);
}

// A state-space model's step sums over the block, by a tree in shared memory.
template <bool is_fixed>
__global__ void scan_states(const float* __restrict__ in, float* __restrict__ out, int steps) {
  __shared__ float parts[threads];
  float state = in[own_index()];
  for (int step = 0; step < steps; ++step) {
    state = 0.5F * state + 1;
    if (is_fixed) {
      const float of_warp = sum_of_warp(state);
      if (own_lane() == 0) parts[step % 2 * 8 + threadIdx.x / 32] = of_warp;
      __syncthreads();
      if (threadIdx.x >= 32) continue;
      const float total = sum_of_warp(threadIdx.x < 8 ? parts[step % 2 * 8 + threadIdx.x] : 0);
      if (threadIdx.x == 0) out[blockIdx.x * steps + step] = total;
      continue;
    }
    parts[threadIdx.x] = state;
    for (unsigned half = threads / 2; half != 0; half /= 2) {
      __syncthreads();
      if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
    }
    if (threadIdx.x == 0) out[blockIdx.x * steps + step] = parts[0];
    __syncthreads();
  }
}

template <bool is_fixed>
__global__ void prefix_sums(const float* __restrict__ in, float* __restrict__ out) {
  __shared__ float sums[1024];
  float value = in[own_index()];
  if (is_fixed) {
    for (int distance = 1; distance < 32; distance *= 2) {
      const float lower = __shfl_up_sync(all_lanes, value, distance);
      if (own_lane() >= distance) value += lower;
    }
    if (own_lane() == 31) sums[threadIdx.x / 32] = value;
    __syncthreads();
    value += sum_of_warp(threadIdx.x % 32 < threadIdx.x / 32 ? sums[own_lane()] : 0);
  }
  for (unsigned distance = 1; !is_fixed && distance < blockDim.x; distance *= 2) {
    sums[threadIdx.x] = value;
    __syncthreads();
    if (threadIdx.x >= distance) value += sums[threadIdx.x - distance];
    __syncthreads();
  }
  out[own_index()] = value;
}

// One thread adds up what the others have put by.
template <bool is_fixed>
__global__ void normalize_rows(const float* __restrict__ in, float* __restrict__ out) {
  __shared__ float parts[threads];
  __shared__ float total;
  const float value = in[own_index()];
  parts[threadIdx.x] = is_fixed ? sum_of_warp(value) : value;
  __syncthreads();
  if (threadIdx.x == 0) {
    float sum = 1;
    for (unsigned part = 0; part < blockDim.x; part += is_fixed ? 32 : 1) sum += parts[part];
    total = __frcp_rn(sum);
  }
  __syncthreads();
  out[own_index()] = value * total;
}

template <bool is_fixed>
__global__ void total_loss(const float* __restrict__ in, float* loss) {
  const float error = in[own_index()] > 6 ? 1 : 0;
  const float part = is_fixed ? sum_of_warp(error) : error;
  if (!is_fixed || own_lane() == 0) atomicAdd(loss, part);
}

template <bool is_fixed>
__global__ void grey_levels(const unsigned* __restrict__ pixels, unsigned* levels) {
  __shared__ unsigned own[threads];
  own[threadIdx.x] = 0;
  if (is_fixed) __syncthreads();
  for (int item = 0; item < 32; ++item)
    atomicAdd(&(is_fixed ? own : levels)[pixels[item * (count / 64) + own_index()] % 256], 1);
  if (is_fixed) __syncthreads();
  if (is_fixed) atomicAdd(&levels[threadIdx.x], own[threadIdx.x]);
}

template <bool is_fixed>
__global__ void depth_buffer(const float* __restrict__ in, float* depths) {
  int* cell = reinterpret_cast<int*>(depths) + own_index() / 16;
  const float depth = in[own_index()];
  if (is_fixed) atomicMax(cell, __float_as_int(depth));
  for (int seen = *cell, assumed = ~seen; !is_fixed && seen != assumed;) {
    assumed = seen;
    seen = atomicCAS(cell, assumed, __float_as_int(fmaxf(depth, __int_as_float(assumed))));
  }
}

// Every row adds to the same gradient of the weights.
template <bool is_fixed>
__global__ void weight_gradient(const float* __restrict__ in, float* gradient, int width) {
  float sum = 0;
  for (unsigned row = blockIdx.y * 32; row < blockIdx.y * 32 + 32; ++row) {
    const float part = in[row * width + own_index()];
    sum += part;
    if (!is_fixed) atomicAdd(&gradient[own_index()], part);
  }
  if (is_fixed) atomicAdd(&gradient[own_index()], sum);
}

void run_sharing_pairs(const Data& data) {
  const auto& [in, keys, out] = data;
  const auto blocks = [](int items) { return Launch{dim3(items / threads)}; };
  const Launch squares{{64, 64}, {32, 32}};
  PAIR(plain_product, "wants-shared-memory").run(data, squares, squares, in, out, 2048);
  PAIR(tiled_product, "small-tile").run(data, {{128, 128}, {16, 16}}, {{32, 32}, {16, 16}}, in, out, 2048);
  PAIR(attention_scores, "bank-conflict").run(data, blocks(count / 4), blocks(count / 4), in, out);
  PAIR(running_totals, "bank-conflict").run(data, blocks(count / 32), blocks(count / 32), in, out);
  PAIR(relax_cells, "bank-conflict")
      .run(data, blocks(count / 8), blocks(count / 8), keys, reinterpret_cast<double*>(out));
  PAIR(private_counts, "bank-conflict").run(data, blocks(count / 16), blocks(count / 16), keys, out);
  PAIR(scan_states, "costly-barrier").run(data, blocks(count / 32), blocks(count / 32), in, out, 64);
  PAIR(prefix_sums, "costly-barrier").run(data, {count / 1024, 1024}, {count / 1024, 1024}, in, out);
  PAIR(normalize_rows, "costly-barrier").run(data, blocks(count), blocks(count), in, out);
  PAIR(total_loss, "hot-atomic").run(data, blocks(count / 16), blocks(count / 16), in, out);
  PAIR(grey_levels, "hot-atomic")
      .run(data, blocks(count / 64), blocks(count / 64), keys, reinterpret_cast<unsigned*>(out));
  PAIR(depth_buffer, "retrying-atomic").run(data, blocks(count), blocks(count), in, out);
  PAIR(weight_gradient, "hot-atomic").run(data, {{3, 1024}}, {{3, 1024}}, in, out, 768);
}
