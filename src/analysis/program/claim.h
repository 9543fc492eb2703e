// What a rule says of the steady steps, before it is weighed.
#pragma once

#include "analysis/program/replay.h"

namespace warpsight::analysis {

// One fix, for each framework. Where that is empty, CUDA's words serve.
struct HostFixes {
  std::string cuda;
  std::string pytorch;
  std::string jax;
  std::string cupy;
};

struct ProgramClaim {
  Edit edit;
  uint32_t caller = 0;  // whose line is named
  std::string message;
  HostFixes fixes;
  std::map<std::string, double> metrics;
  // Another fault can hide it, so it is also weighed with the others mended.
  bool may_be_hidden = false;
};
using ProgramClaims = std::vector<ProgramClaim>;

// Copies smaller than this cost their wait, and not their bytes.
inline constexpr uint64_t least_bulk_bytes = 256 << 10;

// The members on each line of the user's. `caller_of` gives a member's caller, or nothing to leave it out.
std::vector<std::vector<uint32_t>> by_host_line(const Events& events, const auto& members, const auto& caller_of) {
  std::map<uint32_t, std::vector<uint32_t>> lines;
  for (const uint32_t member : members) {
    if (const std::optional<uint32_t> caller = caller_of(member)) lines[events.line_of(*caller)].push_back(member);
  }
  const auto all = std::views::values(lines);
  return {all.begin(), all.end()};
}

// A caller on the line that has most weight.
uint32_t heaviest_caller(const Events& events, const std::map<uint32_t, double>& weights);
// The wait with which a framework ends a copy's call, if there is one.
std::optional<uint32_t> wait_after(const Events& events, uint32_t call);
std::string time_in_words(double ns);
std::string bytes_in_words(double bytes);

}  // namespace warpsight::analysis
