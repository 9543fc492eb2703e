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

class Encoder {
 public:
  Blob bytes;

  template <class T>
  void put(T& value) {
    if constexpr (Record<T>) {
      std::apply([this](auto&... field) { (this->put(field), ...); }, value.fields());
    } else if constexpr (List<T>) {
      auto count = static_cast<uint32_t>(value.size());
      put(count);
      if constexpr (sizeof(typename T::value_type) == 1) {
        bytes.insert(bytes.end(), value.begin(), value.end());
      } else {
        for (auto& element : value) put(element);
      }
    } else {
      bytes.resize(bytes.size() + sizeof value);
      std::memcpy(&bytes[bytes.size() - sizeof value], &value, sizeof value);
    }
  }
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

// With its size in front. The message is not changed.
inline Blob encode(Message& message) {
  Encoder encoder{Blob(sizeof(uint32_t) + 1)};
  encoder.bytes.back() = message.index();
  std::visit([&](auto& body) { encoder.put(body); }, message);
  if (encoder.bytes.size() > max_message_bytes) throw std::runtime_error("a message is larger than 1 GiB");
  const uint32_t size = encoder.bytes.size() - sizeof(uint32_t);
  std::memcpy(encoder.bytes.data(), &size, sizeof size);
  return std::move(encoder.bytes);
}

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
