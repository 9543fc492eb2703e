#include "analysis/rules/shared/block_split.h"

#include <bit>

#include "base/text.h"

namespace warpsight::analysis {
namespace {

// A longer chain than this proves nothing, which keeps the search short and the stack shallow.
constexpr size_t most_values_in_a_proof = 400;
constexpr Origins of_one_thread = origin::thread | origin::own;

bool clears_a_few_bits(const Code& code, uint32_t at) {
  constexpr int fewest_kept = 24;
  return code.function(at) == sass::Function::logic &&
         std::ranges::any_of(std::span(code.operation(at).sources).first(3), [](const sass::Source& source) {
           return source.kind == sass::Source::Kind::immediate && std::popcount(source.number) >= fewest_kept;
         });
}

}  // namespace

const std::deque<WarpRun>& BlockSplit::runs() const {
  const WarpInputs& first = analysis_.warps.first().inputs();
  for (uint32_t warp = runs_.size(); warp < analysis_.warps.count(); ++warp)
    runs_.emplace_back(analysis_.slice, WarpInputs{first.block, first.grid, warp});
  return runs_;
}

std::vector<LaneMask> BlockSplit::threads_in(uint32_t block) const {
  std::vector<LaneMask> threads;
  for (const WarpRun& run : runs()) threads.push_back(run.lanes_in(block));
  return threads;
}

Split BlockSplit::split_in(const WarpRun& run, uint32_t at) const {
  const std::optional<sass::Condition>& condition = analysis_.slice.conditions[code_.block_of(at)];
  return code_[at].conditional && condition ? run.split(at, *condition) : run.split_by_guard(at);
}

std::vector<ValueId> BlockSplit::predicates_of(uint32_t at) const {
  std::vector<ValueId> predicates;
  for (const ir::Use& input : code_.values.uses_of(at)) {
    const bool decides = code_[at].conditional ? input.through >= sass::predicates.first
                                               : code_[at].guard && input.through == code_[at].guard->reg;
    if (decides) predicates.push_back(input.value);
  }
  return predicates;
}

// What a loop's variable holds on the first trip, if `seen_from` is inside that loop.
std::optional<ValueId> BlockSplit::on_entry(const ir::Value& merge, uint32_t seen_from) const {
  const std::optional<uint32_t> loop = code_.nest.loop_of[merge.at];
  if (!loop || code_.nest.loops[*loop].header != merge.at || !code_.is_in(*loop, seen_from)) return std::nullopt;
  std::optional<ValueId> entering;
  for (const ir::Use& input : code_.values.inputs(merge)) {
    if (code_.nest.contains(*loop, input.through)) continue;
    if (entering && entering != input.value) return std::nullopt;
    entering = input.value;
  }
  return entering;
}

bool BlockSplit::follows_from_index(uint32_t at) const {
  // Where the shape is a guess there may be only one row, which matters unless the index is counted through the rows.
  constexpr Origins through_rows = origin::thread_x | origin::block_shape;
  const bool rows_are_sure =
      !analysis_.warps.block_is_assumed() || (analysis_.slice.origins_of_inputs(at) & through_rows) == through_rows;
  const Origins unknown = origin::argument | origin::block | origin::opaque | origin::own |
                          (rows_are_sure ? 0 : origin::thread_y | origin::thread_z);
  std::vector<ValueId> met = predicates_of(at);
  const auto follow = [&](ValueId id) {
    if (std::ranges::count(met, id) == 0) met.push_back(id);
  };
  for (size_t next = 0; next < met.size(); ++next) {
    const ir::Value& value = code_.values[met[next]];
    if (value.kind == ir::Value::Kind::unset || met.size() > most_values_in_a_proof ||
        (analysis_.slice.origins[met[next]] & unknown) != 0)
      return false;
    if (value.kind != ir::Value::Kind::phi) {
      for (const ir::Use& input : code_.values.inputs(value)) follow(input.value);
    } else if (const std::optional<ValueId> entering = on_entry(value, at)) {
      follow(*entering);
    } else {
      return false;
    }
  }
  return true;
}

bool BlockSplit::is_own_data(ValueId id, uint32_t seen_from, std::map<ValueId, bool>& known) const {
  if ((analysis_.slice.origins[id] & origin::loaded) == 0 || known.size() > most_values_in_a_proof) return false;
  const auto [entry, is_new] = known.try_emplace(id, false);
  if (!is_new) return entry->second;
  const ir::Value& value = code_.values[id];
  const auto is_own = [&](const ir::Use& input) { return is_own_data(input.value, seen_from, known); };
  const std::span<const ir::Use> inputs = code_.values.inputs(value);
  if (value.kind == ir::Value::Kind::phi) {
    if (const std::optional<ValueId> entering = on_entry(value, seen_from))
      return entry->second = is_own_data(*entering, seen_from, known);
  }
  if (value.kind != ir::Value::Kind::result) {
    // A default for threads past the end changes nothing. Any other source may be what they have agreed on.
    const std::span<const ir::Use> ways = inputs.subspan(value.kind == ir::Value::Kind::choice ? 1 : 0);
    const auto is_own_or_default = [&](const ir::Use& way) {
      return (analysis_.slice.origins[way.value] & origin::loaded) == 0 || is_own(way);
    };
    return entry->second = std::ranges::any_of(ways, is_own) && std::ranges::all_of(ways, is_own_or_default);
  }
  if (const Access* access = analysis_.access_at(value.at)) {
    return entry->second = access->kind == Access::Kind::load && access->space != sass::Space::local && access->known &&
                           !access->hangs_on_arguments && access->per_index[0] != 0 && access->span() > access->bytes &&
                           !code_.native(value.at).has(sass::Mod::STRONG);
  }
  // These bring in other threads' values, or have operands whose widths are a guess.
  const ir::OpcodeClass kind = code_[value.at].opcode_class;
  if (kind == ir::OpcodeClass::warp || kind == ir::OpcodeClass::synchronization || kind == ir::OpcodeClass::tensor ||
      kind == ir::OpcodeClass::texture ||
      code_.native(value.at).is(sass::Op::R2UR, sass::Op::SHFL, sass::Op::VOTE, sass::Op::VOTEU, sass::Op::REDUX))
    return false;
  // A predicate that is saved, or a narrow value, is put into a part of a register, beside whatever that held before.
  if (clears_a_few_bits(code_, value.at)) return false;
  if (code_.native(value.at).is(sass::Op::PRMT, sass::Op::P2R)) {
    return entry->second = code_.native(value.at).opcode == sass::Op::PRMT &&
                           std::ranges::count(code_.native(value.at).operands, 0x7610, &sass::Operand::integer) == 0 &&
                           !inputs.empty() && std::ranges::all_of(inputs, is_own);
  }
  if (code_.native(value.at).is(sass::Op::SEL, sass::Op::FSEL)) {
    const auto is_agreed = [&](const ir::Use& input) {
      return (analysis_.slice.origins[input.value] & origin::loaded) != 0 && !is_own(input);
    };
    if (std::ranges::any_of(inputs, is_agreed)) return false;
  }
  return entry->second = std::ranges::any_of(inputs, is_own);
}

BlockSplit::By BlockSplit::of(uint32_t at) const {
  const Origins origins = analysis_.slice.origins_of_inputs(at);
  if ((origins & of_one_thread) == 0) return By::nothing;
  if (code_[at].conditional && !analysis_.slice.conditions[code_.block_of(at)]) return By::unknown;
  if (follows_from_index(at)) {
    Split all;
    for (const WarpRun& run : runs()) {
      const Split split = split_in(run, at);
      if (!split.is_known()) return By::unknown;
      all = {all.may_hold | split.may_hold, all.may_fail | split.may_fail};
    }
    if (all.may_hold != 0 && all.may_fail != 0) return By::index;
    return (origins & origin::trip) == 0 ? By::nothing : By::unknown;
  }
  std::map<ValueId, bool> known;
  const bool is_own = std::ranges::any_of(predicates_of(at), [&](ValueId id) { return is_own_data(id, at, known); });
  return is_own ? By::own_data : By::unknown;
}

bool BlockSplit::parts_a_warp(uint32_t at) const {
  return of(at) == By::index &&
         std::ranges::any_of(runs(), [&](const WarpRun& run) { return split_in(run, at).parts_warp(); });
}

}  // namespace warpsight::analysis
