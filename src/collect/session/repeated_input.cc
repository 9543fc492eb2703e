// Input is only looked at until the program has read it, so what it leaves is still there for the next command.
#include "collect/session/repeated_input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>

namespace warpsight::session {
namespace {

// False if it was stopped first.
bool wait_until_ready(int descriptor, short event, const std::stop_token& stop) {
  constexpr int pause_ms = 20;
  for (pollfd waiting{descriptor, event, 0}; !stop.stop_requested();) {
    if (poll(&waiting, 1, pause_ms) > 0) return true;
  }
  return false;
}

ssize_t copy_without_taking(mode_t kind, int to) {
  if (S_ISFIFO(kind)) return tee(STDIN_FILENO, to, PIPE_BUF, SPLICE_F_NONBLOCK);
  std::array<char, PIPE_BUF> bytes{};
  const ssize_t size = recv(STDIN_FILENO, bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT);
  return size <= 0 ? size : write(to, bytes.data(), size);
}

}  // namespace

RepeatedInput::RepeatedInput() {
  if (struct stat status{}; fstat(STDIN_FILENO, &status) == 0) kind_ = status.st_mode;
  if (S_ISREG(kind_)) start_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
}

int RepeatedInput::begin_run() {
  if (start_ >= 0) lseek(STDIN_FILENO, start_, SEEK_SET);
  if (!S_ISFIFO(kind_) && !S_ISSOCK(kind_)) return STDIN_FILENO;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot make a pipe: {}", system_error_text());
  programs_end_ = Descriptor(ends[0]);
  // A pipe of one page can be written to only when it is empty.
  fcntl(ends[1], F_SETPIPE_SZ, PIPE_BUF);
  feeder_ = std::jthread([this, to = ends[1]](const std::stop_token& stop) { pass_through(stop, Descriptor(to)); });
  return programs_end_.number();
}

void RepeatedInput::end_run() {
  feeder_ = {};
  programs_end_ = Descriptor();
}

void RepeatedInput::take(size_t size) {
  std::array<uint8_t, PIPE_BUF> bytes{};
  const ssize_t got = size == 0 ? 0 : TEMP_FAILURE_RETRY(read(STDIN_FILENO, bytes.data(), size));
  if (kept_.size() + size > most_bytes) is_whole_ = false;
  if (got > 0 && is_whole_) kept_.insert(kept_.end(), bytes.begin(), bytes.begin() + got);
}

void RepeatedInput::pass_through(const std::stop_token& stop, Descriptor to) {
  for (size_t sent = 0; sent < kept_.size() && wait_until_ready(to.number(), POLLOUT, stop);)
    sent += std::max<ssize_t>(write(to.number(), &kept_[sent], std::min<size_t>(kept_.size() - sent, PIPE_BUF)), 0);
  while (wait_until_ready(to.number(), POLLOUT, stop) && wait_until_ready(STDIN_FILENO, POLLIN, stop)) {
    const ssize_t offered = copy_without_taking(kind_, to.number());
    if (offered < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (offered <= 0) return;
    int unread = 0;
    if (!wait_until_ready(to.number(), POLLOUT, stop)) ioctl(programs_end_.number(), FIONREAD, &unread);
    take(std::max<ssize_t>(offered - unread, 0));
  }
}

}  // namespace warpsight::session
