// Which kernel of the new side is which of the old.
#pragma once

#include "analysis/compare/variant.h"

namespace warpsight::compare {

// --pair: each side is a pattern, as for --kernel.
struct NamedPair {
  std::string old_pattern;
  std::string new_pattern;

  // From OLD=NEW.
  static NamedPair parse(const std::string& text);
};

// Null on the side that lacks the kernel.
struct KernelPair {
  const KernelFacts* old_kernel = nullptr;
  const KernelFacts* new_kernel = nullptr;
  std::vector<const KernelFacts*> candidates;  // if the new kernel could be any of several old ones
};

struct Pairing {
  std::vector<KernelPair> pairs;
  std::vector<const NamedPair*> named_pairs_used;
};

// `are_alternatives` says that both sides do the same job, so that two kernels which alone remain are a pair.
Pairing pair_kernels(const Variant& old_variant, const Variant& new_variant, std::span<const NamedPair> named,
                     bool are_alternatives);

}  // namespace warpsight::compare
