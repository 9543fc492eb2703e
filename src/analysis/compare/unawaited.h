// Work that a program's own clock does not see, because it runs on a stream that nobody waits for.
#pragma once

#include "profile/timeline.h"

namespace warpsight::compare {

// Of the kernels' time, from 0 to 1. It is 0 where the host's calls were not recorded.
double unawaited_share(const profile::Timeline& timeline);

}  // namespace warpsight::compare
