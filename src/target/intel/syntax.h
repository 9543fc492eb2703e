// An Xe instruction as IGA prints it, taken apart:
//
//   (W&f0.0) send.ugm (16|M0) r24 r20 null:0 0x0 0x08200580 {$7} // wr:4+0, rd:2; load.ugm.d32.a64
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/listed_facts.h"
#include "ir/opcode_class.h"

namespace warpsight::xe {

struct Operand {
  std::string_view text;

  // Such as "f" or "ud"; empty if it has none.
  std::string_view type() const;
  uint32_t type_bytes() const;
  bool is_float() const { return type().ends_with('f'); }
  std::optional<int64_t> integer() const;
  // Its first byte in the general registers.
  std::optional<uint32_t> place(uint32_t register_bytes) const;
  // The first number of its region: 0 if all lanes read the same element.
  uint32_t stride() const;
};

// What a send does with memory.
struct Message {
  enum class Kind : uint8_t { other, load, store, atomic };
  Kind kind = Kind::other;
  std::string_view space;  // in CUDA's words: "global", "shared" or "local"
  bool is_spill = false;
  bool is_one_word = false;  // each lane moves 4 bytes, at an address of its own
  uint32_t registers_written = 0;
  uint32_t registers_stored = 0;
};

// Points into the text.
struct Syntax {
  explicit Syntax(std::string_view text);

  bool is_predicated = false;
  bool ignores_mask = false;
  std::string_view opcode;  // without what follows its dot
  uint32_t width = 0;       // 0 if the text gives none
  uint32_t first_lane = 0;
  std::vector<Operand> operands;  // the destination first
  bool ends_thread = false;
  std::string_view comment;

  bool is_send() const { return opcode.starts_with("send"); }
  Message message() const;
  ir::OpcodeClass opcode_class() const;
};

ir::ListedFacts facts_of(std::string_view text);

// With single spaces.
std::string tidied(std::string_view text);

}  // namespace warpsight::xe
