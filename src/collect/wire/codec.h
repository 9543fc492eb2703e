// Messages as bytes: a 32-bit size, a byte for the kind, then the fields. Lists and strings start with a count.
#pragma once

#include <cstring>
#include <span>
#include <stdexcept>

#include "collect/wire/messages.h"

namespace warpsight::wire {

inline constexpr uint32_t max_message_bytes = uint32_t{1} << 30;

template <class T>
concept Record = requires(T& value) { value.fields(); };
template <class T>
concept List = requires(T& value) { value.resize(0); };

// Long lists of bytes are not copied, so what is put must outlive it.
class Encoder {
 public:
  Encoder() = default;
  // With its size in front.
  explicit Encoder(Message& message) : bytes_(sizeof(uint32_t) + 1) {
    bytes_.back() = message.index();
    std::visit([this](auto& body) { this->put(body); }, message);
    size_t total = bytes_.size();
    for (const auto& [at, list] : long_lists_) total += list.size();
    if (total > max_message_bytes) throw std::runtime_error("a message is larger than 1 GiB");
    const uint32_t size = total - sizeof(uint32_t);
    std::memcpy(bytes_.data(), &size, sizeof size);
  }

  // Gives `write` the bytes in order, until it returns false.
  bool write_pieces(const auto& write) const {
    const std::span<const uint8_t> own = bytes_;
    size_t done = 0;
    for (const auto& [at, list] : long_lists_) {
      if (!write(own.subspan(done, at - done)) || !write(list)) return false;
      done = at;
    }
    return write(own.subspan(done));
  }

  Blob joined() const {
    Blob all;
    write_pieces([&](std::span<const uint8_t> piece) {
      all.insert(all.end(), piece.begin(), piece.end());
      return true;
    });
    return all;
  }

  template <class T>
  void put(T& value) {
    if constexpr (Record<T>) {
      std::apply([this](auto&... field) { (this->put(field), ...); }, value.fields());
    } else if constexpr (List<T>) {
      auto count = static_cast<uint32_t>(value.size());
      put(count);
      if constexpr (sizeof(typename T::value_type) == 1) {
        put_bytes({reinterpret_cast<const uint8_t*>(value.data()), value.size()});
      } else {
        for (auto& element : value) put(element);
      }
    } else {
      bytes_.resize(bytes_.size() + sizeof value);
      std::memcpy(&bytes_[bytes_.size() - sizeof value], &value, sizeof value);
    }
  }

 private:
  static constexpr size_t fewest_in_a_long_list = 1 << 16;

  void put_bytes(std::span<const uint8_t> list) {
    if (list.size() < fewest_in_a_long_list) {
      bytes_.insert(bytes_.end(), list.begin(), list.end());
    } else {
      long_lists_.emplace_back(bytes_.size(), list);
    }
  }

  Blob bytes_;
  std::vector<std::pair<size_t, std::span<const uint8_t>>> long_lists_;  // each with its place among those
};

class Decoder {
 public:
  explicit Decoder(std::span<const uint8_t> bytes) : rest_(bytes) {}

  template <class T>
  void get(T& value) {
    if constexpr (Record<T>) {
      std::apply([this](auto&... field) { (this->get(field), ...); }, value.fields());
    } else if constexpr (List<T>) {
      uint32_t count = 0;
      get(count);
      if constexpr (sizeof(typename T::value_type) == 1) {
        const std::span<const uint8_t> elements = take(count);
        value.assign(elements.begin(), elements.end());
      } else {
        while (value.size() < count) get(value.emplace_back());
      }
    } else if constexpr (std::is_same_v<T, bool>) {
      value = take(1)[0] != 0;
    } else {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    }
  }

 private:
  std::span<const uint8_t> take(size_t size) {
    if (size > rest_.size()) throw std::runtime_error("a message is cut short");
    const std::span<const uint8_t> taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  std::span<const uint8_t> rest_;
};

// The message is not changed.
inline Blob encode(Message& message) { return Encoder(message).joined(); }

template <size_t... kinds>
Message empty_message(uint8_t kind, std::index_sequence<kinds...> /*all*/) {
  Message message;
  if (!((kind == kinds && (message.emplace<kinds>(), true)) || ...))
    throw std::runtime_error("a message is of no known kind");
  return message;
}

// `bytes` is what follows the size.
inline Message decode(std::span<const uint8_t> bytes) {
  Decoder decoder(bytes);
  uint8_t kind = 0;
  decoder.get(kind);
  Message message = empty_message(kind, std::make_index_sequence<std::variant_size_v<Message>>());
  std::visit([&](auto& body) { decoder.get(body); }, message);
  return message;
}

}  // namespace warpsight::wire
