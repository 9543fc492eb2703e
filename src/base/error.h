// The one exception type. Its text is shown to the user as it is, so it names the cause.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace warpsight {

class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace warpsight
