// Every kind and width of memory access, under many patterns of lanes: one kernel for each pattern.
// Prints a line for each: its number, then the element that each lane takes, or -1 for a lane that takes none.
#include <array>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <random>
#include <utility>
#include <vector>

constexpr int elements = 2048;
constexpr int widest = 16;
constexpr int pattern_count = 56;
constexpr int blocks = 40;

struct Lanes {
  int element[32];
};

// In PTX, so that the compiler neither joins, widens nor drops any of them.
#define ACCESS(space, base, constraint)                                                                         \
  {                                                                                                             \
    uint4 got{};                                                                                                \
    asm volatile("ld" space ".u8 %0, [%1];" : "=r"(got.x) : constraint((base) + element) : "memory");           \
    sum += got.x;                                                                                               \
    asm volatile("ld" space ".u16 %0, [%1];" : "=r"(got.x) : constraint((base) + 2 * element) : "memory");      \
    sum += got.x;                                                                                               \
    asm volatile("ld" space ".u32 %0, [%1];" : "=r"(got.x) : constraint((base) + 4 * element) : "memory");      \
    sum += got.x;                                                                                               \
    asm volatile("ld" space ".v2.u32 {%0, %1}, [%2];"                                                           \
                 : "=r"(got.x), "=r"(got.y)                                                                     \
                 : constraint((base) + 8 * element)                                                             \
                 : "memory");                                                                                   \
    sum += got.x + got.y;                                                                                       \
    asm volatile("ld" space ".v4.u32 {%0, %1, %2, %3}, [%4];"                                                   \
                 : "=r"(got.x), "=r"(got.y), "=r"(got.z), "=r"(got.w)                                           \
                 : constraint((base) + 16 * element)                                                            \
                 : "memory");                                                                                   \
    sum += got.x + got.y + got.z + got.w;                                                                       \
    asm volatile("st" space ".u8 [%0], %1;" ::constraint((base) + element), "r"(sum) : "memory");               \
    asm volatile("st" space ".u16 [%0], %1;" ::constraint((base) + 2 * element), "r"(sum) : "memory");          \
    asm volatile("st" space ".u32 [%0], %1;" ::constraint((base) + 4 * element), "r"(sum) : "memory");          \
    asm volatile("st" space ".v2.u32 [%0], {%1, %1};" ::constraint((base) + 8 * element), "r"(sum) : "memory"); \
    asm volatile("st" space ".v4.u32 [%0], {%1, %1, %1, %1};" ::constraint((base) + 16 * element), "r"(sum)     \
                 : "memory");                                                                                   \
    asm volatile("atom" space ".exch.b32 %0, [%1], %2;"                                                         \
                 : "=r"(got.x)                                                                                  \
                 : constraint((base) + 4 * element), "r"(sum)                                                   \
                 : "memory");                                                                                   \
    sum += got.x;                                                                                               \
  }

__device__ __forceinline__ unsigned copy_and_load_matrices([[maybe_unused]] const char* memory, unsigned shared,
                                                           int element) {
  unsigned sum = 0;
#if __CUDA_ARCH__ >= 800
  if (element >= 0) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared + 4 * element), "l"(memory + 4 * element));
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(shared + 8 * element), "l"(memory + 8 * element));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared + 16 * element), "l"(memory + 16 * element));
  }
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncwarp();
  const unsigned row = shared + 16 * max(element, 0);
  uint4 got{};
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(got.x) : "r"(row));
  sum += got.x;
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];" : "=r"(got.x), "=r"(got.y) : "r"(row));
  sum += got.x + got.y;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(got.x), "=r"(got.y), "=r"(got.z), "=r"(got.w)
               : "r"(row));
  return sum + got.x + got.y + got.z + got.w;
}

template <int pattern>
__global__ void accesses(const __grid_constant__ Lanes lanes, char* memory, unsigned* sums, bool never) {
  __shared__ __align__(128) char tile[elements * widest];
  const auto shared = static_cast<unsigned>(__cvta_generic_to_shared(tile));
  const int element = lanes.element[threadIdx.x];
  unsigned sum = pattern;
  if (element >= 0) {
    ACCESS(".global", memory, "l")
    ACCESS(".shared", shared, "r")
    // The compiler cannot tell which space these are in.
    ACCESS("", never ? tile : memory, "l")
    ACCESS("", never ? memory : tile, "l")
    atomicAdd(reinterpret_cast<unsigned*>(memory) + element, sum);
    atomicAdd(reinterpret_cast<unsigned*>(tile) + element, sum);
    atomicAdd(reinterpret_cast<unsigned*>(tile) + element, 1);
  }
  sums[threadIdx.x] = sum + copy_and_load_matrices(memory, shared, element);
}

namespace {

std::vector<Lanes> make_patterns() {
  std::vector<Lanes> patterns;
  const auto add = [&](const std::function<int(int)>& element_of) {
    Lanes& lanes = patterns.emplace_back();
    for (int lane = 0; lane < 32; ++lane) lanes.element[lane] = element_of(lane);
  };
  for (const int stride : {0, 1, 2, 3, 4, 8, 16, 32, 33}) add([=](int lane) { return lane * stride; });
  for (const int group : {2, 4, 8, 16}) {
    add([=](int lane) { return lane / group; });
    add([=](int lane) { return lane % group; });
    add([=](int lane) { return lane / group * 32; });
    add([=](int lane) { return lane % group * 32; });
  }
  add([](int lane) { return lane + 1; });
  add([](int lane) { return 31 - lane; });
  add([](int lane) { return lane / 4 * 2 + lane % 2; });
  add([](int lane) { return lane < 16 ? lane / 2 : lane / 4 * 2 + lane % 2; });
  add([](int lane) { return lane % 8 * 8 + lane / 8; });
  for (const uint32_t on : {0x1U, 0xffU, 0xffffU, 0xffff0000U, 0x55555555U, 0x00010001U, 0x01010101U, 0x00ff00ffU}) {
    add([=](int lane) { return (on >> lane & 1) != 0 ? lane : -1; });
  }
  for (const uint32_t on : {0x00010001U, 0x11111111U, 0x0000ffffU}) {
    add([=](int lane) { return (on >> lane & 1) != 0 ? lane * 32 : -1; });
  }
  std::minstd_rand random(patterns.size());
  for (const unsigned range : {4, 16, 64, 256, elements}) {
    for (const unsigned one_in : {1, 2, 4}) {
      add([&](int) { return random() % one_in == 0 ? static_cast<int>(random() % range) : -1; });
    }
  }
  return patterns;
}

template <int... patterns>
auto kernels_for(std::integer_sequence<int, patterns...> /*all*/) {
  return std::array{&accesses<patterns>...};
}

}  // namespace

int main() {
  char* memory = nullptr;
  unsigned* sums = nullptr;
  cudaMalloc(&memory, size_t{elements} * widest);
  cudaMalloc(&sums, 32 * sizeof(unsigned));
  const auto kernels = kernels_for(std::make_integer_sequence<int, pattern_count>());
  int number = 0;
  for (const Lanes& lanes : make_patterns()) {
    std::printf("%d", number);
    for (const int element : lanes.element) std::printf(" %d", element);
    std::printf("\n");
    kernels.at(number++)<<<blocks, 32>>>(lanes, memory, sums, false);
  }
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
