// What a kernel was written in, so that a fix is one that its author can make.
#pragma once

#include "profile/profile.h"

namespace warpsight::analysis {

enum class Language : uint8_t { cuda, triton, numba, cutlass };

Language language_of(const profile::Kernel& kernel);

// One fix, in each language. Where that is empty, CUDA's words serve.
struct Fixes {
  std::string cuda;
  std::string triton;
  std::string numba;
  std::string cutlass;

  std::string in_language_of(const profile::Kernel& kernel) const;
};

}  // namespace warpsight::analysis
