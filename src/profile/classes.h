// A rate or a verdict joins figures of one class of launches only. These say when that can be done.
#pragma once

#include "profile/profile.h"

namespace warpsight::profile {

// Whether the counts in the kernel's own instructions are those of its first class.
bool has_counts_of_first_class(const Kernel& kernel);
// Why a class has no verdict. Empty if it has one, or if no counts were asked for.
std::string why_no_verdict(const Kernel& kernel, const LaunchClass& launches);
// Whether its time is all its own work's, and the counts in its instructions, if any, are of launches that took it.
bool has_time_to_go_by(const Kernel& kernel);
// Stalls are sampled for a kernel as a whole, so they are a class's only if that had most of the sampled time.
bool has_most_stalls(const Kernel& kernel, const LaunchClass& launches);
bool launches_kernels(const Kernel& kernel);

// The kernel as if it had had only these launches.
Kernel as_launched_in(const Kernel& kernel, const LaunchClass& launches);
// Puts these counts, or none, in the kernel's own instructions.
void take_counts(const Measured& measured, Kernel& kernel);

// Adds another process's classes to the like ones among `all`, and keeps those in order.
void add_classes(std::vector<LaunchClass> more, std::vector<LaunchClass>& all);
void add_access(const Access& more, Access& all);

}  // namespace warpsight::profile
