// Where a run's wall time goes, and what to do about it.
#pragma once

#include "profile/profile.h"
#include "profile/user_code.h"

namespace warpsight::analysis {

// Sets `program`, if there is a timeline, and puts the kernels in the order of their time in the steady phases.
void explain_program(profile::Profile& profile, const std::vector<std::string>& rules,
                     const profile::UserCode& user_code);

}  // namespace warpsight::analysis
