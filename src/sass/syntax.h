// One line of nvdisasm's text, taken apart. Any text parses; what is not understood names no register.
#pragma once

#include <string_view>
#include <vector>

#include "sass/registers.h"

namespace warpsight::sass {

struct NamedRegister {
  const RegisterFile* file = nullptr;
  unsigned number = 0;       // the file's size for RZ, URZ, PT and UPT
  std::string_view suffix;   // ".64" in "R4.64"
  std::string_view bracket;  // "desc" for the UR4 in "desc[UR4][R2.64]"

  bool is_predicate() const { return file == &predicates || file == &uniform_predicates; }
};

struct Operand {
  std::string_view text;
  std::vector<NamedRegister> registers;
  bool in_brackets = false;

  bool is_predicate() const { return !registers.empty() && registers.front().is_predicate(); }
};

struct Syntax {
  Operand guard;  // empty if there is none
  std::string_view opcode;
  std::vector<std::string_view> modifiers;
  std::vector<Operand> operands;

  bool has(std::string_view modifier) const { return std::ranges::find(modifiers, modifier) != modifiers.end(); }
};

// The result points into `text`.
Syntax parse_instruction(std::string_view text);

}  // namespace warpsight::sass
