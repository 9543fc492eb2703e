// Kernel names as people read them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warpsight::binary {

// `name` itself if it is not a mangled C++ name.
std::string demangle(std::string_view name);

// For "void ns::scale<float, 4>(float*)": "ns::", "scale", "<float, 4>" and "(float*)".
struct NameParts {
  std::string scope;
  std::string base;
  std::string arguments;
  std::string parameters;
};
NameParts split_name(std::string_view demangled);
// The same, but a SYCL kernel, which is named after a type, reads "VectorAdd" or "main::lambda#1". Fingerprints and
// ids rest on split_name(), so that stays as it is.
NameParts split_shown_name(std::string_view demangled);

// A short name for each of `names`. Different names stay different.
std::vector<std::string> short_names(const std::vector<std::string>& names);

}  // namespace warpsight::binary
