#include "base/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

#include "base/files.h"

namespace warpsight {
namespace {

std::atomic<bool> helpers_are_cancelled = false;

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

// The null-terminated array that exec takes. It points into `strings`.
std::vector<char*> pointer_array(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](auto& text) { return const_cast<char*>(text.c_str()); });
  return pointers;
}

void redirect(posix_spawn_file_actions_t& actions, int stream, int source) {
  if (source == Child::null_device) {
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  } else if (source != Child::inherited) {
    posix_spawn_file_actions_adddup2(&actions, source, stream);
  }
}

// False at the end of the stream.
bool read_some(int descriptor, std::string& text) {
  std::array<char, 1 << 16> chunk;
  const ssize_t size = TEMP_FAILURE_RETRY(read(descriptor, chunk.data(), chunk.size()));
  if (size > 0) text.append(chunk.data(), size);
  return size > 0;
}

}  // namespace

int spawn(const Child& child, pid_t& id) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  redirect(actions, STDIN_FILENO, child.input);
  redirect(actions, STDOUT_FILENO, child.output);
  redirect(actions, STDERR_FILENO, child.errors);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (child.group) {
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    posix_spawnattr_setpgroup(&attributes, *child.group);
  }
  const int failure = posix_spawnp(&id, child.command[0].c_str(), &actions, &attributes,
                                   pointer_array(child.command).data(), pointer_array(child.environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  return failure;
}

Completed run_helper(const std::vector<std::string>& command, std::chrono::seconds deadline,
                     const std::vector<std::string>& environment, const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds tick{50};
  const auto interrupted = [&] { return Error("{} was interrupted", command[0]); };
  if (helpers_are_cancelled) throw interrupted();
  const Companion leader = Companion::on_death("kill -s KILL 0");
  Pipe output;
  Pipe errors;
  pid_t child = 0;
  // Not in our process group, so that a Ctrl-C meant for the profiled program does not stop it.
  const int failure = spawn({.command = command,
                             .environment = environment_with(environment),
                             .input = Child::null_device,
                             .output = output.writing.number(),
                             .errors = errors.writing.number(),
                             .group = leader.id()},
                            child);
  if (failure != 0) throw Error("cannot run {}: {}", command[0], std::generic_category().message(failure));
  output.writing = Descriptor();
  errors.writing = Descriptor();

  Completed completed;
  std::array<pollfd, 2> streams{{{output.reading.number(), POLLIN, 0}, {errors.reading.number(), POLLIN, 0}}};
  for (Clock::duration left = deadline;;) {
    const bool is_read = streams[0].fd < 0 && streams[1].fd < 0;
    if (int status = 0; is_read && waitpid(child, &status, WNOHANG) != 0) {
      completed.status = shell_status(status);
      return completed;
    }
    if (const bool is_late = left.count() <= 0; is_late || helpers_are_cancelled || stop.stop_requested()) {
      kill(-(leader.id() != 0 ? leader.id() : child), SIGKILL);
      // One that is stuck on a dead file system does not end even then.
      for (int tries = 0; tries < 100 && waitpid(child, nullptr, WNOHANG) == 0; ++tries) poll(nullptr, 0, 2);
      throw is_late ? Error("{} did not finish in {} s", command[0], deadline.count()) : interrupted();
    }
    const Clock::time_point before = Clock::now();
    if (poll(streams.data(), streams.size(), is_read ? 1 : static_cast<int>(tick.count())) > 0) {
      if (streams[0].revents != 0 && !read_some(streams[0].fd, completed.output)) streams[0].fd = -1;
      if (streams[1].revents != 0 && !read_some(streams[1].fd, completed.errors)) streams[1].fd = -1;
    }
    // Time for which this process was stopped, as by Ctrl-Z, is not the helper's fault.
    left -= std::min<Clock::duration>(Clock::now() - before, 2 * tick);
  }
}

bool cancel_helpers() { return helpers_are_cancelled.exchange(true); }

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

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace warpsight
