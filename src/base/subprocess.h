// Running helper programs, such as nvdisasm, with a deadline.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace warpsight {

struct Child {
  static constexpr int inherited = -1;
  static constexpr int null_device = -2;

  std::vector<std::string> command;
  std::vector<std::string> environment;  // all of it
  int input = inherited;
  int output = inherited;
  int errors = inherited;
  std::optional<pid_t> group;  // 0 for a new one; by default, ours
};

// Sets `id` and returns 0, or returns the number of the error.
int spawn(const Child& child, pid_t& id);

struct Completed {
  int status = 0;  // as a shell reports it: 128+N for a signal
  std::string output;
  std::string errors;
};

// Runs `command` with no input and collects what it prints. `environment` holds NAME=VALUE additions.
// Failing to start, missing the deadline or being stopped is an Error. Neither it nor its children outlive this
// process.
Completed run_helper(const std::vector<std::string>& command, std::chrono::seconds deadline,
                     const std::vector<std::string>& environment = {}, const std::stop_token& stop = {});
// Stops all that run, and any later one. Safe in a signal handler. Returns whether that had been done before.
bool cancel_helpers();

// This process's environment, with NAME=VALUE `additions` in place of variables of the same name.
std::vector<std::string> environment_with(const std::vector<std::string>& additions);
int shell_status(int wait_status);
// Empty if unset.
std::string environment_variable(const char* name);

}  // namespace warpsight
