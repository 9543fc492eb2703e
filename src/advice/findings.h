// From the rules' claims to a kernel's findings: weighed, placed in the source, and ranked.
#pragma once

#include "advice/claim.h"

namespace warpsight::advice {

struct Rule {
  std::string_view name;
  std::string_view fires_on;
  Claims (*find)(const Analysis&);
  bool is_for_triton = true;  // false where Triton's compiler decides, and its user cannot
};

std::span<const Rule> rule_table();

// The most valuable first.
std::vector<profile::Finding> find_faults(const Analysis& analysis, const std::vector<std::string>& rules,
                                          const profile::UserCode& user_code);

}  // namespace warpsight::advice
