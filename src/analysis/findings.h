// From the rules' claims to a kernel's findings: weighed, placed in the source, and ranked.
#pragma once

#include "analysis/claim.h"

namespace warpsight::analysis {

inline constexpr double measured_warning_gain = 1.1;

std::span<const Rule> rule_table();

// The most valuable first.
std::vector<profile::Finding> find_faults(const Analysis& analysis, const std::vector<std::string>& rules,
                                          const profile::UserCode& user_code);
std::vector<profile::Finding> find_faults(const Listing& listing, const std::vector<std::string>& rules,
                                          const profile::UserCode& user_code);

}  // namespace warpsight::analysis
