#include "analysis/facts/listing.h"

#include "analysis/facts/xe_neighbours.h"
#include "target/intel/syntax.h"
#include "target/spirv/facts.h"

namespace warpsight::analysis {

Listing::Listing(const profile::Kernel& listed)
    : kernel(listed), is_counted(listed.listing.instructions.front().counts) {
  constexpr double assumed_trips = 8;
  const bool is_spirv = has_unlaunched_lanes = kernel.arch == "spirv";
  for (const profile::Instruction& one : kernel.listing.instructions) {
    facts.push_back(is_spirv ? spirv::facts_of(one.text, kernel.simd_width) : xe::facts_of(one.text));
    double guess = 1;
    for (std::optional<uint32_t> loop = one.loop; loop && guess < 1e12; loop = kernel.listing.loops[*loop].parent)
      guess *= assumed_trips;
    total_ +=
        weights.emplace_back(is_counted ? static_cast<double>(one.counts.value_or(profile::Counts()).warps) : guess);
  }
  if (!is_spirv) neighbours = xe::find_neighbouring_accesses(kernel);
}

double Listing::share(const Indices& instructions) const {
  double sum = 0;
  for (const uint32_t at : instructions) sum += weights[at];
  return total_ == 0 ? 0 : sum / total_;
}

std::string Listing::part(const Indices& instructions) const {
  return fmt::format("{}{:.0f}% of the instructions issued", is_counted ? "" : "about ", 100 * share(instructions));
}

}  // namespace warpsight::analysis
