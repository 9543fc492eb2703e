// An OpenCL kernel's listing and counts, from the raw records to the Profile.
#pragma once

#include "collect/session/assemble.h"

namespace warpsight::session {

// What a process needs in its environment for the layer; nothing if this build has none.
std::vector<std::string> opencl_environment();
// Why a program that seems to have launched nothing may have done so all the same. Empty, or starts with "; ".
std::string hint_for_unseen_launches(const std::string& program);

// `counted` are the records of the same code in the run that had twins.
void add_opencl_results(const opencl::KernelRecord& code, std::span<const FunctionRecord* const> counted,
                        const Assembly& assembly, profile::Kernel& kernel, profile::Profile& profile);

}  // namespace warpsight::session
