// Runs the user's program as if from their shell: with our streams, our terminal and its own signals.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace warpsight::record {

// For ending a program before its time.
struct Ending {
  std::function<bool()> is_due;
  std::function<void(int)> signal_others;
};

// Its status, as a shell reports it, or 0 if it had to be ended. `environment` holds NAME=VALUE additions.
int run_program(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                const Ending* ending = nullptr);

}  // namespace warpsight::record
