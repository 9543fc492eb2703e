// Numbers for people, who do not read "1.07e+03" at a glance.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

namespace warpsight {

// To so many significant digits, or all before the point if those are more. No exponent, and no zeros after the end.
inline std::string significant(double value, int digits) {
  if (value == 0 || !std::isfinite(value)) return fmt::format("{}", value);
  const int decimals = std::max(digits - 1 - static_cast<int>(std::floor(std::log10(std::abs(value)))), 0);
  std::string text = fmt::format("{:.{}f}", value, decimals);
  if (decimals == 0) return text;
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

// The upper of the two, for an even count. There must be some.
template <class T>
T middle_of(std::vector<T> values) {
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

}  // namespace warpsight
