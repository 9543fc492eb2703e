// Kernels whose names hold a number that a compiler counted out: lambdas, and what torch.compile, XLA, OpenMP and
// OpenACC generate. Adding one renumbers those after it, so such a name does not say which kernel it is.
#pragma once

#include "analysis/compare/pairing.h"

namespace warpsight::compare {

struct SerialName {
  std::string family;  // without the numbers
  std::vector<uint64_t> numbers;
};
// Of a demangled name. There are no numbers if it has none of that kind.
SerialName serial_name_of(std::string_view name);

// Pairs the kernels of one family, each side in the order of its numbers. Every kernel of `news` is in one pair.
std::vector<KernelPair> pair_family(std::span<const KernelFacts* const> olds, std::span<const KernelFacts* const> news);

}  // namespace warpsight::compare
