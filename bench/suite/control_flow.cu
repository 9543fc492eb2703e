// Kernels that are hard on a counter: many exits, slow paths, many blocks, very short and very long.
#include "suite.cuh"

// Rays against a sphere, each given up at the first test that it fails.
extern "C" __global__ void early_exits(const float4* rays, float* shades, int count) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float4 ray = rays[i];
  if (ray.w < -0.8F) return;
  const float length = ray.x * ray.x + ray.y * ray.y + ray.z * ray.z;
  if (length < 0.05F) {
    shades[i] = -1;
    return;
  }
  const float along = (ray.x + 2 * ray.y + 2 * ray.z) * rsqrtf(length);
  if (along < 0) return;
  const float gap = along * along - 2;
  if (gap < 0) {
    shades[i] = __expf(gap);
    return;
  }
  shades[i] = __sinf(along - gap * rsqrtf(gap + 1e-6F)) * ray.w;
}

// One value in 32 is so small, and one divisor in 32 so large, that its division takes the slow path.
extern "C" __global__ void division(const uint32_t* words, float* out, int count) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const uint32_t word = words[i];
    const float value = static_cast<float>(word >> 8) * (word % 32 == 0 ? 1e-43F : 1e-3F);
    const double wide = static_cast<double>(value) * (word % 32 == 1 ? 1e-310 : 1.0);
    const uint64_t divisor = (word % 32 == 2 ? uint64_t{word} << 8 : word % 1000) + 1;
    out[i] = value / (static_cast<float>(word % 97) + 1) + sqrtf(value) + static_cast<float>(wide / (word % 89 + 3.0)) +
             static_cast<float>(word / divisor);  // NOLINT(bugprone-integer-division): that is what is measured
  }
}

// A table of rules, of which each record meets a few. Each rule's action is a block of its own, inside the loop.
extern "C" __global__ void many_blocks(const uint32_t* records, const float* weights, float* scores, uint32_t* hits,
                                       int count) {
  float score = 0;
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    uint32_t state = records[i];
#pragma unroll
    for (uint32_t rule = 0; rule < 64; ++rule) {
      state = state * 1664525 + 1013904223 + rule;
      if (state >> 28 < 1 + rule % 3) {
        const float weight = weights[state % 1024];
        score = rule % 2 == 0 ? score * 0.5F + __expf(weight) : __sinf(score) + weight * weights[rule];
        state ^= __float_as_uint(score) >> 9;
        if (rule % 8 == 7 && weight > 0.995F) atomicAdd(&hits[rule], 1);
        score = fminf(score, 4) * weights[state >> 22] + __logf(2 + weight);
      }
    }
  }
  scores[blockIdx.x * blockDim.x + threadIdx.x] = score;
}

extern "C" __global__ void tiny(const float* in, float* out, int count) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = fmaxf(in[i], 0);
}

// One warp, whose lanes pass the loop's instructions more than 2^32 times between them.
extern "C" __global__ void long_loop(uint32_t* out, uint32_t steps) {
  uint32_t state = threadIdx.x;
#pragma unroll 1
  for (uint32_t step = 0; step < steps + threadIdx.x; ++step) state = state * 1664525 + step;
  out[threadIdx.x] = state;
}

namespace {

const Case early_exits_case("early_exits", [] {
  constexpr size_t count = (1 << 23) - 9;
  const DeviceArray<float> rays(random_floats(4 * count));
  const DeviceArray<float> shades(count);
  measure([&] {
    early_exits<<<(count + 255) / 256, 256>>>(reinterpret_cast<float4*>(static_cast<float*>(rays)), shades, count);
  });
  return shades.checksum();
});

const Case division_case("division", [] {
  constexpr int count = 1 << 23;
  const DeviceArray<uint32_t> words(random_words(count));
  const DeviceArray<float> out(count);
  measure([&] { division<<<2048, 256>>>(words, out, count); });
  return out.checksum();
});

const Case many_blocks_case("many_blocks", [] {
  constexpr int count = 1 << 22;
  constexpr size_t blocks = 1024;
  const DeviceArray<uint32_t> records(random_words(count));
  const DeviceArray<float> weights(random_floats(1024));
  const DeviceArray<uint32_t> hits(64);
  const DeviceArray<float> scores(blocks * 256);
  measure([&] { many_blocks<<<blocks, 256>>>(records, weights, scores, hits, count); });
  return scores.checksum() ^ hits.checksum();
});

const Case tiny_case("tiny", [] {
  constexpr int count = 100'000;
  const DeviceArray<float> in(random_floats(count));
  const DeviceArray<float> out(count);
  measure([&] { tiny<<<(count + 255) / 256, 256>>>(in, out, count); });
  return out.checksum();
});

const Case long_loop_case("long_loop", [] {
  const DeviceArray<uint32_t> out(32);
  measure([&] { long_loop<<<1, 32>>>(out, (1U << 27) + 1000); });
  return out.checksum();
});

}  // namespace
