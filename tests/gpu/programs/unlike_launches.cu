// unlike_launches WAY: kernels whose launches differ, or that are launched once. Each way prints what it computed, and
// then what its own events read for each launch, in microseconds.
#include <cuda.h>

#include <map>
#include <string>
#include <vector>

#include "numbers.cuh"

constexpr int large = 1 << 25;
constexpr int small = 1 << 10;

__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// One body under several names, since each is launched in a pattern of its own.
__device__ void add_quads(const float4* from, float4* to, int count) {
  for (int at = own_index(); at < count; at += gridDim.x * blockDim.x) {
    const float4 one = from[at];
    const float4 other = to[at];
    to[at] = make_float4(one.x + other.x, one.y + other.y, one.z + other.z, one.w + other.w);
  }
}

extern "C" {
__global__ void seldom_large(const float4* from, float4* to, int count) { add_quads(from, to, count); }
__global__ void first_large(const float4* from, float4* to, int count) { add_quads(from, to, count); }
__global__ void last_large(const float4* from, float4* to, int count) { add_quads(from, to, count); }
__global__ void in_a_graph(const float4* from, float4* to, int count) { add_quads(from, to, count); }

// Its step changes no work, and it overwrites what steers it.
__global__ void count_down(int* left, int step, int* last_step) {
  if (left[own_index()] > 0) left[own_index()] -= 1;
  if (own_index() == step) *last_step = step;
}

// A node has 2 edges, or 130 if it is one in 32.
__global__ void spread(const int* targets, int* depth, int level) {
  const int node = own_index();
  if (depth[node] != level) return;
  const int first = node * 2 + (node + 31) / 32 * 128;
  for (int edge = 0; edge < (node % 32 == 0 ? 130 : 2); ++edge) {
    if (depth[targets[first + edge]] < 0) depth[targets[first + edge]] = level + 1;
  }
}

__global__ void sum_rows(const float* rows, float* sums, int width) {
  float sum = 0;
  for (int column = 0; column < width; ++column) sum += rows[static_cast<size_t>(own_index()) * width + column];
  sums[own_index()] += sum + 1;
}

// Each thread makes as many atomic additions as its length says.
__global__ void tally(const int* lengths, int* totals) {
#pragma unroll 1
  for (int trip = 0; trip < lengths[own_index()]; ++trip) atomicAdd(&totals[own_index()], 1);
}

__global__ void take_tickets(int* next, int* owners) {
  for (int ticket = atomicAdd(next, 1); ticket < 100'000; ticket = atomicAdd(next, 1)) owners[ticket] = 1;
}

__global__ void greet(int* count) {
  if (own_index() == 0) printf("hello\n");
  atomicAdd(count, 1);
}

__global__ void multiply_add(float* values, int trips) {
  float sums[4] = {0, 1, 2, 3};
#pragma unroll 32
  for (int trip = 0; trip < trips; ++trip) {
    for (float& sum : sums) sum = sum * 0.5F + static_cast<float>(threadIdx.x);
  }
  values[own_index()] = sums[0] + sums[1] + sums[2] + sums[3];
}

__global__ void lead(float* values, int trips) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  float value = 1;
  for (int trip = 0; trip < trips; ++trip) value = value * 0.5F + 1;
  values[own_index()] = value;
}

__global__ void follow(float* values) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  values[own_index()] += 1;
}

__global__ void last_barrier(int* values) {
  asm volatile("bar.sync 15, 64;");
  values[own_index()] += 1;
}

__global__ void little_carved(int* values) {
  __shared__ int staged[4096];
  staged[threadIdx.x * 16] = values[own_index()];
  __syncthreads();
  values[own_index()] = staged[(threadIdx.x ^ 1) * 16];
}
}

namespace {

std::vector<float> times_us;

template <class T>
T* zeros(size_t count) {
  T* array = nullptr;
  check(cudaMalloc(&array, count * sizeof(T)));
  check(cudaMemset(array, 0, count * sizeof(T)));
  return array;
}

template <class T>
T* on_device(const std::vector<T>& values) {
  T* array = zeros<T>(values.size());
  check(cudaMemcpy(array, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return array;
}

template <class T>
void print_sum(const T* array, size_t count) {
  std::vector<T> values(count);
  check(cudaMemcpy(values.data(), array, count * sizeof(T), cudaMemcpyDeviceToHost));
  double sum = 0;
  for (const T value : values) sum += value;
  std::printf("%.0f\n", sum);
}

template <class Launch>
void timed(const Launch& launch) {
  cudaEvent_t events[2];
  for (cudaEvent_t& event : events) check(cudaEventCreate(&event));
  check(cudaEventRecord(events[0]));
  launch();
  check(cudaEventRecord(events[1]));
  check(cudaEventSynchronize(events[1]));
  check(cudaEventElapsedTime(&times_us.emplace_back(), events[0], events[1]));
  times_us.back() *= 1000;
}

void sizes() {
  const auto* from = zeros<float4>(large);
  auto* to = zeros<float4>(large);
  for (int step = 0; step < 100; ++step) seldom_large<<<2048, 256>>>(from, to, step % 25 == 7 ? large : small);
  for (int step = 0; step < 20; ++step) first_large<<<2048, 256>>>(from, to, step == 0 ? large : small);
  for (int step = 1; step <= 100; ++step) last_large<<<step, 256>>>(from, to, step * 256);
  last_large<<<2048, 256>>>(from, to, large);
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaDeviceSynchronize());
  check(cudaStreamCreate(&stream));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (const int count : {small, large, small}) in_a_graph<<<2048, 256, 0, stream>>>(from, to, count);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&executable, graph, 0));
  for (int replay = 0; replay < 3; ++replay) check(cudaGraphLaunch(executable, stream));
  check(cudaDeviceSynchronize());
  check(cudaFree(to));
}

void steps() {
  int* left = on_device(std::vector<int>(1 << 24, 1000));
  int* last_step = zeros<int>(1);
  for (int step = 0; step < 200; ++step) count_down<<<1 << 16, 256>>>(left, step, last_step);
  print_sum(left, 1000);
}

void search() {
  constexpr int nodes = 1 << 22;
  std::vector<int> targets(size_t{nodes} * 6 + 256);
  unsigned long long state = 1;
  for (int& target : targets) target = static_cast<int>((state = state * 2862933555777941757ULL + 3037000493ULL) >> 42);
  std::vector<int> depths(nodes, -1);
  depths[0] = 0;
  const int* edges = on_device(targets);
  int* depth = on_device(depths);
  for (int level = 0; level < 14; ++level) timed([&] { spread<<<nodes / 256, 256>>>(edges, depth, level); });
  print_sum(depth, nodes);
}

void once() {
  constexpr int rows = 1 << 19;
  const auto* matrix = zeros<float>(size_t{rows} * 256);
  auto* sums = zeros<float>(rows);
  int* lengths = on_device(std::vector<int>(rows, 50));
  int* totals = zeros<int>(rows);
  int* next = zeros<int>(1);
  cudaFuncAttributes loaded{};
  check(cudaFuncGetAttributes(&loaded, sum_rows));
  check(cudaFuncGetAttributes(&loaded, tally));
  timed([&] { sum_rows<<<rows / 256, 256>>>(matrix, sums, 256); });
  timed([&] { tally<<<rows / 256, 256>>>(lengths, totals); });
  // An echo that came after this would count no additions.
  check(cudaMemset(lengths, 0, rows * sizeof(int)));
  take_tickets<<<8, 256>>>(next, lengths);
  greet<<<2, 32>>>(next);
  check(cudaDeviceSynchronize());
  print_sum(sums, rows);
  print_sum(totals, rows);
  print_sum(next, 1);
  check(cudaFree(sums));
  check(cudaFree(const_cast<float*>(matrix)));
}

void dependent() {
  auto* values = zeros<float>(1 << 17);
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{dim3(128), dim3(256), 0, nullptr, &early, 1};
  for (int step = 0; step < 10; ++step) {
    timed([&] {
      lead<<<128, 256>>>(values, 200'000);
      check(cudaLaunchKernelEx(&config, follow, values));
    });
  }
  print_sum(values, 1000);
}

// The program links no driver, so that it builds and loads where there is none.
template <class Function, class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, 12'050, cudaEnableDefault));
  check(static_cast<cudaError_t>(reinterpret_cast<Function*>(function)(arguments...)));
}

void green() {
  auto* values = zeros<float>(1 << 20);
  CUdevResource all{};
  CUdevResource part{};
  CUdevResource rest{};
  CUdevResourceDesc description = nullptr;
  CUgreenCtx context = nullptr;
  CUstream stream = nullptr;
  unsigned parts = 1;
  call_driver<decltype(cuDeviceGetDevResource)>("cuDeviceGetDevResource", 0, &all, CU_DEV_RESOURCE_TYPE_SM);
  call_driver<decltype(cuDevSmResourceSplitByCount)>("cuDevSmResourceSplitByCount", &part, &parts, &all, &rest, 0, 32);
  call_driver<decltype(cuDevResourceGenerateDesc)>("cuDevResourceGenerateDesc", &description, &part, 1);
  call_driver<decltype(cuGreenCtxCreate)>("cuGreenCtxCreate", &context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  call_driver<decltype(cuGreenCtxStreamCreate)>("cuGreenCtxStreamCreate", &stream, context, CU_STREAM_NON_BLOCKING, 0);
  int* left = on_device(std::vector<int>(1 << 20, 1000));
  for (int step = 0; step < 5; ++step) {
    multiply_add<<<part.sm.smCount * 8, 256, 0, stream>>>(values, 16'384);
    count_down<<<1 << 12, 256, 0, stream>>>(left, 0, left + 1000);
  }
  check(cudaStreamSynchronize(stream));
  std::printf("%u\n", part.sm.smCount);
}

void limits() {
  int* values = zeros<int>(1 << 22);
  check(cudaFuncSetAttribute(little_carved, cudaFuncAttributePreferredSharedMemoryCarveout, 10));
  for (const auto& [kernel, block] : {std::pair(&last_barrier, 64), std::pair(&little_carved, 256)}) {
    int resident = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, block, 0));
    kernel<<<1 << 14, block>>>(values);
    std::printf("%d\n", resident);
  }
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::map<std::string, void (*)()> ways = {{"sizes", sizes},         {"steps", steps}, {"search", search},
                                                  {"dependent", dependent}, {"once", once},   {"green", green},
                                                  {"limits", limits}};
  ways.at(arguments[1])();
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  for (const float time_us : times_us) std::fprintf(stderr, "took %.1f\n", time_us);
}
