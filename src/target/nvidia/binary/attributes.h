// The records of a cubin's .nv.info sections: a format byte, an id byte, then a 16-bit value or a sized payload.
#pragma once

#include <optional>
#include <vector>

#include "base/bytes.h"

namespace warpsight::binary {

// Ids, as cuobjdump names them after EIATTR_.
namespace attribute {
inline constexpr uint8_t max_threads = 0x05;
inline constexpr uint8_t parameter_bank = 0x0a;  // PARAM_CBANK
inline constexpr uint8_t externs = 0x0f;
inline constexpr uint8_t required_threads = 0x10;
inline constexpr uint8_t frame_size = 0x11;
inline constexpr uint8_t min_stack_size = 0x12;
inline constexpr uint8_t parameter = 0x17;  // KPARAM_INFO
inline constexpr uint8_t max_register_count = 0x1b;
inline constexpr uint8_t exit_offsets = 0x1c;
inline constexpr uint8_t max_stack_size = 0x23;
inline constexpr uint8_t register_count = 0x2f;
inline constexpr uint8_t indirect_branch_targets = 0x34;
inline constexpr uint8_t cuda_api_version = 0x37;
inline constexpr uint8_t large_parameter = 0x45;  // KPARAM_INFO_V2
inline constexpr uint8_t syscall_offsets = 0x46;
inline constexpr uint8_t barrier_count = 0x4c;  // NUM_BARRIERS
inline constexpr uint8_t annotations = 0x55;
}  // namespace attribute

struct Attribute {
  static constexpr uint8_t sized_format = 4;

  uint8_t format = 0;
  uint8_t id = 0;
  uint16_t value = 0;  // unused in the sized format
  Buffer payload;

  size_t word_count() const { return payload.size() / sizeof(uint32_t); }
  uint32_t word(size_t index) const { return read_at<uint32_t>(payload, index * sizeof(uint32_t)); }
  void set_word(size_t index, uint32_t word) { write_at(payload, index * sizeof word, word); }
};

std::vector<Attribute> read_attributes(Bytes section);
Buffer write_attributes(const std::vector<Attribute>& attributes);

// Which words of a function's attribute are offsets of its instructions. Nothing if that is not known.
std::optional<std::vector<size_t>> instruction_offset_words(const Attribute& attribute);

struct BranchTable {
  size_t branch_word = 0;  // where in the attribute the branch's offset is
  std::vector<uint32_t> targets;
};
std::vector<BranchTable> read_branch_tables(const Attribute& indirect_branch_targets);

// Offsets of the loads and stores that the compiler marked as spills.
std::vector<uint32_t> read_spill_offsets(const Attribute& annotations);

}  // namespace warpsight::binary
