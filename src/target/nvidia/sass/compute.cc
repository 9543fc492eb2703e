// One lane's arithmetic, for target/nvidia/sass/operation.h.
#include <bit>
#include <cmath>

#include "target/nvidia/sass/operation.h"

namespace warpsight::sass {
namespace {

constexpr uint64_t low_word = 0xffffffff;

class Lane {
 public:
  Lane(const Operation& operation, const LaneInputs& inputs) : operation_(operation), inputs_(inputs) {}

  // A negated word is its complement plus one, in more than 32 bits, so that the carries come out right.
  uint64_t term(size_t index) const {
    const Source& source = operation_.sources[index];
    const uint64_t mask = source.wide ? ~uint64_t{0} : low_word;
    const uint64_t bits = inputs_.sources[index];
    return source.negated || source.inverted ? (~bits & mask) + (source.negated ? 1 : 0) : bits & mask;
  }
  uint32_t word(size_t index) const { return term(index); }
  __int128_t number(size_t index) const {
    if (!operation_.is_signed) return operation_.sources[index].wide ? term(index) : word(index);
    return operation_.sources[index].wide ? static_cast<int64_t>(term(index)) : static_cast<int32_t>(term(index));
  }
  uint64_t carry_in() const {
    return operation_.extended ? uint64_t{inputs_.predicates[0]} + uint64_t{inputs_.predicates[1]} : 0;
  }
  static LaneResults with_carries(uint64_t sum) { return {sum, {sum >> 32 != 0, sum >> 33 != 0}}; }

  LaneResults multiply() const {
    const auto product = static_cast<uint64_t>(number(0) * number(1));
    if (operation_.wide) return {product + term(2) + carry_in(), {product + term(2) < product}};
    if (operation_.high) return {((product + term(2)) >> 32) + carry_in(), {product + term(2) < product}};
    return with_carries((product & low_word) + term(2) + carry_in());
  }

  LaneResults shift_add() const {
    const uint32_t shift = inputs_.sources[std::max<size_t>(operation_.source_count, 1) - 1] & 31;
    if (!operation_.high) return with_carries(uint64_t{word(0) << shift} + term(1) + carry_in());
    const uint64_t upper = operation_.sign_extends ? static_cast<int32_t>(word(0)) >> 31 : word(2);
    return with_carries(((upper << 32 | word(0)) << shift >> 32) + term(1) + carry_in());
  }

  uint64_t funnel_shift() const {
    const uint32_t bits = operation_.wide ? 64 : 32;
    const uint32_t shift = operation_.wraps ? word(1) % bits : std::min({word(1), bits, 63U});
    uint64_t both = uint64_t{word(2)} << 32 | word(0);
    both = operation_.left ? both << shift : operation_.is_signed ? static_cast<int64_t>(both) >> shift : both >> shift;
    return operation_.high ? both >> 32 : both & low_word;
  }

  static uint32_t look_up(uint32_t table, uint32_t a, uint32_t b, uint32_t c) {
    uint32_t result = 0;
    for (unsigned row = 0; row < 8; ++row) {
      if ((table >> row & 1) != 0)
        result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
    }
    return result;
  }

  LaneResults predicate_logic() const {
    const auto [a, b, c] = inputs_.predicates;
    return {0, {(look_up(word(0), a, b, c) & 1) != 0, (look_up(word(1), a, b, c) & 1) != 0}};
  }

  LaneResults compare() const {
    using enum Operation::Relation;
    const Operation::Relation relation = number(0) < number(1) ? less : number(0) > number(1) ? greater : equal;
    const bool holds = operation_.extended && relation == equal
                           ? inputs_.predicates[1]
                           : (operation_.relations & static_cast<uint8_t>(relation)) != 0;
    const auto joined = [&, other = inputs_.predicates[0]](bool own) {
      return operation_.combine == '&' ? own && other : operation_.combine == '|' ? own || other : own != other;
    };
    return {0, {joined(holds), joined(!holds)}};
  }

  __int128_t extreme(__int128_t a, __int128_t b) const {
    return inputs_.predicates[0] ? std::min(a, b) : std::max(a, b);
  }

  uint64_t add_extreme() const {
    const uint32_t sum = word(0) + word(1);
    return extreme(operation_.is_signed ? __int128_t{static_cast<int32_t>(sum)} : __int128_t{sum}, number(2));
  }

  uint32_t permute() const {
    const uint64_t bytes = uint64_t{word(2)} << 32 | word(0);
    uint32_t result = 0;
    for (unsigned place = 0; place < 4; ++place) {
      const uint32_t choice = word(1) >> (4 * place);
      const uint32_t byte = bytes >> (8 * (choice & 7)) & 0xff;
      result |= ((choice & 8) == 0 ? byte : byte >= 0x80 ? 0xff : 0) << (8 * place);
    }
    return result;
  }

  uint32_t extend() const {
    const uint32_t spare = 32 - std::min(word(1), 32U);
    if (spare == 32) return 0;
    return operation_.is_signed ? static_cast<int32_t>(word(0) << spare) >> spare : word(0) << spare >> spare;
  }

  uint32_t to_float_upward() const {
    const auto exact = static_cast<double>(static_cast<int64_t>(number(0)));
    const auto near = static_cast<float>(exact);
    return std::bit_cast<uint32_t>(near < exact ? std::nextafter(near, INFINITY) : near);
  }

  uint32_t to_unsigned() const {
    const double real = std::bit_cast<float>(word(0));
    return real > 0 ? static_cast<uint32_t>(std::min<double>(real, low_word)) : 0;
  }

 private:
  const Operation& operation_;
  const LaneInputs& inputs_;
};

}  // namespace

LaneResults compute(const Operation& operation, const LaneInputs& inputs) {
  const Lane lane(operation, inputs);
  switch (operation.function) {
    case Function::move: return {lane.term(0)};
    case Function::add: return Lane::with_carries(lane.term(0) + lane.term(1) + lane.term(2) + lane.carry_in());
    case Function::multiply: return lane.multiply();
    case Function::shift_add: return lane.shift_add();
    case Function::funnel_shift: return {lane.funnel_shift()};
    case Function::logic: {
      const uint32_t bits = Lane::look_up(lane.word(3), lane.word(0), lane.word(1), lane.word(2));
      return {bits, {bits != 0 || inputs.predicates[0]}};
    }
    case Function::predicate_logic: return lane.predicate_logic();
    case Function::compare: return lane.compare();
    case Function::select: return {lane.term(inputs.predicates[0] ? 0 : 1)};
    case Function::extreme: {
      const __int128_t of_two = lane.extreme(lane.number(0), lane.number(1));
      return {static_cast<uint64_t>(operation.source_count == 3 ? lane.extreme(of_two, lane.number(2)) : of_two)};
    }
    case Function::add_extreme: return {lane.add_extreme()};
    case Function::absolute: return {static_cast<uint64_t>(std::max(lane.number(0), -lane.number(0)))};
    case Function::permute: return {lane.permute()};
    case Function::extend: return {lane.extend()};
    case Function::bit_mask:
      return {((uint64_t{1} << std::min(lane.word(1), 32U)) - 1) << std::min(lane.word(0), 32U) & low_word};
    case Function::count_bits: return {static_cast<uint64_t>(std::popcount(lane.word(0)))};
    case Function::leading_one: return {static_cast<uint32_t>(std::bit_width(lane.word(0)) - 1)};
    case Function::to_float: return {lane.to_float_upward()};
    case Function::reciprocal: return {std::bit_cast<uint32_t>(1 / std::bit_cast<float>(lane.word(0)))};
    case Function::to_integer: return {lane.to_unsigned()};
    default: return {};
  }
}

}  // namespace warpsight::sass
