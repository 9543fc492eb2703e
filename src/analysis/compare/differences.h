// What differs between the two kernels of a pair.
#pragma once

#include "analysis/compare/result.h"

namespace warpsight::compare {

// Gives each side the members of families that only the other has, and ranks the changes.
void add_changes(Comparison& comparison);

// One comparison for each launch shape, the first with what belongs to the kernel as a whole.
std::vector<Comparison> compare_kernels(const Variant& old_variant, const Variant& new_variant, const KernelPair& pair,
                                        const Request& request);

}  // namespace warpsight::compare
