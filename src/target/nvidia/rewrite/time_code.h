// The probes that record times.
#pragma once

#include "target/nvidia/rewrite/placement.h"

namespace warpsight::rewrite {

// `probes` are all of a kind that records times.
Placement place_time_probes(const sass::Program& program, const sass::RegisterAnalysis& analysis,
                            const RegisterPool& pool, std::span<const Probe> probes, uint32_t registers);

}  // namespace warpsight::rewrite
