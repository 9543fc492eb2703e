// From a Profile, measured or not, to advice on each of its kernels.
#pragma once

#include <functional>

#include "profile/user_code.h"
#include "target/nvidia/sass/program.h"

namespace warpsight::analysis {

struct RuleSummary {
  std::string_view name;
  std::string_view fires_on;
};
std::vector<RuleSummary> all_rules();

// The names of the rules to run: `only`, or all if that is empty, less `ignored`. An unknown name is an Error.
std::vector<std::string> choose_rules(const std::vector<std::string>& only, const std::vector<std::string>& ignored);

struct Request {
  std::vector<std::string> rules = choose_rules({}, {});
  profile::UserCode user_code;
  std::optional<std::array<uint32_t, 3>> block;  // where neither the binary nor a launch states it
  bool for_listing = false;                      // also what is uniform, and the prediction for each access
  std::function<bool(const std::string&)> wants_tool_rule = [](const std::string& /*rule*/) { return true; };
  bool chosen_by_name = false;           // so a library's kernels, if they were not run, get advice too
  std::optional<device::Tuning> tuning;  // in place of the chip's own, to fit them
};

// For a caller that has the kernel's code decoded anyway. advise() must follow, and then leaves this kernel be.
void advise_kernel(profile::Kernel& kernel, const sass::Program& program, const Request& request,
                   const profile::Device* device = nullptr, uint32_t stall_period = 0);

// Sets `advice` on each kernel that has its instructions, on all cores, and `rules` on the profile. Findings that a
// comment in the source silences are dropped.
void advise(profile::Profile& profile, const Request& request);

}  // namespace warpsight::analysis
