// Files on disk to a Profile in which nothing is measured.
#pragma once

#include "base/files.h"
#include "profile/selection.h"
#include "profile/user_code.h"

namespace warpsight::load {

struct Inspection {
  std::vector<Path> files;
  profile::KernelFilter filter;
  profile::UserCode user_code;
  std::vector<device::Arch> architectures;  // empty for all
  bool newest_only = false;                 // if `architectures` is empty
  size_t listings = 0;                      // how many kernels to disassemble, the largest first
};

profile::Profile inspect(const Inspection& request);

}  // namespace warpsight::load
