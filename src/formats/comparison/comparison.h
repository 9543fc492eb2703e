// The formats of `compare` and `bench`.
#pragma once

#include "analysis/compare/result.h"

namespace warpsight::formats {

// How much of a comparison is laid out for people.
struct ComparisonView {
  size_t top = 10;  // kernels
  bool whole_diff = false;
};

std::string text_comparison(const compare::Result& result, const ComparisonView& view);
std::string brief_comparison(const compare::Result& result, const ComparisonView& view);
std::string markdown_comparison(const compare::Result& result, const ComparisonView& view);
std::string json_comparison(const compare::Result& result);
std::string csv_comparison(const compare::Result& result);
// What failed the gate, as errors, and the other findings that came.
std::string sarif_comparison(const compare::Result& result);

// A line for each failure, in the form of a compiler's.
std::string text_gate(const compare::Gate& gate);

}  // namespace warpsight::formats
