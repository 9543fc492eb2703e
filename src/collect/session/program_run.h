// Runs the user's program as if from their shell: with our streams, our terminal and its own signals.
#pragma once

#include <unistd.h>

#include <functional>
#include <string>
#include <vector>

#include "collect/session/signals.h"

namespace warpsight::session {

// For ending a program before its time.
struct Ending {
  std::function<bool()> is_due;
  std::function<void(int)> signal_others;
};

class RunningProgram {
 public:
  // `environment` holds NAME=VALUE additions.
  RunningProgram(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                 int input = STDIN_FILENO);

  // False if the program ended first.
  bool runs_until(const std::function<bool()>& is_due) const;
  // Its status, as a shell reports it, or 0 if it had to be ended.
  int wait(const Ending* ending = nullptr);
  // After `wait`: the signal that ended it, if that was not ours, or 0.
  int fatal_signal() const { return fatal_signal_; }

 private:
  bool end_when_due(const Ending& ending) const;

  std::optional<Forwarding> forwarding_;
  pid_t id_ = 0;
  int fatal_signal_ = 0;
};

inline int run_program(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                       const Ending* ending = nullptr) {
  return RunningProgram(command, environment).wait(ending);
}

}  // namespace warpsight::session
