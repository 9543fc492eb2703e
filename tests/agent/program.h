// What the scenarios are written with: the driver's calls, each of which must succeed.
#pragma once

#include <cuda.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <functional>
#include <map>
#include <source_location>
#include <sstream>
#include <thread>
#include <vector>

namespace scenario {

inline constexpr unsigned threads_per_block = 64;
inline constexpr size_t mib = size_t{1} << 20;

inline void must(CUresult result, std::source_location place = std::source_location::current()) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "error %d at %s:%u\n", result, place.file_name(), place.line());
  _exit(3);
}

// SCENARIO_KERNELS names one of the kinds in kernels.cu. The stride is 1 or 3.
inline std::string cubin(int stride = 1) {
  const char* chosen = std::getenv("SCENARIO_KERNELS");
  const std::string kind = chosen != nullptr ? chosen : "dense";
  std::ostringstream image;
  image << std::ifstream(PROGRAMS_FOLDER "/stand_in_" + kind + "_" + std::to_string(stride) + ".cubin").rdbuf();
  return image.str();
}

inline CUcontext use_primary_context(CUdevice device = 0) {
  CUcontext context = nullptr;
  must(cuInit(0));
  must(cuDevicePrimaryCtxRetain(&context, device));
  must(cuCtxSetCurrent(context));
  return context;
}

inline CUcontext new_context(CUdevice device) {
  CUcontext context = nullptr;
#if CUDA_VERSION >= 13000
  must(cuCtxCreate(&context, nullptr, 0, device));
#else
  must(cuCtxCreate(&context, 0, device));
#endif
  return context;
}

inline CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING) {
  CUstream stream = nullptr;
  must(cuStreamCreate(&stream, flags));
  return stream;
}

struct Module {
  explicit Module(int stride = 1) { must(cuModuleLoadData(&handle, cubin(stride).data())); }

  CUfunction operator[](const char* name) const {
    CUfunction function = nullptr;
    must(cuModuleGetFunction(&function, handle, name));
    return function;
  }
  void set_bias(unsigned bias) const {
    CUdeviceptr address = 0;
    must(cuModuleGetGlobal(&address, nullptr, handle, "bias"));
    must(cuMemcpyHtoD(address, &bias, sizeof bias));
  }

  CUmodule handle = nullptr;
};

// As the CUDA runtime does it: one handle for all contexts, and a module that is loaded at its first launch in each.
inline CUfunction kernel_of_a_library(const char* name) {
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  must(cuLibraryLoadData(&library, cubin().data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  must(cuLibraryGetKernel(&kernel, library, name));
  return reinterpret_cast<CUfunction>(kernel);
}

// A total in the GPU's memory, to which each launch adds its microseconds: `work`, and what `more` points at.
struct Total {
  Total() {
    must(cuMemAlloc(&address, mib));
    must(cuMemAlloc(&more, mib));
  }

  CUresult try_to_add(CUfunction kernel, unsigned work, CUstream stream = nullptr, unsigned blocks = 1) {
    std::array<void*, 3> arguments = {&address, &more, &work};
    return cuLaunchKernel(kernel, blocks, 1, 1, threads_per_block, 1, 1, 0, stream, arguments.data(), nullptr);
  }
  void add(CUfunction kernel, unsigned work, CUstream stream = nullptr, unsigned blocks = 1) {
    must(try_to_add(kernel, work, stream, blocks));
  }
  void set_more(unsigned work) const { must(cuMemcpyHtoD(more, &work, sizeof work)); }
  unsigned read(CUstream stream = nullptr) const {
    unsigned total = 0;
    must(cuMemcpyDtoHAsync(&total, address, sizeof total, stream));
    must(cuStreamSynchronize(stream));
    return total;
  }
  void print(CUstream stream = nullptr) const { std::printf("%u\n", read(stream)); }
  void free() const {
    must(cuMemFree(address));
    must(cuMemFree(more));
  }

  CUdeviceptr address = 0;
  CUdeviceptr more = 0;
};

inline void in_threads(unsigned count, const std::function<void(unsigned)>& action) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (unsigned index = 0; index < count; ++index) threads.emplace_back(action, index);
}

// Each is given the arguments after its name.
using Scenarios = std::map<std::string, std::function<void(const std::vector<std::string>&)>>;
Scenarios scenarios_on_a_full_gpu();
Scenarios scenarios_of_counting();

}  // namespace scenario
