// nvdisasm's text to typed instructions.
#include <unordered_map>

#include "base/text.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::sass {
namespace {

template <class Value>
using Names = std::unordered_map<std::string_view, Value>;

template <class Value>
Value named(const Names<Value>& names, std::string_view name) {
  const auto found = names.find(name);
  return found == names.end() ? Value() : found->second;
}

const Names<Op> opcode_names = {
#define OPCODE(name, ...) {#name, Op::name},
#include "target/nvidia/sass/opcodes.def"
#undef OPCODE
};
#define WARPSIGHT_ENTRY(name) {&#name[#name[0] == 'n' ? 1 : 0], Mod::name},
const Names<Mod> modifier_names = {WARPSIGHT_MODIFIERS(WARPSIGHT_ENTRY)};
#undef WARPSIGHT_ENTRY

const Names<Special> special_names = {{"SRZ", Special::zero},           {"SR_CgaCtaId", Special::rank_in_cluster},
                                      {"SR_TID.X", Special::thread_x},  {"SR_TID.Y", Special::thread_y},
                                      {"SR_TID.Z", Special::thread_z},  {"SR_CTAID.X", Special::block_x},
                                      {"SR_CTAID.Y", Special::block_y}, {"SR_CTAID.Z", Special::block_z},
                                      {"SR_LANEID", Special::lane},     {"SR_LTMASK", Special::lanes_below}};

using Bracket = NamedRegister::Bracket;
const Names<Bracket> bracket_names = {{"desc", Bracket::desc},
                                      {"gdesc", Bracket::gdesc},
                                      {"idesc", Bracket::idesc},
                                      {"tmem", Bracket::tmem},
                                      {"cx", Bracket::cx}};

uint64_t hex_number(std::string_view text) { return leading_number(text.substr(2), 16).value_or(0); }

std::optional<NamedRegister> parse_register(std::string_view token) {
  const size_t dot = std::min(token.find('.'), token.size());
  std::string_view name = token.substr(0, dot);
  const bool is_uniform = name.starts_with('U');
  name.remove_prefix(is_uniform ? 1 : 0);
  NamedRegister one;
  if (name.starts_with('R')) one.file = is_uniform ? &uniform : &general;
  if (name.starts_with('P')) one.file = is_uniform ? &uniform_predicates : &predicates;
  if (one.file == nullptr) return std::nullopt;
  const std::optional<uint64_t> number = name == "RZ" || name == "PT" ? one.file->size : leading_number(name.substr(1));
  if (!number) return std::nullopt;
  one.number = std::min<uint64_t>(*number, one.file->size);
  const std::string_view suffix = token.substr(dot);
  one.has_suffix = !suffix.empty();
  one.is_pair = suffix.starts_with(".64");
  one.is_word = suffix.starts_with(".U32");
  one.is_packed = contains(suffix, ".F32x2");
  if (suffix.starts_with(".X")) one.scale = leading_number(suffix.substr(2)).value_or(1);
  return one;
}

void parse_registers(std::string_view text, Operand& operand) {
  for (Bracket bracket = Bracket::plain; !text.empty() && operand.register_count < operand.named.size();) {
    const size_t end = std::min(text.find_first_of("[]+-~!|@ "), text.size());
    if (std::optional<NamedRegister> one = parse_register(text.substr(0, end))) {
      one->bracket = bracket;
      operand.named.at(operand.register_count++) = *one;
    }
    if (text.substr(end).starts_with('[')) bracket = named(bracket_names, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

// As in "desc[UR4][R2.64+-0x10]", "c[0x0][0x210]", and "c[0x4][RZ]" for offset 0.
void parse_brackets(std::string_view text, Operand& operand) {
  const std::string_view last = text.substr(text.rfind('['));
  if (const size_t digits = last.find("0x"); digits != last.npos)
    operand.offset = static_cast<int32_t>(hex_number(last.substr(digits)) * (last[digits - 1] == '-' ? -1 : 1));
  const size_t start = text.find("c[0x");
  operand.kind = start == text.npos ? Operand::Kind::address : Operand::Kind::constant;
  if (start == text.npos) return;
  operand.bank = hex_number(text.substr(start + 2));
  operand.is_indexed = !last.starts_with("[0x") && !last.starts_with("[RZ]") && !last.starts_with("[URZ]");
}

Operand parse_operand(std::string_view text) {
  using enum Operand::Kind;
  Operand operand{.negated = text.starts_with('-'), .inverted = text.starts_with('~') || text.starts_with('!')};
  const std::string_view bare = text.substr(operand.negated ? 1 : 0);
  parse_registers(text, operand);
  if (contains(text, "[")) {
    parse_brackets(text, operand);
  } else if (contains(text, "`(")) {
    operand.kind = symbol;
  } else if (operand.register_count != 0) {
    return operand;
  } else if (bare.starts_with("0x")) {
    std::tie(operand.kind, operand.integer) = std::pair(integer, hex_number(bare));
  } else if (text.starts_with("SR")) {
    const bool is_clock = text.starts_with("SR_CLOCK") || text.starts_with("SR_GLOBALTIMER");
    std::tie(operand.kind, operand.special) =
        std::pair(special, is_clock ? Special::clock : named(special_names, text));
  } else if (text.starts_with("SB")) {
    std::tie(operand.kind, operand.integer) = std::pair(scoreboard, leading_number(text.substr(2)).value_or(0) % 8);
  } else if (text == "PR" || text == "UPR") {
    operand.kind = text == "PR" ? all_predicates : all_uniform_predicates;
  } else if (std::from_chars(text.data(), text.data() + text.size(), operand.real).ec == std::errc()) {
    operand.kind = real;
  }
  return operand;
}

// "16816" is 16 x 8 x 16, "884" is 8 x 8 x 4; newer opcodes write "64x128x16".
MatrixShape parse_shape(std::string_view modifier) {
  const auto number = [](std::string_view digits) { return leading_number(digits).value_or(0); };
  if (const std::vector<std::string_view> sizes = split(modifier, 'x'); sizes.size() == 3)
    return {number(sizes[0]), number(sizes[1]), number(sizes[2])};
  if (modifier.starts_with("168")) return {16, 8, number(modifier.substr(3))};
  return modifier.starts_with("88") ? MatrixShape{8, 8, number(modifier.substr(2))} : MatrixShape();
}

std::string_view take_until(char separator, std::string_view& text) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text = trim(text.substr(std::min(piece.size() + 1, text.size())));
  return piece;
}

}  // namespace

Instruction parse(std::string_view text) {
  Instruction instruction;
  text = trim(text);
  if (text.starts_with('@')) instruction.guard = parse_operand(take_until(' ', text).substr(1));
  std::string_view mnemonic = take_until(' ', text);
  instruction.opcode = named(opcode_names, take_until('.', mnemonic));
  while (!mnemonic.empty() && instruction.modifier_count < instruction.modifier_slots.size()) {
    const std::string_view modifier = take_until('.', mnemonic);
    instruction.modifier_slots.at(instruction.modifier_count++) = named(modifier_names, modifier);
    if (modifier.size() == 2 && modifier[1] == 'D') instruction.axes = leading_number(modifier).value_or(0);
    if (instruction.is(Op::LDTM, Op::STTM)) {
      const uint64_t repeats = modifier.starts_with('x') ? leading_number(modifier.substr(1)).value_or(1) : 1;
      const uint64_t words = modifier == "16dp256bit" ? 4 : modifier == "16dp128bit" ? 2 : 1;
      instruction.tensor_memory_registers =
          std::min<uint64_t>(instruction.tensor_memory_registers * std::min<uint64_t>(repeats, 128) * words, 128);
      instruction.is_for_half_the_lanes |= modifier.starts_with("16dp32bit");
    }
    if (instruction.has(product) && instruction.matrix.m == 0) instruction.matrix = parse_shape(modifier);
  }
  if (!text.empty()) instruction.operands.reserve(std::ranges::count(text, ',') + 1);
  while (!text.empty()) instruction.operands.push_back(parse_operand(trim(take_until(',', text))));
  return instruction;
}

std::string_view guard_text(std::string_view text) {
  return text.substr(0, text.starts_with('@') ? text.find(' ') : 0);
}

std::string_view mnemonic_text(std::string_view text) {
  text = trim(text.substr(guard_text(text).size()));
  return take_until(' ', text);
}

std::string_view opcode_text(std::string_view text) {
  text = mnemonic_text(text);
  return take_until('.', text);
}

std::string_view symbol_text(std::string_view text) {
  const size_t start = text.rfind("`(");
  text = start == text.npos ? "" : text.substr(start + 2);
  return text.substr(0, text.rfind(')'));
}

std::string with_target(std::string text, std::string_view target) {
  const size_t last_word = text.rfind(' ') + 1;
  if (last_word != 0 && text.compare(last_word, 2, "0x") == 0) text.replace(last_word, text.npos, target);
  return text;
}

std::string without_names(std::string_view text) {
  const auto is_word = [](unsigned char character) { return std::isalnum(character) != 0 || character == '_'; };
  const Instruction parsed = parse(text);
  const bool has_label = parsed.has(names_code) && (!parsed.is(Op::WARPSYNC) || parsed.operands.size() > 1);
  std::string plain;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::find_if_not(text.begin() + at, text.end(), is_word) - text.begin();
    if (end == at) {
      plain += text[at++];
      continue;
    }
    std::string_view word = text.substr(at, end - at);
    const std::string_view letters = word.substr(0, word.find_last_not_of("0123456789") + 1);
    const bool is_modifier = plain.ends_with('.');
    if (!is_modifier &&
        (letters == "R" || letters == "UR" || letters == "P" || letters == "UP" || letters == "B" || letters == "SB"))
      word = letters;
    if (has_label && word.starts_with("0x") && end == text.size()) word = "label";
    if (is_modifier && word == "reuse") {
      plain.pop_back();
    } else {
      plain += word;
    }
    at = end;
  }
  return plain;
}

}  // namespace warpsight::sass
