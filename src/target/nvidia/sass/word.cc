// Distances are in units of 4 bytes. From sm_90 on, their low 8 bits are apart from the rest, except in BSSY.
#include "target/nvidia/sass/word.h"

namespace warpsight::sass {
namespace {

constexpr uint64_t bssy = 0x945;
constexpr Field bssy_distance{34, 30};
constexpr Field distance_main{34, 48};
constexpr Field distance_low{16, 8};

int64_t get_signed(Word word, Field field) {
  const unsigned unused = 64 - field.width;
  return static_cast<int64_t>(word.get(field) << unused) >> unused;
}

Word set_signed(Word word, Field field, int64_t value) {
  return word.set(field, static_cast<uint64_t>(value) & ((uint64_t{1} << field.width) - 1));
}

}  // namespace

int64_t read_distance(Word word, device::Arch arch) {
  if (word.get(field::opcode) == bssy) return 4 * get_signed(word, bssy_distance);
  if (arch.sm < 90) return 4 * get_signed(word, distance_main);
  return 4 * (get_signed(word, distance_main) * 256 + static_cast<int64_t>(word.get(distance_low)));
}

Word with_distance(Word word, device::Arch arch, int64_t distance) {
  const int64_t units = distance / 4;
  if (word.get(field::opcode) == bssy) return set_signed(word, bssy_distance, units);
  if (arch.sm < 90) return set_signed(word, distance_main, units);
  return set_signed(set_signed(word, distance_low, units), distance_main, units >> 8);
}

}  // namespace warpsight::sass
