#include "target/intel/syntax.h"

#include "base/text.h"

namespace warpsight::xe {
namespace {

constexpr uint64_t shared_memory_surface = 0xfe;

bool is_among(std::string_view word, std::string_view words) { return contains(words, fmt::format(" {} ", word)); }

uint32_t number_after(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark);
  return at == std::string_view::npos ? 0 : leading_number(text.substr(at + mark.size())).value_or(0);
}

ir::OpcodeClass class_of_send(const Syntax& send) {
  using enum ir::OpcodeClass;
  const Message message = send.message();
  if (message.kind == Message::Kind::atomic) return atomic;
  if (message.kind != Message::Kind::other)
    return message.space == "global" ? global_memory : message.space == "shared" ? shared_memory : local_memory;
  if (contains(send.comment, "fence") || contains(send.comment, "barrier")) return synchronization;
  return send.ends_thread ? control : contains(send.comment, "sampl") ? texture : other;
}

}  // namespace

std::string tidied(std::string_view text) {
  std::string result(trim(text));
  result.erase(std::ranges::unique(result, [](char left, char right) { return left == ' ' && right == ' '; }).begin(),
               result.end());
  return result;
}

std::string_view Operand::type() const {
  const size_t colon = text.rfind(':');
  return colon == std::string_view::npos ? "" : text.substr(colon + 1);
}

uint32_t Operand::type_bytes() const {
  const std::string_view name = type();
  if (name == "df" || name.ends_with('q')) return 8;
  if (name == "hf" || name == "bf" || name.ends_with('w')) return 2;
  return name.ends_with('b') ? 1 : 4;
}

std::optional<int64_t> Operand::integer() const {
  const bool is_negative = text.starts_with('-');
  const std::string_view digits = text.substr(is_negative ? 1 : 0);
  const auto size = digits.starts_with("0x") ? leading_number(digits.substr(2), 16) : leading_number(digits);
  if (!size || is_float() || type().ends_with('v')) return std::nullopt;
  return static_cast<int64_t>(is_negative ? 0 - *size : *size);
}

std::optional<uint32_t> Operand::place(uint32_t register_bytes) const {
  const std::optional<uint64_t> number = text.starts_with('r') ? leading_number(text.substr(1)) : std::nullopt;
  if (!number) return std::nullopt;
  return *number * register_bytes + number_after(text, ".") * type_bytes();
}

uint32_t Operand::stride() const { return contains(text, "<") ? number_after(text, "<") : 1; }

Syntax::Syntax(std::string_view text) {
  if (const size_t slashes = text.find("//"); slashes != std::string_view::npos) {
    comment = text.substr(slashes + 2);
    text = text.substr(0, slashes);
  }
  for (std::string_view word : split(text, ' ')) {
    if (word.empty()) continue;
    if (word[0] == '{') {
      ends_thread = contains(word, "EOT");
    } else if (opcode.empty() && word[0] == '(') {
      is_predicated = contains(word, "f");
      ignores_mask = word.starts_with("(W");
    } else if (opcode.empty()) {
      opcode = word.substr(0, word.find('.'));
    } else if (word[0] == '(' && contains(word, "|M")) {
      std::tie(width, first_lane) = std::pair(number_after(word, "("), number_after(word, "|M"));
    } else if (word.starts_with("(sat)") || word.starts_with("(abs)") || word[0] != '(') {
      operands.push_back({word});
    }
  }
}

// IGA's comment is the only place where the message is spelled out, in one of two ways: "load.ugm.d32.a64" from
// DG2 on, and "untyped surface read with x" for the older ports.
Message Syntax::message() const {
  using Kind = Message::Kind;
  const auto says = [&](std::string_view word) { return contains(comment, word); };
  Message message{.registers_written = number_after(comment, "rd:"), .registers_stored = number_after(comment, "+")};
  if (!is_send() || says("fence") || says("sampl")) return message;
  if (says("; load") || says("read")) message.kind = Kind::load;
  if (says("; store") || says("write")) message.kind = Kind::store;
  if (says("atomic")) message.kind = Kind::atomic;
  const bool is_older_port = !says(".ugm") && !says(".slm") && !says(".tgm");
  const int64_t descriptor = operands.empty() ? 0 : operands.back().integer().value_or(0);
  const bool is_scratch = says("scratch") || says(".ss[");
  message.is_spill = is_scratch && (says("scratch") || (ignores_mask && says("t.a32")));
  message.space = is_scratch                                                                        ? "local"
                  : says(".slm") || (is_older_port && (descriptor & 0xff) == shared_memory_surface) ? "shared"
                                                                                                    : "global";
  message.is_one_word = width > 1 && (says(".d32.") || comment.ends_with("with x") || comment.ends_with(" 32b"));
  return message;
}

ir::OpcodeClass Syntax::opcode_class() const {
  using enum ir::OpcodeClass;
  if (is_send()) return class_of_send(*this);
  if (is_among(opcode, " jmpi goto join if else endif while break cont halt call calla ret brc brd ")) return control;
  if (opcode == "sync" || opcode == "wait") return synchronization;
  if (opcode == "math") return special_function;
  if (opcode.starts_with("dpas")) return tensor;
  if (opcode.starts_with("cmp")) return predicate;
  if (operands.size() < 2) return other;
  const Operand& to = operands[0];
  const Operand& from = operands[1];
  // A conversion has no opcode of its own.
  if (opcode == "mov" && to.type() != from.type() && (to.is_float() || from.is_float()) && contains(from.text, "<"))
    return conversion;
  if (is_among(opcode, " mov movi smov sel csel ")) return move;
  return !to.is_float() ? integer : to.type() == "df" ? fp64 : to.type() == "f" ? fp32 : fp16;
}

ir::ListedFacts facts_of(std::string_view text) {
  const Syntax syntax(text);
  const auto bits_of = [&](size_t operand) -> uint8_t {
    const std::string_view type = syntax.operands.size() < 2 ? "" : syntax.operands[operand].type();
    return type == "df" ? 64 : type == "f" ? 32 : 0;
  };
  return {.lanes = syntax.ignores_mask || syntax.is_predicated ? 0 : syntax.width,
          .is_scalar = syntax.width == 1,
          .to_float_bits = bits_of(0),
          .from_float_bits = bits_of(1),
          .is_global_atomic = syntax.opcode_class() == ir::OpcodeClass::atomic && syntax.message().space == "global",
          .is_in_scratch = syntax.opcode_class() == ir::OpcodeClass::local_memory};
}

}  // namespace warpsight::xe
