// The facts of a kernel whose target has no model of its time: Xe code, and SPIR-V. A finding on one has a share of the
// issued instructions, and no speedup. With counts that share is exact. Without, each loop is taken to run eight times.
#pragma once

#include <functional>
#include <ranges>

#include "analysis/facts/code.h"
#include "ir/listed_facts.h"

namespace warpsight::analysis {

class Listing {
 public:
  explicit Listing(const profile::Kernel& listed);

  const profile::Instruction& operator[](uint32_t at) const { return kernel.listing.instructions[at]; }
  double share(const Indices& instructions) const;
  // The same in words.
  std::string part(const Indices& instructions) const;
  // The instructions that pass a test, grouped by one of their members.
  std::vector<Indices> groups(const auto& passes, const auto& key) const {
    std::map<std::optional<uint32_t>, Indices> found;
    for (uint32_t at = 0; at < facts.size(); ++at) {
      if (passes(at)) found[std::invoke(key, (*this)[at])].push_back(at);
    }
    const auto all = std::views::values(found);
    return {all.begin(), all.end()};
  }
  std::vector<Indices> by_loop(const auto& passes) const {
    return groups([&](uint32_t at) { return (*this)[at].loop && passes(at); }, &profile::Instruction::loop);
  }
  bool is_spill(uint32_t at) const { return kernel.listing.declared.spills.contains((*this)[at].offset); }
  bool is_conversion(uint32_t at) const { return (*this)[at].opcode_class == ir::OpcodeClass::conversion; }
  bool is_double_work(uint32_t at) const {
    return is_conversion(at) ? facts[at].to_float_bits == 64 || facts[at].from_float_bits == 64
                             : (*this)[at].opcode_class == ir::OpcodeClass::fp64;
  }

  const profile::Kernel& kernel;
  const bool is_counted;
  std::vector<ir::ListedFacts> facts;
  std::vector<double> weights;
  std::vector<Indices> neighbours;  // accesses with which each lane moves neighbouring words one at a time
  bool has_unlaunched_lanes = false;

 private:
  double total_ = 0;
};

}  // namespace warpsight::analysis
