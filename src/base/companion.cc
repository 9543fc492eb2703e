#include "base/companion.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/files.h"
#include "base/subprocess.h"

namespace warpsight {

Companion::Companion(const std::string& script, const std::string& argument, pid_t group) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = ends[0];
  const Descriptor its_end(ends[1]);
  const Child shell{.command = {"/bin/sh", "-c", script, "sh", argument},
                    .input = its_end.number(),
                    .output = its_end.number(),
                    .errors = Child::null_device,
                    .group = group};
  if (spawn(shell, id_) != 0) id_ = 0;
}

// A batch system sends its signals to every process of a job, whatever its group.
Companion Companion::on_death(const std::string& action, const std::string& argument) {
  return {"trap '' HUP INT QUIT TERM USR1 USR2; read -r _; " + action, argument, new_group};
}

Companion::~Companion() {
  if (id_ != 0) {
    kill(id_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
  }
  if (socket_ >= 0) close(socket_);
}

std::optional<char> Companion::ask(std::string_view line) const {
  constexpr int patience_ms = 2000;
  pollfd waiting{socket_, POLLIN, 0};
  char answer = 0;
  // An answer that came too late must not be taken for this one.
  while (recv(socket_, &answer, 1, MSG_DONTWAIT) > 0) {
  }
  const bool has_answered = send(socket_, line.data(), line.size(), MSG_NOSIGNAL) > 0 &&
                            TEMP_FAILURE_RETRY(poll(&waiting, 1, patience_ms)) > 0 && read(socket_, &answer, 1) == 1;
  return has_answered ? std::optional(answer) : std::nullopt;
}

}  // namespace warpsight
