#include "collect/agent/common/link.h"

#include <poll.h>

#include <fstream>
#include <utility>

#include "collect/wire/socket.h"

namespace warpsight::agent {
namespace {

// A recorder that is silent for this long is taken for dead, so that the program can go on.
constexpr uint32_t patience_ms = 180'000;
// The same for one that is stopped. Ctrl-Z stops the program too, so it never sees that for so long.
constexpr uint32_t patience_while_stopped_ms = 3000;

bool peer_is_stopped(int descriptor) {
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(peer.pid) + "/stat"), line);
  const size_t name_end = line.rfind(") ");
  return name_end != std::string::npos && line[name_end + 2] == 'T';
}

// False if the recorder is given up.
bool wait_for_recorder(int descriptor, short event, uint64_t longest_ms) {
  constexpr int tick_ms = 250;
  pollfd waiting{descriptor, event, 0};
  for (uint64_t waited_ms = 0, stopped_ms = 0; waited_ms < longest_ms && stopped_ms < patience_while_stopped_ms;) {
    const int ready = poll(&waiting, 1, tick_ms);
    if (ready > 0 || (ready < 0 && errno != EINTR)) return true;
    if (ready < 0) continue;
    waited_ms += tick_ms;
    stopped_ms = peer_is_stopped(descriptor) ? stopped_ms + tick_ms : 0;
  }
  return false;
}

bool send_patiently(int descriptor, std::span<const uint8_t> bytes) {
  while (!bytes.empty()) {
    const ssize_t size = send(descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (size < 0 && ((errno != EAGAIN && errno != EINTR) || !wait_for_recorder(descriptor, POLLOUT, patience_ms)))
      return false;
    if (size > 0) bytes = bytes.subspan(size);
  }
  return true;
}

}  // namespace

Link::Link(const std::string& socket_path) : descriptor_(wire::connect_to(socket_path)), open_(descriptor_ >= 0) {
  // For the rest of an answer that has begun.
  const timeval timeout{patience_ms / 1000, 0};
  if (open_) setsockopt(descriptor_, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
}

void Link::send(wire::Message message) {
  if (!open_) return;
  const wire::Encoder encoded(message);
  const auto write = [this](std::span<const uint8_t> piece) { return send_patiently(descriptor_, piece); };
  const std::lock_guard hold(sending_);
  if (open_ && !encoded.write_pieces(write)) open_ = false;
}

std::optional<wire::Message> Link::exchange(wire::Message question, uint32_t thinking_ms) {
  const std::lock_guard hold(asking_);
  send(std::move(question));
  if (!open_) return std::nullopt;
  std::optional<wire::Message> reply;
  if (wait_for_recorder(descriptor_, POLLIN, uint64_t{patience_ms} + thinking_ms))
    reply = wire::receive_message(descriptor_);
  if (!reply) open_ = false;
  return reply;
}

void Link::abandon() {
  open_ = false;
  close(std::exchange(descriptor_, -1));
}

}  // namespace warpsight::agent
