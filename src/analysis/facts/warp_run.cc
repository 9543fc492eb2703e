#include "analysis/facts/warp_run.h"

#include <bit>

namespace warpsight::analysis {
namespace {

using device::warp_size;
using sass::Function;
using sass::Source;

// Away from the edges, where kernels clamp and skip.
constexpr Shape3 inner_block = {2, 2, 0};

constexpr auto primes = std::to_array<uint32_t>({67,  71,  73,  79,  83,  89,  97,  101, 103, 107, 109, 113, 127, 131,
                                                 137, 139, 149, 151, 157, 163, 167, 173, 179, 181, 191, 193, 197, 199,
                                                 211, 223, 227, 229, 233, 239, 241, 251, 263, 269, 271, 277, 281});

uint32_t scramble(uint32_t a, uint32_t b) {
  uint64_t bits = (uint64_t{a} << 32 | b) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9;
  return bits >> 33;
}

}  // namespace

Shape3 WarpInputs::thread_index(uint32_t lane) const {
  if (first_block) lane = 0;
  const bool is_spread = survey && !first_block;
  if (is_spread && lane < 7) return {lane == 1 ? 1U : 0U, lane == 2 ? 1U : 0U, lane == 3 ? 1U : 0U};
  const uint32_t thread = is_spread ? scramble(lane, 0) % threads() : warp * warp_size + lane;
  return {thread % block[0], thread / block[0] % block[1], thread / block[0] / block[1]};
}

Shape3 WarpInputs::block_index(uint32_t lane) const {
  if (first_block) {
    const Shape3 sizes = grid.value_or(Shape3{stand_in_grid, stand_in_grid, stand_in_grid});
    const uint32_t width = std::max(sizes[0], 1U);
    const uint32_t height = std::max(sizes[1], 1U);
    const uint32_t number = *first_block + lane;
    return {number % width, number / width % height, number / width / height};
  }
  Shape3 index = inner_block;
  if (other_block) index[0] += 3;
  if (survey && lane >= 4 && lane < 7) ++index.at(lane - 4);
  return index;
}

uint32_t stand_in(const LaunchConstants& constants, uint32_t offset, bool other_arguments) {
  const uint32_t prime = primes.at(((offset - constants.parameters) / 4 + (other_arguments ? 7 : 0)) % primes.size());
  if (constants.size_of_parameter_at(offset) != 8) return 32 * prime;
  return offset % 8 == 0 ? 256 * prime : 0;
}

// An instruction's sources, found once for all lanes.
class WarpRun::Operands {
 public:
  Operands(const WarpRun& run, uint32_t at, const sass::Operation& operation) : operation_(operation) {
    for (size_t index = 0; index < operation.source_count; ++index)
      sources_.at(index) = find(run, at, operation.sources.at(index));
    for (size_t index = 0; index < operation.predicate_count; ++index)
      predicates_.at(index) = find(run, at, operation.predicates.at(index));
  }

  sass::LaneInputs in(uint32_t lane) const {
    sass::LaneInputs inputs;
    for (size_t index = 0; index < operation_.source_count; ++index) inputs.sources[index] = sources_[index].in(lane);
    for (size_t index = 0; index < operation_.predicate_count; ++index)
      inputs.predicates[index] = (predicates_[index].in(lane) != 0) != operation_.predicates[index].inverted;
    return inputs;
  }

  // As in `x % 2 == colour`: an argument that is tested against a few recurring values is one of them.
  void choose_among_classes() {
    constexpr uint32_t most_classes = 8;
    constexpr auto equal = static_cast<uint8_t>(sass::Operation::Relation::equal);
    if (uniform || scattered || (operation_.relations != equal && operation_.relations != 7 - equal)) return;
    const bool first_varies = sources_[0].low != nullptr && !sources_[0].low->uniform;
    const Found& classes = sources_[first_varies ? 0 : 1];
    Found& chosen = sources_[first_varies ? 1 : 0];
    if (classes.low == nullptr || (chosen.low != nullptr && !chosen.low->uniform)) return;
    if (std::ranges::max(classes.low->lanes) < most_classes && static_cast<uint32_t>(chosen.in(0)) >= 2048)
      chosen = {.fixed = classes.in(0)};
  }

  struct Found {
    const Held* low = nullptr;
    const Held* high = nullptr;
    uint64_t fixed = 0;

    uint64_t in(uint32_t lane) const {
      return low == nullptr ? fixed : low->lanes[lane] | (high == nullptr ? 0 : uint64_t{high->lanes[lane]} << 32);
    }
  };

  static Found look_up(const WarpRun& run, uint32_t at, const Source& source) {
    if (source.kind == Source::Kind::reg) {
      return {&run.held(run.code_.values.read(at, source.number)),
              source.wide ? &run.held(run.code_.values.read(at, source.number + 1)) : nullptr};
    }
    if (source.kind == Source::Kind::immediate)
      return {.fixed = static_cast<uint64_t>(int64_t{static_cast<int32_t>(source.number)})};
    return {.fixed = run.constant(source.bank, source.number) | uint64_t{run.constant(source.bank, source.number + 4)}
                                                                    << 32};
  }

  bool uniform = true;
  bool scattered = false;

 private:
  Found find(const WarpRun& run, uint32_t at, const Source& source) {
    const Found found = look_up(run, at, source);
    for (const Held* half : {found.low, found.high}) {
      uniform &= half == nullptr || half->uniform;
      scattered |= half != nullptr && half->scattered;
    }
    return found;
  }

  const sass::Operation& operation_;
  std::array<Found, 4> sources_;
  std::array<Found, 3> predicates_;
};

WarpRun::WarpRun(const Slice& slice, const WarpInputs& inputs, const WarpRun* first_trip)
    : slice_(slice),
      code_(slice.code),
      inputs_(inputs),
      first_trip_(first_trip),
      held_(slice.members.size()),
      entering_(code_.graph.blocks.size()),
      leaving_(code_.graph.blocks.size()) {
  const uint32_t threads = inputs.survey ? warp_size : std::min(inputs.threads() - inputs.warp * warp_size, warp_size);
  entering_[0] = all_lanes >> (warp_size - threads);
  size_t slot = 1;
  for (const uint32_t block : code_.order) {
    for (; slot < held_.size(); ++slot) {
      const ir::Value& value = code_.values[slice.members[slot]];
      if ((value.kind == ir::Value::Kind::phi ? value.at : code_.block_of(value.at)) != block) break;
      Held& out = held_[slot];
      if (value.kind == ir::Value::Kind::phi) {
        merge(value, out);
      } else if (value.kind == ir::Value::Kind::choice) {
        choose(value, out);
      } else if (code_.function(value.at) == Function::unknown) {
        fill_unknown(slice.members[slot], out);
      } else {
        calculate(value, out);
      }
      out.uniform = std::ranges::count(out.lanes, out.lanes[0]) == warp_size;
    }
    leave(block);
  }
}

uint32_t WarpRun::constant(uint8_t bank, uint32_t offset) const {
  const LaunchConstants& constants = slice_.constants;
  if (bank != 0) return 256 * (scramble(bank, offset) % 61 + 1);
  if (offset >= constants.parameters) return stand_in(constants, offset, inputs_.other_arguments);
  const uint32_t word = (offset - constants.block_shape) / 4;
  if (word < 3) return inputs_.block.at(word);
  if (word < 6) return inputs_.grid ? inputs_.grid->at(word - 3) : stand_in_grid;
  return 1 << 24;
}

uint64_t WarpRun::source(uint32_t at, const Source& source, uint32_t lane) const {
  return Operands::look_up(*this, at, source).in(lane);
}

void WarpRun::narrow(Split& split, uint32_t at, unsigned predicate, bool negated) const {
  const ValueId value = code_.values.read(at, predicate);
  const Held& truth = held(value);
  const LaneMask active = entering_[code_.block_of(at)];
  LaneMask holds = 0;
  for (uint32_t lane = 0; lane < warp_size; ++lane) holds |= ((truth.lanes[lane] != 0) != negated ? 1U : 0U) << lane;
  holds &= active;
  // A stand-in puts no edge inside a warp, so a condition that parts the warp is the kernel's own doing.
  const Origins origins = slice_.origins[value];
  const bool of_thread_alone =
      (origins & origin::thread) != 0 && (origins & (origin::argument | origin::opaque | origin::block)) == 0;
  const bool known = !inputs_.survey && !truth.scattered && (of_thread_alone || (holds != 0 && holds != active));
  if (known) split.may_hold &= holds;
  split.may_fail |= known ? active & ~holds : active;
  split.follows_data |= truth.scattered;
}

Split WarpRun::split(uint32_t at, const sass::Condition& condition) const {
  Split split{entering_[code_.block_of(at)]};
  for (const sass::P predicate : {condition.first, condition.second}) {
    if (predicate.number != sass::always) narrow(split, at, sass::predicates[predicate.number], predicate.inverted);
  }
  if (const std::optional<sass::UP>& uniform = condition.whole_warp)
    narrow(split, at, sass::uniform_predicates[uniform->number], uniform->inverted);
  return split;
}

Split WarpRun::split_by_guard(uint32_t at) const {
  Split split{entering_[code_.block_of(at)]};
  if (const std::optional<ir::Guard>& guard = code_[at].guard) narrow(split, at, guard->reg, guard->negated);
  return split;
}

LaneMask WarpRun::lanes_along(uint32_t from, uint32_t to) const {
  const uint32_t last = code_.graph.blocks[from].last();
  // All that enter a loop leave it, though not on this trip.
  if (const std::optional<uint32_t> loop = code_.nest.loop_of[from];
      loop && !code_.nest.contains(*loop, to) && code_[last].transfer != ir::Transfer::call)
    return entering_[code_.nest.loops[*loop].header];
  if (!code_[last].conditional || (to == from + 1 && code_[last].transfer == ir::Transfer::call))
    return entering_[from];
  const bool is_target = std::ranges::count(code_[last].targets, code_.graph.blocks[to].first) != 0;
  return (is_target ? leaving_[from].may_hold : 0) | (to == from + 1 ? leaving_[from].may_fail : 0);
}

void WarpRun::leave(uint32_t block) {
  const ir::Block& here = code_.graph.blocks[block];
  const std::optional<sass::Condition>& condition = slice_.conditions[block];
  leaving_[block] = condition ? split(here.last(), *condition) : Split{entering_[block], entering_[block]};
  for (const uint32_t next : here.local_successors) {
    if (!code_.dominators.dominates(next, block)) entering_[next] |= lanes_along(block, next);
  }
  if (code_[here.last()].transfer != ir::Transfer::call) return;
  for (const uint32_t target : code_[here.last()].targets) entering_[code_.block_of(target)] |= entering_[block];
}

void WarpRun::merge(const ir::Value& value, Held& out) const {
  const std::optional<uint32_t> loop = code_.nest.loop_of[value.at];
  const bool advanced = first_trip_ != nullptr && loop && code_.nest.loops[*loop].header == value.at &&
                        code_.nest.loops[*loop].depth == inputs_.advanced_depth;
  LaneMask filled = 0;
  std::optional<Origins> doubts;  // of the input that the lanes without a way of their own take
  for (const ir::Use& input : code_.values.inputs(value)) {
    const bool closes_loop = code_.dominators.dominates(value.at, input.through) || &held(input.value) >= &out;
    if (closes_loop != advanced || input.value == ir::Values::unset) continue;
    const Held& arriving = advanced ? first_trip_->held(input.value) : held(input.value);
    const Origins its_doubts = (slice_.origins[input.value] & origin::opaque) + (code_.is_rare(input.through) ? 1 : 0);
    if (!doubts || its_doubts < *doubts) {
      out = arriving;
      filled = lanes_along(input.through, value.at);
      doubts = its_doubts;
    } else if (const LaneMask fresh = advanced ? 0 : lanes_along(input.through, value.at) & ~filled; fresh != 0) {
      for (uint32_t lane = 0; lane < warp_size; ++lane) {
        if (is_on(fresh, lane)) out.lanes[lane] = arriving.lanes[lane];
      }
      out.scattered = (out.scattered && filled != 0) || arriving.scattered;
      filled |= fresh;
    } else if (!advanced && arriving.lanes != out.lanes) {
      const std::optional<uint32_t> fork = code_.dominators.parent(value.at);
      out.scattered |= fork && leaving_[*fork].follows_data && !code_.is_rare(input.through);
    }
  }
}

void WarpRun::choose(const ir::Value& value, Held& out) const {
  const std::span<const ir::Use> inputs = code_.values.inputs(value);
  const Held& truth = held(inputs[0].value);
  // Under a stand-in's test, what was computed says more than the default that it replaces.
  if (truth.uniform && (slice_.origins[inputs[0].value] & (origin::argument | origin::opaque)) != 0 &&
      slice_.site_of[value.at] != Slice::no_slot) {
    out = held(inputs[code_[value.at].guard->negated ? 2 : 1].value);
    return;
  }
  out.scattered = truth.scattered;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    const Held& chosen = held(inputs[truth.lanes[lane] != 0 ? 1 : 2].value);
    out.lanes[lane] = chosen.lanes[lane];
    out.scattered |= chosen.scattered;
  }
}

// Equal inputs give equal values, and those that are the same in all lanes look like arguments.
void WarpRun::fill_unknown(ValueId id, Held& out) const {
  const ir::Value& value = code_.values[id];
  const Origins origins = slice_.origins[id];
  const uint32_t site = slice_.site_of[value.at];
  const bool by_address =
      site != Slice::no_slot && (origins & origin::own) == 0 && slice_.sites[site].form.space != sass::Space::local;
  Lanes keys{};
  uint32_t salt = id - code_.values.defs_of(value.at).first;
  if (by_address) {
    keys = addresses(slice_.sites[site]);
  } else {
    salt = id + ((origins & origin::trip) != 0 ? inputs_.advanced_depth << 24 : 0);
    const bool varies = site != Slice::no_slot || (origins & (origin::thread | origin::own)) != 0;
    for (uint32_t lane = 0; varies && lane < warp_size; ++lane) keys[lane] = inputs_.warp * warp_size + lane;
  }
  const sass::Instruction& native = code_.native(value.at);
  out.scattered = std::ranges::count(keys, keys[0]) != warp_size && !native.is(sass::Op::REDUX, sass::Op::CREDUX);
  const uint32_t bytes = site == Slice::no_slot ? 4 : slice_.sites[site].form.bytes;
  uint32_t range = bytes == 1 ? 0xff : bytes == 2 ? 0xffff : out.scattered ? ~0U : 0xfff00;
  if (value.reg >= sass::predicates.first) range = 1;
  out.lanes.fill(scramble(keys[0], salt) & range);
  for (uint32_t lane = 1; out.scattered && lane < warp_size; ++lane)
    out.lanes[lane] = scramble(keys[lane], salt) & range;
}

void WarpRun::read_special(sass::Special special, Held& out) const {
  using enum sass::Special;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    const Shape3 thread = inputs_.thread_index(lane);
    const uint32_t in_warp = (thread[0] + inputs_.block[0] * (thread[1] + inputs_.block[1] * thread[2])) % warp_size;
    uint32_t& word = out.lanes[lane];
    if (special >= thread_x && special <= thread_z)
      word = thread.at(static_cast<int>(special) - static_cast<int>(thread_x));
    if (special >= block_x && special <= block_z)
      word = inputs_.block_index(lane).at(static_cast<int>(special) - static_cast<int>(block_x));
    if (special == sass::Special::lane) word = in_warp;
    if (special == lanes_below) word = (1U << in_warp) - 1;
  }
}

void WarpRun::calculate(const ir::Value& value, Held& out) const {
  const sass::Operation& operation = code_.operation(value.at);
  if (operation.function == Function::special) return read_special(operation.special, out);
  Operands operands(*this, value.at, operation);
  const auto own_part = [&](const sass::LaneResults& results) -> uint32_t {
    if (value.reg < sass::predicates.first) return value.reg == operation.result ? results.value : results.value >> 32;
    return results.predicates[value.reg == operation.predicate_results[0] ? 0 : 1] ? 1 : 0;
  };
  if (operation.function == Function::vote) {
    const LaneMask active = entering_[code_.block_of(value.at)];
    LaneMask ballot = 0;
    for (uint32_t lane = 0; lane < warp_size; ++lane)
      ballot |= (operands.in(lane).predicates[0] ? 1U << lane : 0) & active;
    return out.lanes.fill(own_part({ballot, {operation.all ? ballot == active : ballot != 0}}));
  }
  if (operation.function == Function::shuffle) {
    for (uint32_t lane = 0; lane < warp_size; ++lane) {
      const sass::LaneInputs inputs = operands.in(lane);
      const uint32_t segment = inputs.sources[2] >> 8 & 31;
      const uint32_t from = inputs_.first_block ? lane : (lane & segment) | (inputs.sources[1] & 31 & ~segment);
      out.lanes[lane] = own_part({operands.in(from).sources[0], {true}});
    }
    out.scattered = operands.scattered && std::ranges::count(out.lanes, out.lanes[0]) != warp_size;
    return;
  }
  if (operation.function == Function::compare &&
      (slice_.origins[slice_.members[&out - held_.data()]] & origin::argument) != 0)
    operands.choose_among_classes();
  out.scattered = operands.scattered;
  out.lanes.fill(own_part(sass::compute(operation, operands.in(0))));
  for (uint32_t lane = 1; !operands.uniform && lane < warp_size; ++lane)
    out.lanes[lane] = own_part(sass::compute(operation, operands.in(lane)));
}

Lanes WarpRun::addresses(const Site& site) const {
  const auto [scaled, added] = slice_.address_terms(site);
  Lanes sums = held(scaled).lanes;
  const Lanes& uniform = held(added).lanes;
  for (uint32_t lane = 0; lane < warp_size; ++lane)
    sums[lane] = sums[lane] * site.form.registers.scale + uniform[lane] + site.form.offset;
  return sums;
}

LaneMask WarpRun::lanes_at(const Site& site) const {
  return split(site.at, site.form.registers.condition).may_hold & all_lanes >> (warp_size - site.form.lanes);
}

bool WarpRun::is_scattered(const Site& site) const { return held(slice_.address_terms(site)[0]).scattered; }

}  // namespace warpsight::analysis
