// Faults in what a thread computes, and in where it keeps its values.
#include <type_traits>

#include "pairs.cuh"

__constant__ unsigned grid_of_codes[256];

template <bool is_fixed>
__global__ void gelu(const float* __restrict__ in, float* __restrict__ out) {
  using Literal = std::conditional_t<is_fixed, float, double>;
  for (int at = own_index(); at < count; at += count / 4) {
    const float x = in[at];
    out[at] = Literal(0.5) * x * (1 + tanh(Literal(0.7978845608) * (x + Literal(0.044715) * x * x * x)));
  }
}

template <bool is_fixed>
__global__ void nearest_centre(const float* __restrict__ in, float* __restrict__ out, int centres) {
  const float point = in[own_index()];
  float best = 1e9;
  for (int centre = 0; centre < centres; ++centre) {
    const float apart = point - in[centre];
    best = fminf(best, is_fixed ? apart * apart : static_cast<float>(pow(static_cast<double>(apart), 2.0)));
  }
  out[own_index()] = best;
}

template <bool is_fixed>
__global__ void broadcast_add(const float* __restrict__ in, float* __restrict__ out, long side, int bits) {
  long rest = own_index();
  long offset = 0;
  for (int axis = 0; axis < 4; ++axis) {
    offset += (is_fixed ? rest & (side - 1) : rest % side) * (axis * 8 + 1);
    rest = is_fixed ? rest >> bits : rest / side;
  }
  out[own_index()] = in[own_index()] + in[offset];
}

template <bool is_fixed>
__global__ void min_hashes(const unsigned* __restrict__ keys, unsigned* __restrict__ out, unsigned long buckets) {
  const unsigned long long key = keys[own_index()];
  unsigned long long least = ~0ULL;
  for (unsigned long seed = 1; seed <= 16; ++seed) {
    const unsigned long hash = (key + seed) * 0x9e3779b97f4a7c15;
    least = min(least, is_fixed ? __umul64hi(hash, buckets) : hash % buckets);
  }
  out[own_index()] = static_cast<unsigned>(least);
}

template <bool is_fixed>
__global__ void rotary_embedding(const float2* __restrict__ in, float2* __restrict__ out, float base) {
  const float exponent = static_cast<float>(own_index() % 64) / -64;
  const int position = own_index() / 64 % 2048;
  const float angle = static_cast<float>(position) * (is_fixed ? __powf(base, exponent) : powf(base, exponent));
  const float sine = is_fixed ? __sinf(angle) : sinf(angle);
  const float cosine = is_fixed ? __cosf(angle) : cosf(angle);
  const float2 pair = in[own_index()];
  out[own_index()] = {pair.x * cosine - pair.y * sine, pair.x * sine + pair.y * cosine};
}

template <bool is_fixed>
__global__ void potential(const float4* __restrict__ bodies, float* __restrict__ out, int others) {
  const float4 own = bodies[own_index()];
  float sum = 0;
  for (int other = 0; other < others; ++other) {
    const float4 body = bodies[other];
    const float3 apart{body.x - own.x, body.y - own.y, body.z - own.z};
    const float square = apart.x * apart.x + apart.y * apart.y + apart.z * apart.z + 0.01F;
    sum += is_fixed ? body.w * rsqrtf(square) : body.w / sqrtf(square);
  }
  out[own_index()] = sum;
}

// The fix puts each byte into the bits of a float.
template <bool is_fixed>
__global__ void dequantized_dot(const uint4* __restrict__ weights, float* __restrict__ out, int rounds) {
  float sum = 0;
  for (int round = 0; round < rounds; ++round) {
    const uint4 packed = weights[round * threads + threadIdx.x];
    for (const unsigned word : {packed.x, packed.y, packed.z, packed.w}) {
      for (unsigned byte = 0; byte < 4; ++byte) {
        sum += 0.5F * (is_fixed ? __uint_as_float(__byte_perm(word ^ 0x80808080, 0x4b000000, 0x7650 + byte)) - 8388736
                                : static_cast<float>(static_cast<signed char>(word >> 8 * byte)));
      }
    }
  }
  out[own_index()] = sum;
}

template <bool is_fixed>
__global__ void largest_eight(const unsigned* __restrict__ keys, unsigned* __restrict__ out, int items) {
  unsigned best[8] = {};
  for (int item = 0; item < items; ++item) {
    unsigned key = keys[item * (count / 32) + own_index()];
    int place = 7;
    for (int at = 0; is_fixed && at < 8; ++at) {
      const unsigned smaller = min(key, best[at]);
      best[at] = max(key, best[at]);
      key = smaller;
    }
    if (is_fixed || key <= best[7]) continue;
#pragma unroll 1
    for (; place > 0 && best[place - 1] < key; --place) best[place] = best[place - 1];
    best[place] = key;
  }
  out[own_index()] = best[0] + best[7];
}

// An interpreter of expressions. The fix shifts its stack through four registers.
template <bool is_fixed>
__global__ void evaluate(const float* __restrict__ in, float* __restrict__ out, unsigned program, int length) {
  const float value = in[own_index()];
  float stack[is_fixed ? 4 : 32] = {};
  int top = 0;
  for (int step = 0; step < length; ++step) {
    const bool pushes = (program >> step % 32 & 1) != 0;
    if constexpr (is_fixed) {
      const float4 was{stack[0], stack[1], stack[2], stack[3]};
      stack[0] = pushes ? value : was.x + was.y;
      stack[1] = pushes ? was.x : was.z;
      stack[2] = pushes ? was.y : was.w;
      stack[3] = was.z;
    } else {
      top += pushes ? 1 : -1;
      stack[top] = pushes ? value : stack[top] + stack[top + 1];
    }
  }
  out[own_index()] = stack[top];
}

// The bounds ask for full occupancy, which leaves 32 registers.
template <bool is_fixed>
__global__ void __launch_bounds__(threads, is_fixed ? 1 : 8)
    moments(const float* __restrict__ in, float* __restrict__ out, int items) {
  float sums[48] = {};
  for (int item = 0; item < items; ++item) {
    const float value = in[item * (count / 32) + own_index()] / 8;
    float power = 1;
#pragma unroll
    for (float& sum : sums) sum += power *= value;
  }
  float product = 0;
#pragma unroll
  for (const float sum : sums) product = 0.5F * product + sum;
  out[own_index()] = product;
}

// Particles of four materials alternate. The fix sorts them.
template <bool is_fixed>
__global__ void update_materials(const float* __restrict__ in, float* __restrict__ out, int rounds) {
  float stress = in[own_index()];
  const int material = (is_fixed ? own_index() / 32 : own_index()) % 4;
  for (int round = 0; material == 0 && round < rounds; ++round) stress = stress * 0.9F + 0.1F;
  for (int round = 0; material == 1 && round < rounds; ++round) stress = stress * stress * 0.1F;
  for (int round = 0; material == 2 && round < rounds; ++round) stress = fabsf(stress) * -0.7F + 2;
  for (int round = 0; material == 3 && round < rounds; ++round) stress = (stress + 3) * 0.2F;
  out[own_index()] = stress;
}

template <bool is_fixed>
__global__ void expand_codes(const unsigned* __restrict__ codes, const unsigned* __restrict__ table,
                             unsigned* __restrict__ out) {
  const unsigned four = codes[own_index()];
  unsigned sum = 0;
  for (int code = 0; code < 4; ++code) sum += (is_fixed ? table : grid_of_codes)[four >> 8 * code & 255];
  out[own_index()] = sum;
}

// One bag holds a tenth of all the items. The fix cuts it into bags of the usual size.
template <bool is_fixed>
__global__ void sum_bags(const float* __restrict__ in, float* __restrict__ out, int usual) {
  const int items = !is_fixed && blockIdx.x == 3000 ? 400 * usual : usual;
  float sum = 0;
  for (int item = 0; item < items; ++item) sum += in[(blockIdx.x * usual + item) * threads + threadIdx.x];
  out[own_index()] = sum;
}

void run_arithmetic_pairs(const Data& data) {
  const auto& [in, keys, out] = data;
  auto* words = reinterpret_cast<unsigned*>(out);
  const auto run = [&](const auto& pair, int items, auto... arguments) {
    pair.run(data, {dim3(items / threads)}, {dim3(items / threads)}, arguments...);
  };
  run(PAIR(gelu, "accidental-fp64"), count / 4, in, out);
  run(PAIR(nearest_centre, "accidental-fp64"), count / 16, in, out, 32);
  run(PAIR(broadcast_add, "integer-division"), count, in, out, 64L, 6);
  run(PAIR(min_hashes, "integer-division"), count / 4, keys, words, 1000003UL);
  run(PAIR(rotary_embedding, "precise-math"), count / 8, reinterpret_cast<float2*>(in), reinterpret_cast<float2*>(out),
      10000.0F);
  run(PAIR(potential, "precise-math"), count / 32, reinterpret_cast<float4*>(in), out, 256);
  run(PAIR(dequantized_dot, "type-conversion"), count / 16, reinterpret_cast<uint4*>(keys), out, 32);
  run(PAIR(largest_eight, "local-array"), count / 32, keys, words, 32);
  run(PAIR(evaluate, "local-array"), count / 4, in, out, 0x33333333U, 32);
  run(PAIR(moments, "register-spill"), count / 32, in, out, 64);
  run(PAIR(update_materials, "divergent-branch"), count / 4, in, out, 256);
  run(PAIR(expand_codes, "divergent-constant"), count / 2, keys, keys, words);
  PAIR(sum_bags, "load-imbalance").run(data, {4096}, {4096 + 399}, in, out, 32);
}
