// Groups a kernel's launches into classes of like work, and finds the class that each set of counts belongs to.
//
// 1. Launches with the same shape and scalar arguments are a series. Their data may still differ, so a series is cut
//    into groups of like time, unless an echo has shown that no data steers the kernel.
// 2. A probed launch joins the group that it can be a slowed launch of. If there is none it forms its own, which has
//    only an upper bound for a time.
// 3. Groups of like shape and time are joined, since most scalars (a step's number, a factor) change no work. Groups
//    whose counts differ stay apart.
#pragma once

#include "collect/session/process_records.h"

namespace warpsight::session {

// Where some counts came from: a reading of a twin, or an echo.
struct CountSource {
  const FunctionRecord* record = nullptr;
  uint32_t reading = 0;
  const Echo* echo = nullptr;
  double issued_in_a_launch = 0;
};

struct Classes {
  std::vector<profile::LaunchClass> all;          // the one with most time first; without counts
  std::vector<std::optional<size_t>> of_sources;  // nothing for one whose launches are of several
};

// `timed` are of the same code, in different contexts or processes. The sources are of those or of `counted`, the same
// functions in a second run.
Classes classify(const profile::Kernel& kernel, const std::optional<device::Limits>& limits,
                 std::span<const FunctionRecord* const> timed, std::span<const FunctionRecord* const> counted,
                 std::span<const CountSource> sources);

// A carve-out that holds no block back is taken as the largest.
profile::Config config_of(const profile::Kernel& kernel, const std::optional<device::Limits>& limits,
                          const profile::Shape& shape, uint32_t static_shared_bytes, uint32_t carveout_bytes);

}  // namespace warpsight::session
