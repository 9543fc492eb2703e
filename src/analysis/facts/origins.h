// What each value can depend on. A value with no origin in the thread is the same throughout a block.
#pragma once

#include "analysis/facts/code.h"

namespace warpsight::analysis {

using Origins = uint16_t;

namespace origin {
inline constexpr Origins thread_x = 1 << 0;  // the lane's number too
inline constexpr Origins thread_y = 1 << 1;
inline constexpr Origins thread_z = 1 << 2;
inline constexpr Origins block_x = 1 << 3;
inline constexpr Origins block_y = 1 << 4;
inline constexpr Origins block_z = 1 << 5;
inline constexpr Origins block_shape = 1 << 6;
inline constexpr Origins argument = 1 << 7;  // the grid's size and __constant__ data too
inline constexpr Origins trip = 1 << 8;      // which time round a loop it is
inline constexpr Origins loaded = 1 << 9;
inline constexpr Origins opaque = 1 << 10;  // a load, or arithmetic that is not followed
inline constexpr Origins own = 1 << 11;     // it differs between threads whatever its inputs: an atomic's, a clock's

inline constexpr Origins rounded = 1 << 12;  // a floating-point number, turned into an integer

inline constexpr Origins thread = thread_x | thread_y | thread_z;
inline constexpr Origins block = block_x | block_y | block_z;
}  // namespace origin

// Where the driver puts a launch's own figures in constant bank 0.
struct LaunchConstants {
  explicit LaunchConstants(const Code& code);

  uint32_t block_shape = 0;  // three words, and then three for the grid
  uint32_t stack = 0;
  uint32_t parameters = 0;
  std::vector<uint32_t> parameter_offsets;

  // The parameter, from 0, that has this offset in it.
  std::optional<uint32_t> parameter_at(uint32_t offset) const;
  // 0 if it is not known.
  uint32_t size_of_parameter_at(uint32_t offset) const;
};

// The pointer that an address is an offset from.
struct Base {
  enum class Kind : uint8_t { none, parameter, variable, loaded, stack };

  Kind kind = Kind::none;
  uint32_t id = 0;  // the offset of the constant that holds it, or the instruction that loads it

  explicit operator bool() const { return kind != Kind::none; }
  friend auto operator<=>(const Base&, const Base&) = default;
};

// For each value.
std::vector<Origins> trace_origins(const Code& code, const LaunchConstants& constants);
// For each value, but only those that are `wanted` are worked out. All inputs of a wanted sum must be wanted.
std::vector<Base> trace_bases(const Code& code, const LaunchConstants& constants, const std::vector<bool>& wanted);

}  // namespace warpsight::analysis
