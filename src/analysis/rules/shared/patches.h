// The patches with which `--try` stands in for a rule's fix.
#pragma once

#include "analysis/claim.h"

namespace warpsight::analysis {

inline rewrite::Patch silencing(const Indices& accesses) { return {.silenced = {accesses.begin(), accesses.end()}}; }
inline rewrite::Patch broadcasting(const Indices& accesses) {
  return {.broadcast = {accesses.begin(), accesses.end()}};
}
// With the arithmetic that serves only them.
rewrite::Patch dropping(const Analysis& analysis, const Indices& accesses);
// Empty unless each has a stride.
rewrite::Patch coalescing(const Analysis& analysis, const Indices& accesses);
// The branches on their lines, which pick a routine's slow paths, go the way that most lanes went.
rewrite::Patch shortening(const Analysis& analysis, const Indices& removed, const Indices& cheapened);

}  // namespace warpsight::analysis
