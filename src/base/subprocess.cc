#include "base/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/files.h"

namespace warpsight {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot make a pipe: {}", system_error_text());
    reading = Descriptor(ends[0]);
    writing = Descriptor(ends[1]);
  }
  Descriptor reading;
  Descriptor writing;
};

pid_t start(const std::vector<std::string>& command, const std::vector<std::string>& environment, const Pipe& output,
            const Pipe& errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output.writing.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.writing.number(), STDERR_FILENO);
  // A process group of its own, so that a Ctrl-C meant for the profiled program does not stop it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  errno = posix_spawnp(&child, command[0].c_str(), &actions, &attributes, pointer_array(command).data(),
                       pointer_array(environment_with(environment)).data());
  const std::string failure = errno == 0 ? "" : system_error_text();
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (!failure.empty()) throw Error("cannot run {}: {}", command[0], failure);
  return child;
}

// False at the end of the stream.
bool read_some(int descriptor, std::string& text) {
  std::array<char, 1 << 16> chunk;
  const ssize_t size = TEMP_FAILURE_RETRY(read(descriptor, chunk.data(), chunk.size()));
  if (size > 0) text.append(chunk.data(), size);
  return size > 0;
}

}  // namespace

Completed run_helper(const std::vector<std::string>& command, std::chrono::seconds deadline,
                     const std::vector<std::string>& environment) {
  using Clock = std::chrono::steady_clock;
  Pipe output;
  Pipe errors;
  const pid_t child = start(command, environment, output, errors);
  output.writing = Descriptor();
  errors.writing = Descriptor();

  Completed completed;
  std::array<pollfd, 2> streams{{{output.reading.number(), POLLIN, 0}, {errors.reading.number(), POLLIN, 0}}};
  const Clock::time_point end = Clock::now() + deadline;
  while (streams[0].fd >= 0 || streams[1].fd >= 0) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now()).count();
    if (left <= 0) {
      kill(-child, SIGKILL);
      waitpid(child, nullptr, 0);
      throw Error("{} did not finish in {} s", command[0], deadline.count());
    }
    if (poll(streams.data(), streams.size(), static_cast<int>(left)) <= 0) continue;
    if (streams[0].revents != 0 && !read_some(streams[0].fd, completed.output)) streams[0].fd = -1;
    if (streams[1].revents != 0 && !read_some(streams[1].fd, completed.errors)) streams[1].fd = -1;
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  completed.status = shell_status(status);
  return completed;
}

std::vector<std::string> environment_with(const std::vector<std::string>& additions) {
  std::vector<std::string> environment = additions;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('=') + 1);
    if (std::ranges::none_of(additions, [&](const std::string& added) { return added.starts_with(name); })) {
      environment.emplace_back(variable);
    }
  }
  return environment;
}

std::vector<char*> pointer_array(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](auto& text) { return const_cast<char*>(text.c_str()); });
  return pointers;
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace warpsight
