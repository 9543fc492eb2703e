// What a rule says of a kernel, before it is weighed, placed in the source and ranked.
#pragma once

#include "analysis/analysis.h"
#include "analysis/facts/listing.h"
#include "analysis/language.h"
#include "analysis/program/claim.h"

namespace warpsight::analysis {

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
  bool is_root = false;      // what other rules find among its instructions follows from it
  double least_gain = 1;     // for a warning, where its fix asks for more than any
  double warning_share = 0;  // on a Listing: of the instructions issued
  rewrite::Patch patch;
};

using Claims = std::vector<Claim>;

// On a Listing, a smaller share of the instructions is not worth a note.
inline constexpr double least_listed_share = 0.01;

inline Claim claim_by_share(Indices instructions, double warns_from, std::string message, std::string fix,
                            std::map<std::string, double> metrics = {}) {
  return {.instructions = std::move(instructions),
          .message = std::move(message),
          .fix = std::move(fix),
          .metrics = std::move(metrics),
          .warning_share = warns_from};
}

// A rule runs wherever the facts that it has a function for exist.
struct Rule {
  unsigned place;  // in lists of the rules
  std::string_view name;
  std::string_view fires_on;
  Claims (*find)(const Analysis&) = nullptr;
  Claims (*find_in_listing)(const Listing&) = nullptr;
  ProgramClaims (*find_in_program)(const Replay&) = nullptr;
  bool is_for_triton = true;  // false where Triton's compiler decides, and its user cannot
};

// The build makes the list from the names of the files in rules/.
namespace rules {
#define RULE(name) extern const Rule name;
#include "rule_list.def"
#undef RULE
}  // namespace rules

}  // namespace warpsight::analysis
