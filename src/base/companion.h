// A few lines of shell that run beside warpsight, for what it cannot do itself: clear up after it was killed, or tell
// whether a signal came to others too.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace warpsight {

class Companion {
 public:
  static constexpr pid_t new_group = 0;

  // The script's input comes from `ask`, and ends when this process does. One that cannot be started does nothing.
  Companion(const std::string& script, const std::string& argument, pid_t group);
  // Runs `action`, with `argument` as $1, if this process ends before the companion is destroyed.
  static Companion on_death(const std::string& action, const std::string& argument = "");
  Companion(const Companion&) = delete;
  ~Companion();

  pid_t id() const { return id_; }  // 0 if it was not started
  // Sends a line, and gives the one byte of the answer. Safe in a signal handler.
  std::optional<char> ask(std::string_view line) const;

 private:
  pid_t id_ = 0;
  int socket_ = -1;
};

}  // namespace warpsight
