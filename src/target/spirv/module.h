// A SPIR-V module, cut into instructions and functions. Instructions that are newer than the grammar are carried along.
#pragma once

#include <map>
#include <optional>
#include <spirv/unified1/spirv.hpp>
#include <string>
#include <unordered_map>

#include "base/bytes.h"

namespace warpsight::spirv {

using Id = uint32_t;
using Words = std::vector<uint32_t>;

inline constexpr size_t header_words = 5;
inline constexpr size_t most_module_bytes = size_t{512} << 20;

bool is_spirv(Bytes bytes);

struct Instruction {
  std::span<const uint32_t> words;
  Id type = 0;  // each is 0 if it has none
  Id result = 0;

  uint32_t opcode() const { return words[0] & spv::OpCodeMask; }
  // An Error if the instruction is too short.
  uint32_t word(size_t index) const;
  std::string_view text(size_t first_word) const;
  size_t word_after_text(size_t first_word) const { return first_word + text(first_word).size() / 4 + 1; }
};

struct Function {
  Id id = 0;
  std::span<const Instruction> code;  // from OpFunction to OpFunctionEnd
  bool has_body = false;
};

class Module {
 public:
  explicit Module(Bytes bytes);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  uint32_t version() const { return words_[1]; }
  uint32_t generator() const { return words_[2]; }
  Id bound() const { return words_[3]; }
  std::span<const Instruction> instructions() const { return instructions_; }
  // All that comes before the first function.
  std::span<const Instruction> preamble() const { return instructions().first(preamble_size_); }
  const std::map<Id, Function>& functions() const { return functions_; }

  const Instruction* find(Id id) const;
  // An Error if there is none.
  const Instruction& definition(Id id) const;
  bool is_global(Id id) const { return &definition(id) < instructions_.data() + preamble_size_; }
  const Instruction* entry_point(std::string_view kernel) const;
  const Instruction* execution_mode(Id function, spv::ExecutionMode mode) const;
  const Instruction* decoration(Id target, spv::Decoration kind) const;
  // The name by which other modules know it, or empty.
  std::string_view linkage_name(Id id) const;
  // That, or else the one for debugging.
  std::string_view name(Id id) const;
  // The name of the set that an OpExtInst belongs to.
  std::string_view set_of(const Instruction& instruction) const { return definition(instruction.word(3)).text(2); }
  // Whether it only tells a debugger something.
  bool is_debug(const Instruction& instruction) const;

 private:
  void add(std::span<const uint32_t> words);
  void index();

  Words words_;
  std::vector<Instruction> instructions_;
  size_t preamble_size_ = 0;
  std::unordered_map<Id, uint32_t> definitions_;
  std::map<Id, Function> functions_;
  std::map<std::pair<Id, uint32_t>, const Instruction*> decorations_;
  std::unordered_map<Id, std::string_view> names_;
};

bool is_debug_set(std::string_view name);

}  // namespace warpsight::spirv
