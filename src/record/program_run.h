// Runs the user's program as if from their shell: with our streams, our terminal and its own signals.
#pragma once

#include <string>
#include <vector>

namespace warpsight::record {

// Its status, as a shell reports it. `environment` holds NAME=VALUE additions.
int run_program(const std::vector<std::string>& command, const std::vector<std::string>& environment);

}  // namespace warpsight::record
