#include "sass/syntax.h"

#include <optional>

#include "base/text.h"

namespace warpsight::sass {
namespace {

std::optional<NamedRegister> parse_register(std::string_view token) {
  const size_t dot = std::min(token.find('.'), token.size());
  std::string_view name = token.substr(0, dot);
  const bool is_uniform = name.starts_with('U');
  name.remove_prefix(is_uniform ? 1 : 0);
  NamedRegister named;
  named.suffix = token.substr(dot);
  if (name.starts_with('R')) named.file = is_uniform ? &uniform : &general;
  if (name.starts_with('P')) named.file = is_uniform ? &uniform_predicates : &predicates;
  if (named.file == nullptr) return std::nullopt;
  const std::optional<uint64_t> number =
      name == "RZ" || name == "PT" ? named.file->size : leading_number(name.substr(1));
  if (!number) return std::nullopt;
  named.number = std::min<uint64_t>(*number, named.file->size);
  return named;
}

Operand parse_operand(std::string_view text) {
  Operand operand{text, {}, contains(text, "[")};
  std::string_view previous;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("[]+-~!|@ "), text.size());
    if (std::optional<NamedRegister> named = parse_register(text.substr(0, end))) {
      named->bracket = previous;
      operand.registers.push_back(*named);
    }
    if (text.substr(end).starts_with('[')) previous = text.substr(0, end);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return operand;
}

std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find(' '));
  text = trim(text.substr(word.size()));
  return word;
}

}  // namespace

Syntax parse_instruction(std::string_view text) {
  Syntax syntax;
  text = trim(text);
  if (text.starts_with('@')) syntax.guard = parse_operand(take_word(text));
  syntax.modifiers = split(take_word(text), '.');
  syntax.opcode = syntax.modifiers.front();
  syntax.modifiers.erase(syntax.modifiers.begin());
  if (text.empty()) return syntax;
  for (const std::string_view operand : split(text, ',')) syntax.operands.push_back(parse_operand(trim(operand)));
  return syntax;
}

}  // namespace warpsight::sass
