// --kernel and --exclude-kernel.
#pragma once

#include <functional>

#include "profile/profile.h"

namespace warpsight::profile {

class KernelFilter {
 public:
  KernelFilter() = default;
  KernelFilter(const std::vector<std::string>& included, const std::vector<std::string>& excluded);

  bool names_kernels() const { return !included_.empty(); }
  // Before it is known in which NVTX ranges the kernel is launched.
  bool may_accept(std::string_view name, std::string_view id) const;
  // Removes the kernels that are not accepted. A --kernel pattern that matches none, or nothing being left, is an
  // Error that lists near names.
  void apply(std::vector<Kernel>& kernels) const;

 private:
  struct Name;
  struct Pattern {
    std::string text;
    std::function<bool(const Name&)> matches;
    bool is_of_range = false;
  };
  static Pattern compile(const std::string& text);
  bool accepts(const Name& name) const;

  std::vector<Pattern> included_;
  std::vector<Pattern> excluded_;
};

}  // namespace warpsight::profile
