#include "agent/link.h"

#include <utility>

#include "wire/socket.h"

namespace warpsight::agent {
namespace {

// A recorder that is silent for this long is taken for dead, so that the program can go on.
constexpr uint32_t patience_ms = 180'000;

void set_timeout(int descriptor, int option, uint64_t milliseconds) {
  const timeval timeout{static_cast<time_t>(milliseconds / 1000), 0};
  setsockopt(descriptor, SOL_SOCKET, option, &timeout, sizeof timeout);
}

}  // namespace

Link::Link(const std::string& socket_path) : descriptor_(wire::connect_to(socket_path)), open_(descriptor_ >= 0) {
  if (open_) set_timeout(descriptor_, SO_SNDTIMEO, patience_ms);
}

void Link::send(wire::Message message) {
  if (!open_) return;
  const std::lock_guard hold(sending_);
  if (open_ && !wire::send_message(descriptor_, std::move(message))) open_ = false;
}

std::optional<wire::Message> Link::exchange(wire::Message question, uint32_t thinking_ms) {
  const std::lock_guard hold(asking_);
  send(std::move(question));
  if (!open_) return std::nullopt;
  set_timeout(descriptor_, SO_RCVTIMEO, uint64_t{patience_ms} + thinking_ms);
  std::optional<wire::Message> reply = wire::receive_message(descriptor_);
  if (!reply) open_ = false;
  return reply;
}

void Link::abandon() {
  open_ = false;
  close(std::exchange(descriptor_, -1));
}

}  // namespace warpsight::agent
