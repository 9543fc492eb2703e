// What a rule says of a kernel, before it is weighed, placed in the source and ranked.
#pragma once

#include "advice/analysis.h"
#include "advice/language.h"

namespace warpsight::advice {

// What it takes, without a run, for a claim to be a warning and not a note.
enum class Strength : uint8_t {
  remark,   // its fix may not be possible, so it stays a note even with a run, and has no estimate
  pattern,  // nothing: only a measurement can show that it matters
  likely,   // a clear gain in the model of the whole kernel
  proof,    // that, or a large share of the work of one unit, since the waste is certain and the caches are a guess
  hazard,   // it is about correctness, and always a warning
};

// For a fix that reshapes the kernel, or whose own cost is not known. A smaller gain is within the model's error.
inline constexpr double gain_worth_a_redesign = 1.25;

struct Claim {
  Indices instructions;
  Strength strength = Strength::pattern;
  Change change;
  std::string message;
  std::string fix;
  std::map<std::string, double> metrics;
  std::string depends_on;
  std::optional<uint32_t> anchor;  // the instruction whose line is named; by default the busiest line's
  std::string identity;            // tells it from the rule's other claims, however the code moves
  bool from_samples = false;       // its measured figures are sampled, and not counted
  bool about_correctness = false;
  double least_gain = 1;  // for a warning, where its fix asks for more than any
};

using Claims = std::vector<Claim>;

// One for each file of rules/.
Claims find_register_spills(const Analysis& analysis);
Claims find_local_arrays(const Analysis& analysis);
Claims find_missing_restrict(const Analysis& analysis);
Claims find_unvectorized_accesses(const Analysis& analysis);
Claims find_uncoalesced_accesses(const Analysis& analysis);
Claims find_bank_conflicts(const Analysis& analysis);
Claims find_wants_shared_memory(const Analysis& analysis);
Claims find_wants_texture(const Analysis& analysis);
Claims find_unpipelined_loads(const Analysis& analysis);
Claims find_hot_atomics(const Analysis& analysis);
Claims find_divergent_branches(const Analysis& analysis);
Claims find_type_conversions(const Analysis& analysis);
Claims find_accidental_fp64(const Analysis& analysis);
Claims find_integer_divisions(const Analysis& analysis);
Claims find_low_occupancy(const Analysis& analysis);
Claims find_partial_wave(const Analysis& analysis);
Claims find_deadlock_risks(const Analysis& analysis);

}  // namespace warpsight::advice
