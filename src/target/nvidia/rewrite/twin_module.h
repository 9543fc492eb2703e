// Rewritten kernels, as a cubin that the driver can load.
#pragma once

#include <string>

#include "target/nvidia/rewrite/rewrite.h"

namespace warpsight::rewrite {

// A place in the image that must be given the address of one of the original module's variables.
struct Binding {
  enum class Part : uint8_t { whole, low_half, high_half };

  std::string symbol;
  int64_t addend = 0;
  uint64_t image_offset = 0;
  Part part = Part::whole;
};

struct TwinModule {
  Buffer image;
  std::vector<Binding> bindings;
  std::vector<std::string> constants;  // __constant__ variables to copy from the original before a launch
};

// The __device__ array, zero at first, that a rewritten kernel counts in.
std::string counter_symbol(std::string_view kernel_name);

// Throws if the kernel has metadata that could not be moved with its code.
void check_metadata(const binary::Cubin& cubin, const RewrittenKernel& kernel);

// The whole module with these kernels replaced. It has its own variables.
Buffer build_instrumented_module(const binary::Cubin& cubin, std::span<const RewrittenKernel> kernels);

// Only this kernel, to be loaded beside the original module and to work on that module's variables.
TwinModule build_twin_module(const binary::Cubin& cubin, const sass::Program& program, const RewrittenKernel& kernel);

}  // namespace warpsight::rewrite
