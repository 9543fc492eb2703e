// GPUscout's nine analyses, filled from the findings of the rules that stand for them.
#pragma once

#include "formats/gpuscout/listing.h"

namespace warpsight::gpuscout {

struct Analysis {
  std::string_view name;
  std::vector<std::string> rules;
  // Those of one finding, with the keys that are the analysis's own. Null if it has none.
  void (*add_occurrences)(const Listing& listing, const profile::Finding& finding, Json& occurrences);

  Json of(const Listing& listing) const;
};

std::span<const Analysis> all_analyses();

}  // namespace warpsight::gpuscout
