// The two reports of Intel's instcount. Its lanes are those in which an instruction's guard held.
#pragma once

#include "formats/view.h"

namespace warpsight::formats {

// Each has the kernels that were counted, and it is an Error if there is none.
std::string instcount_text(const profile::Profile& profile, const View& view);
std::string instcount_json(const profile::Profile& profile, const View& view);

}  // namespace warpsight::formats
