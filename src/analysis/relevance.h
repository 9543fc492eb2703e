// What is left of the kernels' findings once the whole program is in view. A warning must be in code that its reader
// can edit, and must save enough of the program to be worth their time.
#pragma once

#include "profile/user_code.h"

namespace warpsight::analysis {

// Leaves a library's kernel only notes on what its caller can change. In a library's kernel that has the user's code
// inlined, the findings on the user's lines stay. A library that is itself being inspected keeps all, and so does any
// kernel that is inspected `by_name`.
void withhold_advice_on_libraries(profile::Profile& profile, const profile::UserCode& user_code, bool by_name);

// Turns a warning into a note if its fix would save too little of the time of all the profile's kernels.
void weigh_against_program(profile::Profile& profile);

}  // namespace warpsight::analysis
