#include "analysis/language.h"

#include <fnmatch.h>

namespace warpsight::analysis {

Language language_of(const profile::Kernel& kernel) {
  // Numba tags each name with a version, as in _ZN8__main__5scaleB2v1B94cw51...
  if (fnmatch("_ZN*B[2-5]v[0-9]*B[1-9]*", kernel.name.c_str(), 0) == 0) return Language::numba;
  if (kernel.name.starts_with("_ZN7cutlass")) return Language::cutlass;
  if (kernel.name.starts_with("_Z")) return Language::cuda;
  // Without lines, Triton is known by a block size that is required, where CUDA C++ states only a bound.
  const auto is_python = [](const binary::InlineChain& chain) {
    return chain.back().file.ends_with(".py") || chain.back().file.find("ipython-input") != std::string::npos;
  };
  const bool is_triton = kernel.listing.locations.empty() ? kernel.listing.declared.required_block.has_value()
                                                          : std::ranges::any_of(kernel.listing.locations, is_python);
  return is_triton ? Language::triton : Language::cuda;
}

std::string Fixes::in_language_of(const profile::Kernel& kernel) const {
  const Language language = language_of(kernel);
  const std::string& own = language == Language::triton    ? triton
                           : language == Language::numba   ? numba
                           : language == Language::cutlass ? cutlass
                                                           : cuda;
  return own.empty() ? cuda : own;
}

}  // namespace warpsight::analysis
