// Files on disk to a Profile in which nothing is measured.
#pragma once

#include <functional>

#include "base/files.h"
#include "profile/load/xe_kernels.h"
#include "profile/selection.h"
#include "profile/user_code.h"
#include "target/nvidia/sass/program.h"

namespace warpsight::load {

struct Inspection {
  std::vector<Path> files;
  profile::KernelFilter filter;
  profile::UserCode user_code;
  std::vector<device::Arch> architectures;  // empty for all
  bool newest_only = false;                 // if `architectures` is empty
  size_t listings = 0;                      // how many kernels to disassemble, the largest first
  // Called for each kernel that is disassembled, from any thread.
  std::function<void(profile::Kernel&, const sass::Program&)> analyse;
  // Kernels past `listings` are disassembled too, for `analyse` alone, unless there are too many.
  bool analyse_all = false;
  xe::Request intel;
  // Called with the kernels and their resources, if disassembling them will take seconds.
  std::function<void(const profile::Profile&)> before_long_work;

  // Adds NVIDIA's to `architectures`, and Intel's to `intel`.
  void choose_architectures(const std::vector<std::string>& names);
  bool wants(device::Arch arch) const;
};

profile::Profile inspect(const Inspection& request);

}  // namespace warpsight::load
