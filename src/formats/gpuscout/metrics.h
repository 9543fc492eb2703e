// GPUscout's metrics, from a kernel's hardware counters. They are of one launch.
#pragma once

#include "formats/json.h"

namespace warpsight::gpuscout {

// One whose counters the chip lacks is left out.
formats::Json metrics_of(const profile::Kernel& kernel);
// From the counters or, without those, from the counts.
std::optional<double> divergent_percent(const profile::Kernel& kernel);

}  // namespace warpsight::gpuscout
