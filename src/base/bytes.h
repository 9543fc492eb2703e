// Checked access to bytes that came from a user's file. Every reader goes through these.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace warpsight {

using Bytes = std::span<const uint8_t>;
using Buffer = std::vector<uint8_t>;

inline Bytes slice(Bytes bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    throw Error("truncated or corrupt: {} bytes at offset {} do not fit in {}", size, offset, bytes.size());
  }
  return bytes.subspan(offset, size);
}

template <class T>
T read_at(Bytes bytes, uint64_t offset) {
  T value;
  std::memcpy(&value, slice(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

template <class T>
void write_at(Buffer& buffer, uint64_t offset, const T& value) {
  slice(buffer, offset, sizeof value);
  std::memcpy(buffer.data() + offset, &value, sizeof value);
}

template <class T>
Bytes bytes_of(const T& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

inline void append(Buffer& buffer, Bytes bytes) { buffer.insert(buffer.end(), bytes.begin(), bytes.end()); }

inline std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
inline Bytes as_bytes(std::string_view text) { return {reinterpret_cast<const uint8_t*>(text.data()), text.size()}; }

// The text from `offset` to the next NUL, or to the end.
inline std::string_view string_at(Bytes bytes, uint64_t offset) {
  slice(bytes, offset, 0);
  const std::string_view rest = as_text(bytes.subspan(offset));
  return rest.substr(0, rest.find('\0'));
}

constexpr uint64_t round_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

}  // namespace warpsight
