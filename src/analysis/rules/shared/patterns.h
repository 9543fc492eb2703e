// Patterns and phrases that more than one rule needs.
#pragma once

#include "analysis/claim.h"

namespace warpsight::analysis {

using Accesses = std::vector<const Access*>;

// Those that run and pass the test.
template <class Test>
Accesses accesses_where(const Analysis& analysis, const Test& test) {
  Accesses found;
  for (const Access& access : analysis.accesses) {
    if (analysis.runs(access.at) && test(access)) found.push_back(&access);
  }
  return found;
}
Indices running_instructions(const Analysis& analysis);
Indices instructions_of(const Accesses& accesses);
const Access& busiest_access(const Analysis& analysis, const Accesses& accesses);

// Accesses of one kind that, in every lane, cover a stretch of memory without gaps. Each list is in the order of its
// addresses, and has at least two.
std::vector<Accesses> adjacent_accesses(const Analysis& analysis, sass::Space space);
// Joins wasteful accesses that one change would mend: those of a line, and those with one stride in one array or loop.
std::vector<Accesses> by_cause(const Analysis& analysis, const Accesses& accesses);
// The measures that the rules on sectors and on banks share. `unit` is "sectors" or "wavefronts".
Claim claim_of_excess(const Analysis& analysis, const Accesses& accesses, const std::string& unit);

// Whether a local access is the compiler's saving of a register, and not a part of an array.
bool is_spill(const Analysis& analysis, const Access& access);
// Whether nothing that it is computed from changes in the loop, if memory does not.
bool is_invariant(const Analysis& analysis, uint32_t loop, const Access& access);
bool is_stored_to(const Analysis& analysis, Base base);
// These, and the arithmetic that serves only them: what would go if they went.
Indices with_their_feeders(const Analysis& analysis, const Indices& instructions);
bool has_integer(const sass::Instruction& native, uint64_t number);
// Empty unless it is a direct call of a routine that has a name.
std::string_view routine_called_by(const Code& code, uint32_t call);
// All that a direct call can run before it returns.
Indices instructions_called_by(const Code& code, uint32_t call);
bool any_in_loop(const Analysis& analysis, const Indices& instructions);

// Of the stall samples, those with one of these reasons, or any, that are blamed on these instructions. 0 without
// samples.
double share_of_samples(const Analysis& analysis, const Indices& causes,
                        std::initializer_list<std::string_view> reasons = {});
// A timed launch's cycles without that share, but no fewer than its busiest unit needs for what is then left.
std::optional<double> cycles_without(const Analysis& analysis, double share, const Cost& saved = {});

// "load", "store" or "atomic".
std::string_view noun_of(const Access& access);
// "each warp runs 96 loads" or, without counts, "a loop has 4 loads".
std::string how_often(const Analysis& analysis, const Indices& instructions, std::string_view noun);
// To three figures, without an exponent.
std::string figure(double number);
// The block shape, if it was assumed.
std::string assumed_block(const Analysis& analysis);

}  // namespace warpsight::analysis
