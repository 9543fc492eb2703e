// Which of the differences between two kernels account for the difference in their times.
#pragma once

#include "analysis/compare/result.h"

namespace warpsight::compare {

// From the metrics and the verdict.
std::vector<Change> ranked_changes(const Comparison& comparison);
// For each kernel of the baseline that differs in some variant, in the order of the comparisons.
std::vector<MetricTable> make_tables(const std::vector<Comparison>& comparisons);

}  // namespace warpsight::compare
