// The names and operands of SPIR-V's instructions, from the grammar files of SPIRV-Headers.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace warpsight::spirv {

struct OperandKind {
  enum class Form : uint8_t { id, text, number, choice, flags };
  Form form = Form::number;
  std::map<uint32_t, std::string> names;  // of a choice's values, or of flags
};

struct Opcode {
  std::string name;
  std::string group;  // such as "Arithmetic"
  bool has_type = false;
  bool has_result = false;
  std::vector<const OperandKind*> operands;  // after the result
  bool last_repeats = false;
};

// Null for one that is newer than the headers.
const Opcode* find_opcode(uint32_t number);
// Of the set "OpenCL.std", or a number where there is none.
std::string library_function_name(uint32_t number);

}  // namespace warpsight::spirv
