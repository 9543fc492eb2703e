// One pass through the code follows what the first lane holds in each register, as a sum of unknown values and a
// constant. Two addresses with the same unknowns are a known distance apart. A loop's header forgets what the loop
// writes; other joins keep the last value, which can only cost a finding or give a harmless one.
#include "analysis/facts/xe_neighbours.h"

#include <numeric>

#include "base/text.h"
#include "target/intel/syntax.h"

namespace warpsight::xe {
namespace {

constexpr uint64_t word_bytes = 4;
constexpr size_t most_words = 4;
constexpr size_t most_terms = 16;

// Arithmetic wraps, as the registers' does.
struct Sum {
  std::map<uint32_t, uint64_t> terms;  // the factor of each unknown
  uint64_t constant = 0;

  Sum& add(const Sum& other, uint64_t factor = 1) {
    for (const auto& [unknown, own] : other.terms) terms[unknown] += own * factor;
    constant += other.constant * factor;
    return *this;
  }
};

class Tracker {
 public:
  explicit Tracker(uint32_t register_bytes) : register_bytes_(register_bytes) {}

  Sum read(Operand operand) {
    if (const std::optional<int64_t> number = operand.integer()) return {{}, static_cast<uint64_t>(*number)};
    const bool is_negated = operand.text.starts_with('-');
    operand.text.remove_prefix(is_negated ? 1 : 0);
    const std::optional<uint32_t> place = operand.place(register_bytes_);
    if (!place || operand.is_float()) return unknown(operand.stride() != 0);
    if (!values_.contains(*place)) values_[*place] = unknown(operand.stride() != 0);
    return Sum().add(values_[*place], is_negated ? -1 : 1);
  }

  void forget_result(const Syntax& syntax) {
    const std::optional<uint32_t> start =
        syntax.operands.empty() ? std::nullopt : syntax.operands[0].place(register_bytes_);
    if (!start) return;
    const uint32_t size =
        syntax.is_send() ? syntax.message().registers_written * register_bytes_ : syntax.operands[0].type_bytes();
    for (uint32_t lane = 0; lane < (syntax.is_send() ? 1 : std::min(syntax.width, 64U)); ++lane) {
      const uint32_t first = *start + lane * syntax.operands[0].stride() * size;
      if (first + size >= first) values_.erase(values_.lower_bound(first), values_.lower_bound(first + size));
    }
  }

  void follow(const Syntax& syntax) {
    const std::optional<Sum> result = compute(syntax);
    forget_result(syntax);
    if (result && result->terms.size() <= most_terms) values_[*syntax.operands[0].place(register_bytes_)] = *result;
  }

  // A distance that any two lanes' values are a multiple of apart; 0 if they are equal.
  uint64_t lane_step(const Sum& sum) const {
    uint64_t step = 0;
    for (const auto& [id, factor] : sum.terms)
      step = differs_by_lane_[id] ? std::gcd(step, std::min(factor, 0 - factor)) : step;
    return step;
  }

 private:
  Sum unknown(bool by_lane) {
    differs_by_lane_.push_back(by_lane);
    return {{{differs_by_lane_.size() - 1, 1}}};
  }

  std::optional<Sum> compute(const Syntax& syntax) {
    const std::vector<Operand>& operands = syntax.operands;
    const std::string_view opcode = syntax.opcode;
    if (syntax.is_predicated || operands.size() < 2 || !operands[0].place(register_bytes_)) return std::nullopt;
    Sum sum;
    if (opcode == "mov" || opcode == "add" || opcode == "addc" || opcode == "add3") {
      for (const Operand& operand : std::span(operands).subspan(1)) sum.add(read(operand));
      return sum;
    }
    const std::optional<int64_t> number = operands.size() == 3 ? operands[2].integer() : std::nullopt;
    if (!number) return std::nullopt;
    if (opcode == "shl") return sum.add(read(operands[1]), uint64_t{1} << (*number & 63));
    if (opcode == "mul" || opcode == "macl") return sum.add(read(operands[1]), *number);
    if (opcode != "or") return std::nullopt;
    // It adds, if those bits are known to be clear.
    sum = read(operands[1]);
    uint64_t used = sum.constant;
    for (const auto& [id, factor] : sum.terms) used |= factor | (0 - factor);
    return (used & *number) == 0 ? std::optional(sum.add({{}, static_cast<uint64_t>(*number)})) : std::nullopt;
  }

  uint32_t register_bytes_;
  std::map<uint32_t, Sum> values_;  // by their first byte
  std::vector<bool> differs_by_lane_;
};

// A listing does not say how large a register is, but the words of a send's lanes fill whole ones.
uint32_t register_bytes_of(std::span<const Syntax> code) {
  for (const Syntax& one : code) {
    const Message message = one.message();
    const uint32_t registers = std::max(message.registers_written, message.registers_stored);
    if (message.is_one_word && one.width >= 16 && registers != 0) return one.width * word_bytes / registers;
  }
  return 32;
}

bool is_inside(const profile::Kernel& kernel, std::optional<uint32_t> loop, uint32_t outer) {
  while (loop && *loop != outer) loop = kernel.listing.loops[*loop].parent;
  return loop.has_value();
}

// Newer GPUs add a constant to the address, which IGA shows as "[A+0x10]".
uint64_t added_offset(std::string_view comment) {
  const size_t at = comment.find("[A");
  if (at == std::string_view::npos || comment.size() < at + 6 || comment[at + 2] == ']') return 0;
  const uint64_t size = leading_number(comment.substr(at + 5), 16).value_or(0);
  return comment[at + 2] == '-' ? 0 - size : size;
}

}  // namespace

std::vector<std::vector<uint32_t>> find_neighbouring_accesses(const profile::Kernel& kernel) {
  std::vector<Syntax> code;
  code.reserve(kernel.listing.instructions.size());
  for (const profile::Instruction& instruction : kernel.listing.instructions) code.emplace_back(instruction.text);
  Tracker tracker(register_bytes_of(code));
  using Key = std::tuple<uint32_t, Message::Kind, std::string_view, std::map<uint32_t, uint64_t>>;
  std::map<Key, std::map<int64_t, uint32_t>> families;
  for (uint32_t index = 0; index < code.size(); ++index) {
    const profile::Instruction& instruction = kernel.listing.instructions[index];
    if (instruction.loop && kernel.listing.loops[*instruction.loop].header_offset == instruction.offset) {
      for (size_t other = 0; other < code.size(); ++other) {
        if (is_inside(kernel, kernel.listing.instructions[other].loop, *instruction.loop))
          tracker.forget_result(code[other]);
      }
    }
    const Syntax& one = code[index];
    const Message message = one.message();
    if (message.is_one_word && message.space == "global" && message.kind != Message::Kind::atomic &&
        one.first_lane == 0 && one.operands.size() > 2) {
      const Sum address = tracker.read(one.operands[1]);
      families[{instruction.block, message.kind, one.operands.back().text, address.terms}].emplace(
          address.constant + added_offset(one.comment), index);
    }
    tracker.follow(one);
  }
  std::vector<std::vector<uint32_t>> groups;
  for (const auto& [key, sends] : families) {
    // Where the next lane's word is the neighbour, as in a stencil, one wide send would gain nothing.
    const size_t room = std::min<uint64_t>(tracker.lane_step({std::get<3>(key)}) / word_bytes, most_words);
    std::optional<uint64_t> expected;
    for (const auto& [constant, index] : sends) {
      if (expected != constant || groups.back().size() >= room) groups.emplace_back();
      groups.back().push_back(index);
      expected = constant + word_bytes;
    }
  }
  std::erase_if(groups, [](const auto& group) { return group.size() < 2; });
  return groups;
}

}  // namespace warpsight::xe
