// One 128-bit instruction of sm_75 and later, and the fields that all instructions share.
#pragma once

#include <cstdint>

#include "base/error.h"
#include "target/nvidia/device/arch.h"

namespace warpsight::sass {

struct Field {
  unsigned first;
  unsigned width;
};

namespace field {
inline constexpr Field opcode{0, 12};
inline constexpr Field guard{12, 4};  // a predicate's number, plus 8 if negated
inline constexpr Field destination{16, 8};
inline constexpr Field source_a{24, 8};
inline constexpr Field source_b{32, 8};
inline constexpr Field immediate{32, 32};
inline constexpr Field address_offset{40, 24};
inline constexpr Field source_c{64, 8};
inline constexpr Field predicate_destination{81, 3};
inline constexpr Field predicate_source{87, 4};
// Nothing is interlocked: these say how long to wait before the next instruction, which of six scoreboards to
// raise until a result is written or the operands are read, and which to wait for.
inline constexpr Field stall{105, 4};
inline constexpr Field keep_warp{109, 1};
inline constexpr Field write_scoreboard{110, 3};
inline constexpr Field read_scoreboard{113, 3};
inline constexpr Field wait_mask{116, 6};
inline constexpr Field control{105, 17};  // those five together
inline constexpr Field reuse{122, 4};
}  // namespace field

inline constexpr unsigned scoreboard_count = 6;
inline constexpr unsigned no_scoreboard = 7;
inline constexpr unsigned always = 7;  // PT, as a guard or a predicate operand
inline constexpr unsigned negated = 8;

struct Word {
  uint64_t low = 0;
  uint64_t high = 0;

  uint64_t get(Field field) const { return static_cast<uint64_t>(whole() >> field.first) & mask(field); }
  Word& set(Field field, uint64_t value) {
    if (value > mask(field)) throw Error("{} does not fit in an instruction field of {} bits", value, field.width);
    const __uint128_t bits = (whole() & ~(__uint128_t{mask(field)} << field.first)) | __uint128_t{value} << field.first;
    low = static_cast<uint64_t>(bits);
    high = static_cast<uint64_t>(bits >> 64);
    return *this;
  }
  friend bool operator==(const Word&, const Word&) = default;

 private:
  __uint128_t whole() const { return __uint128_t{high} << 64 | low; }
  static uint64_t mask(Field field) { return ~uint64_t{0} >> (64 - field.width); }
};

// The fields of `field::control`, by name.
struct Schedule {
  Schedule() = default;
  explicit Schedule(uint32_t control)
      : stall(control & 15),
        write_scoreboard(control >> 5 & 7),
        read_scoreboard(control >> 8 & 7),
        wait_mask(control >> 11 & 63) {}

  uint8_t stall = 1;
  uint8_t write_scoreboard = no_scoreboard;
  uint8_t read_scoreboard = no_scoreboard;
  uint8_t wait_mask = 0;
};

// For an instruction that points at code: the distance in bytes from the instruction after it.
int64_t read_distance(Word word, device::Arch arch);
Word with_distance(Word word, device::Arch arch, int64_t distance);

}  // namespace warpsight::sass
