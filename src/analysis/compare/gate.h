// --fail-on: the conditions, and whether a result meets them.
#pragma once

#include "analysis/compare/result.h"

namespace warpsight::compare {

// Such as registers>128, time>+3% or occupancy<50%.
struct Limit {
  enum class Kind : uint8_t { absolute, difference, relative };

  std::string text;
  std::string metric;
  bool is_upper = true;
  bool fails_at_equal = false;
  Kind kind = Kind::absolute;
  double value = 0;  // signed; a fraction if it is relative
};

struct Conditions {
  // `rules` are all that exist. A word that is no condition is an Error.
  static Conditions parse(const std::vector<std::string>& words, const std::vector<std::string>& rules);

  bool needs_findings() const { return warning || !rules.empty(); }
  // The time ratios at which the gate would change its mind.
  std::vector<double> time_marks() const;
  // An Error if one of them makes no sense without a baseline.
  void require_absolute() const;

  std::vector<std::string> words;
  bool warning = false;
  bool regression = false;
  bool incomplete = false;
  std::vector<std::string> rules;
  std::vector<Limit> limits;
};

// A condition that nothing at hand could ever meet is an Error, since it would pass in silence.
// Only what is new or worse fails.
Gate apply_gate(const Conditions& conditions, const Result& result, const Request& request);
// Everything counts. The failures point into the variant.
Gate apply_gate(const Conditions& conditions, const Variant& variant, std::optional<uint32_t> block_threads);

}  // namespace warpsight::compare
