// The agent's connection to the recorder. Once it breaks, nothing more is sent and no question is answered.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "collect/wire/messages.h"

namespace warpsight::agent {

class Link {
 public:
  explicit Link(const std::string& socket_path);

  bool is_open() const { return open_; }
  // Safe under the driver's locks: it never waits for a thread that is calling the driver.
  void send(wire::Message message);

  template <class Answer>
  std::optional<Answer> ask(wire::Message question, uint32_t thinking_ms = 0) {
    std::optional<wire::Message> reply = exchange(std::move(question), thinking_ms);
    Answer* answer = reply ? std::get_if<Answer>(&*reply) : nullptr;
    return answer != nullptr ? std::optional(std::move(*answer)) : std::nullopt;
  }

  // For a forked child, which must leave the connection to its parent.
  void abandon();

 private:
  std::optional<wire::Message> exchange(wire::Message question, uint32_t thinking_ms);

  int descriptor_;
  std::atomic<bool> open_;
  std::mutex sending_;
  std::mutex asking_;
};

}  // namespace warpsight::agent
