// Calls of pow and powf whose exponent is a small whole or half number. The compiler leaves them as a logarithm and an
// exponential, though a few products and a root would do.
#pragma once

#include "analysis/claim.h"

namespace warpsight::analysis {

struct SimplePower {
  uint32_t at = 0;  // the call of pow's routine, or the instruction by which powf is known
  double exponent = 0;
  bool is_double = false;
  Indices routine;  // which all calls of pow share
  Cost saved;       // by writing it out
};

// It takes the mantissa of powf's base apart.
bool marks_powf(const sass::Instruction& native);

std::vector<SimplePower> find_simple_powers(const Analysis& analysis);
// Such as "Write x * x for pow(x, 2)."
std::string fix_for_powers(const std::vector<SimplePower>& powers);

}  // namespace warpsight::analysis
