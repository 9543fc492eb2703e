// PTX text: what it targets, which kernels it holds, and compiling it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "target/nvidia/device/arch.h"

namespace warpsight::binary {

// Nothing if `text` is not PTX.
std::optional<device::Arch> ptx_target(std::string_view text);
std::vector<std::string> ptx_kernel_names(std::string_view text);
// A cubin, from ptxas.
Buffer compile_ptx(std::string_view text, device::Arch arch);

}  // namespace warpsight::binary
