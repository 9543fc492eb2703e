// From a cubin's functions to the model's kernels.
#pragma once

#include <functional>

#include "profile/profile.h"
#include "profile/user_code.h"
#include "target/nvidia/sass/program.h"

namespace warpsight::load {

// A short, stable name for whatever `identity` spells out.
std::string kernel_id(std::string_view identity);

// Identity and resources, which need no disassembly. `arch` may say more than the cubin does.
profile::Kernel describe_kernel(const binary::Cubin& cubin, const binary::Function& function, device::Arch arch);

struct ListingJob {
  const binary::Cubin* cubin;
  binary::Function function;
  profile::Kernel* kernel;
  std::string failure;  // why it got no listing
};

// Gives each job's kernel its instructions, loops and source lines, on all cores. `then` is called for each that
// got them, from any thread.
void add_listings(std::vector<ListingJob>& jobs, const sass::Disassembler& disassembler,
                  const std::function<void(size_t job, const sass::Program&)>& then = {});

// The same for one kernel that is decoded already, without its PTX and declarations.
void add_listing(const sass::Program& program, const binary::Cubin& cubin, profile::Kernel& kernel);

// Reads the source files that the kernels name, and notes what is missing for source lines.
void add_sources(profile::Profile& profile, const profile::UserCode& user_code);

}  // namespace warpsight::load
