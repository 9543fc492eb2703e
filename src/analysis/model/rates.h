// A launch's counted work over its time, beside the GPU's peaks. No rate can be above its peak, so one that is shows
// that the counts, the time or the description of the GPU are not of one launch.
#pragma once

#include "analysis/analysis.h"

namespace warpsight::analysis {

// The arithmetic of one precision.
struct ArithmeticRate {
  std::string precision;
  double per_second = 0;
  double peak_per_second = 0;
};

struct Rates {
  explicit Rates(const Analysis& analysis);

  double seconds = 0;
  std::optional<ArithmeticRate> arithmetic;  // of the floating-point work that takes longest
  std::string unrated;                       // arithmetic that ran, and whose amount or peak is not known
  std::string impossible;                    // the first rate that is above its peak, in words
};

}  // namespace warpsight::analysis
