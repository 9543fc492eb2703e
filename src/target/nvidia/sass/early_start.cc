// It needs a regular file, so a pipe cannot hold it. A lease can: opening a leased file waits until the lease ends.
#include "target/nvidia/sass/early_start.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

namespace warpsight::sass {
namespace {

// The kernel ends a lease itself, by default after 45 s.
constexpr std::chrono::seconds longest_hold{30};

constexpr off_t decoy_bytes = 64;

Descriptor leased_file(const Path& path) {
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  // The signal that tells of another's open would otherwise end this process.
  const bool leased = fcntl(file.number(), F_SETSIG, SIGURG) == 0 && fcntl(file.number(), F_SETLEASE, F_WRLCK) == 0;
  return leased ? std::move(file) : Descriptor();
}

}  // namespace

// It opens its input twice: at once, to see that it is neither empty nor an ELF file, and then when it is ready.
EarlyStarts::Held::Held(std::vector<std::string> command, std::chrono::seconds deadline) {
  const Path path = folder_.path() / "code";
  Descriptor decoy = leased_file(path);
  if (ftruncate(decoy.number(), decoy_bytes) != 0) return;
  command.push_back(path);
  completed_ = std::async(std::launch::async, [command, deadline, stop = stop_.get_token()] {
    return run_helper(command, deadline, {}, stop);
  });
  input_ = std::async(std::launch::async, [path, completed = completed_, decoy = std::move(decoy)]() mutable {
    const Descriptor first = std::move(decoy);
    while (fcntl(first.number(), F_GETLEASE) == F_WRLCK &&
           completed.wait_for(std::chrono::milliseconds(2)) != std::future_status::ready) {
    }
    Descriptor second = leased_file(path.parent_path() / "next");
    std::filesystem::rename(path.parent_path() / "next", path);
    return second;
  });
}

bool EarlyStarts::Held::is_stale() const { return std::chrono::steady_clock::now() - started_ > longest_hold; }

std::optional<Completed> EarlyStarts::Held::finish(Bytes input, std::chrono::milliseconds patience) {
  if (!input_.valid() || input_.wait_for(patience) != std::future_status::ready) return std::nullopt;
  const bool written = write(input_.get().number(), input.data(), input.size()) == std::ssize(input);
  return written && completed_.wait_for(patience) == std::future_status::ready ? std::optional(completed_.get())
                                                                               : std::nullopt;
}

std::optional<Completed> EarlyStarts::run(const std::vector<std::string>& command, Bytes input,
                                          std::chrono::milliseconds patience) {
  std::list<Held> taken;
  {
    const std::lock_guard hold(mutex_);
    std::list<Held>& waiting = waiting_[command];
    waiting.remove_if([](const Held& held) { return held.is_stale(); });
    if (!waiting.empty()) taken.splice(taken.end(), waiting, waiting.begin());
    while (waiting.size() < count_) waiting.emplace_back(command, deadline_);
  }
  return taken.empty() ? std::nullopt : taken.front().finish(input, patience);
}

}  // namespace warpsight::sass
