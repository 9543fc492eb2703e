// Speed-ups that look like cheats: the new variant leaves work out, or hides it from the clock.
//
// An honest change also saves work, so each test is of what no tuning can save. Fusion saves the arrays between
// kernels, but not the first one's input or the last one's output. Half precision halves bytes, but not FLOPs. Fast
// intrinsics save FLOPs, but take a finding with them.
#pragma once

#include "analysis/compare/variant.h"

namespace warpsight::compare {

// Their codes start with "suspect-", and their messages with the variant's name.
std::vector<profile::Diagnostic> suspicions_of(const Variant& baseline, const Variant& other);

inline bool is_suspicion(const profile::Diagnostic& diagnostic) { return diagnostic.code.starts_with("suspect-"); }

}  // namespace warpsight::compare
