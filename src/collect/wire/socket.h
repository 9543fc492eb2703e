// Messages over a Unix socket.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <memory>
#include <optional>

#include "collect/wire/codec.h"

namespace warpsight::wire {

inline constexpr size_t longest_socket_path = sizeof(sockaddr_un::sun_path) - 1;

inline sockaddr_un socket_address(const std::string& path) {
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, longest_socket_path);
  return address;
}

// Negative if nobody listens there.
inline int connect_to(const std::string& path) {
  const int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_un address = socket_address(path);
  if (connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return descriptor;
  close(descriptor);
  return -1;
}

// False if the other end is gone, which raises no SIGPIPE.
inline bool send_message(int descriptor, Message message) {
  return Encoder(message).write_pieces([&](std::span<const uint8_t> bytes) {
    while (!bytes.empty()) {
      const ssize_t size = TEMP_FAILURE_RETRY(send(descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL));
      if (size <= 0) return false;
      bytes = bytes.subspan(size);
    }
    return true;
  });
}

inline bool read_exactly(int descriptor, void* into, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(descriptor, static_cast<char*>(into) + done, size - done));
    if (got <= 0) return false;
    done += got;
  }
  return true;
}

// Nothing if the other end is gone, or the socket's timeout has passed.
inline std::optional<Message> receive_message(int descriptor) {
  uint32_t size = 0;
  if (!read_exactly(descriptor, &size, sizeof size)) return std::nullopt;
  if (size > max_message_bytes) throw std::runtime_error("a message is larger than 1 GiB");
  // Not cleared, since the sender waits meanwhile.
  const auto bytes = std::make_unique_for_overwrite<uint8_t[]>(size);  // NOLINT(*-avoid-c-arrays)
  if (!read_exactly(descriptor, bytes.get(), size)) return std::nullopt;
  return decode({bytes.get(), size});
}

}  // namespace warpsight::wire
