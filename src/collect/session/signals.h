// The signals that would end warpsight. They are meant for the program, and warpsight must outlive it, to write what
// was measured.
#pragma once

#include <sys/types.h>

#include <array>
#include <csignal>

#include "base/companion.h"

namespace warpsight::session {

// While one exists, they go to the program. With no program running, the first stops nvdisasm and the like, so that the
// profile is written at once, and a later Ctrl-C ends warpsight.
class SignalShield {
 public:
  static constexpr std::array signals = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};

  SignalShield();
  SignalShield(const SignalShield&) = delete;
  ~SignalShield();

  // The last that asked for an end since the outermost shield was made, or 0.
  static int interruption();
  // Whether this process has been stopped and continued.
  static bool was_stopped();

 private:
  std::array<struct sigaction, signals.size()> before_{};
  struct sigaction continuing_before_{};
};

// Passes signals on to one program, and each only if it did not get it from the sender.
class Forwarding {
 public:
  Forwarding();
  Forwarding(const Forwarding&) = delete;
  ~Forwarding();

  // As soon as the program has been started.
  void begin(pid_t program);

 private:
  SignalShield shield_;
  Companion witness_;
};

// The process group that a program is to run in: the one that warpsight was started in.
pid_t program_group();

// When a rank fails, an MPI launcher sends SIGKILL to the others' process groups within a second. So this forks, and
// returns in a child that has left the group; the parent stands in for it, and exits with its status. Call it before
// any thread is started.
void leave_process_group();

}  // namespace warpsight::session
