// Real code for the tests: the programs built beside them, and CUDA's libraries where those are installed.
#pragma once

#include <memory>

#include "target/nvidia/binary/cubin.h"
#include "target/nvidia/sass/program.h"

namespace warpsight::test {

// The test kernels, built for "sm_75", "sm_80", "sm_90" or "sm_120".
const binary::Cubin& shapes_of_code(const std::string& arch);
// Those with atomics, textures and surfaces, for "sm_75", "sm_90" or "sm_120".
const binary::Cubin& late_results(const std::string& arch);
const binary::Cubin& tensor_memory();
// Those that echoes are tested on, for the same.
const binary::Cubin& steering(const std::string& arch);
// Those that patches are tested on, for the same.
const binary::Cubin& faults(const std::string& arch);
sass::Program decode_kernel(const binary::Cubin& cubin, std::string_view name);
const sass::Disassembler& disassembler();

// A few small modules for each architecture, drawn with a fixed seed. Empty if the libraries are not installed.
std::vector<Buffer> library_sample();

// For the given architecture.
std::vector<std::string> disassemble(device::Arch arch, const std::vector<sass::Word>& words);

}  // namespace warpsight::test
