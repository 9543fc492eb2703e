#include "target/spirv/grammar.h"

#include <nlohmann/json.hpp>

// The files are part of the program, so that SPIRV-Headers is needed only to build it.
asm(".pushsection .rodata\n"
    "warpsight_core_grammar: .incbin \"" SPIRV_GRAMMAR_FOLDER
    "/spirv.core.grammar.json\"\n.byte 0\n"
    "warpsight_library_grammar: .incbin \"" SPIRV_GRAMMAR_FOLDER
    "/extinst.opencl.std.100.grammar.json\"\n.byte 0\n"
    ".popsection");
extern "C" const char warpsight_core_grammar[], warpsight_library_grammar[];

namespace warpsight::spirv {
namespace {

class Grammar {
 public:
  static const Grammar& get() {
    static const Grammar grammar;
    return grammar;
  }

  std::map<uint32_t, Opcode> opcodes;
  std::map<uint32_t, std::string> library;

 private:
  using Json = nlohmann::json;

  Grammar() {
    const Json core = Json::parse(static_cast<const char*>(warpsight_core_grammar));
    for (const Json& kind : core["operand_kinds"]) add_kind(kind);
    for (const Json& instruction : core["instructions"]) add_opcode(instruction);
    const Json functions = Json::parse(static_cast<const char*>(warpsight_library_grammar));
    for (const Json& function : functions["instructions"]) library[function["opcode"]] = function["opname"];
  }

  void add_kind(const Json& description) {
    using Form = OperandKind::Form;
    const std::string name = description["kind"];
    const std::string category = description["category"];
    OperandKind& kind = kinds_[name];
    if (category == "Id" || name == "PairIdRefIdRef") kind.form = Form::id;
    if (name == "LiteralString") kind.form = Form::text;
    if (!description.contains("enumerants")) return;
    kind.form = category == "BitEnum" ? Form::flags : Form::choice;
    for (const Json& one : description["enumerants"]) {
      const Json& value = one["value"];
      kind.names.emplace(value.is_string() ? std::stoul(value.get<std::string>(), nullptr, 0) : value.get<uint32_t>(),
                         one["enumerant"]);
    }
  }

  void add_opcode(const Json& description) {
    Opcode opcode{description["opname"], description.value("class", "")};
    for (const Json& operand : description.value("operands", Json::array())) {
      const std::string kind = operand["kind"];
      opcode.has_type |= kind == "IdResultType";
      opcode.has_result |= kind == "IdResult";
      if (!kind.starts_with("IdResult")) opcode.operands.push_back(&kinds_.at(kind));
      opcode.last_repeats = operand.value("quantifier", "") == "*";
    }
    opcodes.emplace(description["opcode"], std::move(opcode));
  }

  std::map<std::string, OperandKind> kinds_;
};

}  // namespace

const Opcode* find_opcode(uint32_t number) {
  const auto found = Grammar::get().opcodes.find(number);
  return found == Grammar::get().opcodes.end() ? nullptr : &found->second;
}

std::string library_function_name(uint32_t number) {
  const auto found = Grammar::get().library.find(number);
  return found == Grammar::get().library.end() ? std::to_string(number) : found->second;
}

}  // namespace warpsight::spirv
