// Double arithmetic that starts from floats and ends in floats.
#pragma once

#include "analysis/analysis.h"

namespace warpsight::analysis {

struct DoubleWeb {
  Indices instructions;      // the conversions too
  bool accumulates = false;  // a double is carried round a loop, which is mostly on purpose
};

std::vector<DoubleWeb> find_double_webs(const Analysis& analysis);

}  // namespace warpsight::analysis
