// Writes a copy of a module with some of its functions, no debug information, and new types, constants and code.
#pragma once

#include <set>

#include "target/spirv/module.h"

namespace warpsight::spirv {

void emit(Words& into, uint32_t opcode, const Words& operands);
Words words_of(std::string_view text);

class Editor {
 public:
  explicit Editor(const Module& module);

  Id new_id() { return bound_++; }
  // Each of these reuses what the module has.
  Id type(spv::Op opcode, const Words& operands);
  Id integer(uint32_t bits) { return type(spv::OpTypeInt, {bits, 0}); }
  Id pointer(spv::StorageClass space, Id to) { return type(spv::OpTypePointer, {space, to}); }
  Id constant(uint32_t bits, uint64_t value);
  Id built_in(spv::BuiltIn which, std::string_view name, Id type);
  void require(spv::Capability capability) { capabilities_.insert(capability); }
  void require_version(uint32_t version) { version_ = std::max(version_, version); }

  // Into `code`. The first returns the result.
  Id compute(spv::Op opcode, Id type, Words operands);
  void perform(uint32_t opcode, const Words& operands) { emit(code, opcode, operands); }
  void copy(const Instruction& instruction);

  // Makes a function of the module its only kernel. A `sub_group_size` of 0 leaves that as it is.
  void set_entry_point(const Instruction& original, std::string_view name, uint32_t sub_group_size);
  Buffer finish() const;

  Words code;  // the functions, declarations first

 private:
  Id intern(spv::Op opcode, Id type, const Words& operands);
  void add_entry_point(Words& into) const;
  void add_annotation(Words& into, const Instruction& one) const;
  bool is_kept(Id id) const;

  const Module& module_;
  Id bound_;
  uint32_t version_;
  std::set<uint32_t> capabilities_;
  std::map<Words, Id> interned_;
  std::map<uint32_t, Id> built_ins_;
  std::set<Id> used_built_ins_;
  std::set<Id> copied_;
  Words annotations_;
  Words globals_;
  const Instruction* entry_point_ = nullptr;
  std::string entry_name_;
  uint32_t sub_group_size_ = 0;
};

}  // namespace warpsight::spirv
