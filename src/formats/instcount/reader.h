// Reads what Intel's instcount prints, as text or as JSON, also with the program's own output around it.
#pragma once

#include "base/files.h"
#include "profile/profile.h"

namespace warpsight::instcount {

bool is_report(Bytes bytes);
profile::Profile read_report(const Path& path);

// Gives the counts of a report to the kernels of a binary that have the same names and code.
void join_report(const Path& path, profile::Profile& binary);

}  // namespace warpsight::instcount
